"""Two people at the counter, each with a browser of their own, on a Meta number."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from portal.conversations import reopening
from tests.conversations.helpers import colleague, path_of, says
from tests.support.browser import PASSWORD
from tests.support.files import PDF, voice_note
from tests.support.shop import work
from tests.whatsapp_inbound.hooks import post, thanks_by_template

ATTACHMENT = {"name": "Garantia.pdf", "mimeType": "application/pdf", "buffer": PDF}
SIZES = {"desk": {"width": 1366, "height": 768}, "phone": {"width": 360, "height": 740}}


def sign_in(page, email):
    page.goto("/login")
    page.get_by_label("E-mail").fill(email)
    page.get_by_label("Senha").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "/login" not in url)


def after_a_poll(page, locator):
    """Moves the page's clock to its next poll, until the locator shows."""
    for _ in range(300):
        page.clock.run_for(3000)
        if locator.is_visible():
            return
        page.wait_for_timeout(100)
    expect(locator).to_be_visible()


@pytest.mark.parametrize("size", SIZES)
def test_a_reply_a_voice_note_a_hand_over_an_answer_and_a_reopened_window(new_page, new_shop, meta, clock, size):
    shop = new_shop(thanks_by_template(), provider="meta")
    shop.provision(saved_replies=[{"name": "Pedido", "text": "É o pedido {rb.order_number}."}])
    shop.admin.post(f"/conversations/settings/template/{shop.first_sender_id}")
    post(shop, meta.review(reopening.NAME, "APPROVED"))
    shop.send()
    bia, caio = new_page(SIZES[size]), new_page(SIZES[size])
    emails = {page: colleague(shop, name).email for page, name in ((bia, "Bia Reis"), (caio, "Caio Melo"))}
    for page, email in emails.items():
        page.clock.install()
        sign_in(page, email)
    bia.goto("/conversations")
    caio.goto("/contacts")

    clock.shift(60)
    says(shop, "Meus óculos chegaram?")
    after_a_poll(bia, bia.get_by_text("Meus óculos chegaram?"))
    after_a_poll(caio, caio.locator("[data-waiting]:visible"))
    expect(caio).to_have_title("(1) Contatos · Jornadas")
    bia.get_by_text("Meus óculos chegaram?").click()
    expect(bia.locator("#window")).to_contain_text("Texto livre por mais 23 h 50 min")
    expect(bia.locator(".list-pane")).to_be_visible(visible=size == "desk")
    if size == "phone":
        bia.get_by_role("link", name="Cliente", exact=True).click()
        expect(bia.locator(".thread-pane")).to_be_hidden()
    expect(bia.locator(".customer-pane").get_by_text("Pedido A-100", exact=True)).to_be_visible()
    if size == "phone":
        bia.get_by_role("link", name="Voltar à conversa").click()

    bia.get_by_role("button", name="Assumir").click()
    expect(bia.locator("#thread-head")).to_contain_text("Com você")
    box = bia.get_by_label("Sua resposta")
    box.press_sequentially("Vou ver")
    clock.shift(60)
    says(shop, type="audio", audio={"id": meta.hold(voice_note(60)), "mime_type": "audio/ogg; codecs=opus"})
    work()
    after_a_poll(bia, bia.locator("audio"))
    expect(box).to_be_focused()
    expect(box).to_have_value("Vou ver")
    bia.locator("audio").evaluate("(audio) => audio.play()")
    says(shop, "É urgente")
    after_a_poll(bia, bia.locator("#lines").get_by_text("É urgente"))
    assert bia.locator("audio").evaluate("(audio) => [audio.paused, Math.round(audio.duration)]") == [False, 60]

    bia.get_by_text("Transferir").click()
    bia.get_by_role("button", name="Caio Melo").click()
    expect(bia.locator("#thread-head")).to_contain_text("Com Caio Melo")
    expect(box).to_have_value("Vou ver")
    caio.goto("/conversations?list=mine")
    caio.get_by_text("É urgente").click()
    caio.get_by_label("Sua resposta").fill("Chegaram! ")
    caio.get_by_text("Prontas").click()
    caio.get_by_role("link", name="Pedido É o pedido").click()
    caio.get_by_label("Foto ou PDF").set_input_files(ATTACHMENT)
    caio.get_by_role("button", name="Enviar").dblclick()
    expect(caio.locator("#lines")).to_contain_text("Garantia.pdf")
    work()
    after_a_poll(bia, bia.locator("#lines").get_by_text("Chegaram! É o pedido A-100."))
    bia.get_by_role("button", name="Enviar").click()
    expect(bia.get_by_role("alert")).to_contain_text("Um colega respondeu")
    expect(box).to_have_value("Vou ver")
    work()
    assert [each["type"] for each in meta.sent] == ["template", "document"] and meta.read

    clock.shift(timedelta(hours=25))
    thread_url = caio.url
    caio.context.clear_cookies()
    sign_in(caio, emails[caio])
    caio.goto(thread_url)
    expect(caio.locator("#window")).to_contain_text("fechou em")
    caio.get_by_role("button", name="Enviar o template").click()
    expect(caio.locator("#lines")).to_contain_text("Podemos falar agora?")
    work()
    clock.shift(60)
    post(shop, meta.tap(list(meta.accepted)[-1], "Podemos, sim"))
    after_a_poll(caio, caio.get_by_label("Sua resposta"))
    caio.get_by_label("Sua resposta").fill("Pode vir hoje")
    caio.keyboard.press("Control+Enter")
    expect(caio.locator("#lines")).to_contain_text("Pode vir hoje")
    caio.get_by_role("button", name="Encerrar").click()
    expect(caio).to_have_title("Conversas · Jornadas")
    work()
    assert (meta.sent[-1]["text"]["body"], meta.refusals) == ("Pode vir hoje", [])


def test_what_is_typed_outlasts_links_buttons_and_the_window(new_page, new_shop, meta, clock):
    shop = new_shop(thanks_by_template(), provider="meta")
    shop.send()
    says(shop, "Chegou?")
    clock.shift(timedelta(hours=23))
    page = new_page(SIZES["desk"])
    page.clock.install()
    sign_in(page, colleague(shop, "Bia Reis").email)
    page.goto(path := path_of(shop))
    box = page.get_by_label("Sua resposta")
    box.fill("Segue a garantia")
    page.get_by_label("Foto ou PDF").set_input_files(ATTACHMENT)
    page.get_by_role("button", name="Assumir").click()
    expect(page.get_by_text("Escolha o arquivo de novo.")).to_be_visible()
    page.goto("/contacts")
    page.goto(path)
    expect(box).to_have_value("Segue a garantia")

    shop.send("mercadoria_liberada")
    clock.shift(timedelta(hours=1))
    after_a_poll(page, page.locator(".customer-pane").get_by_text("Pronto para retirar"))
    page.get_by_role("button", name="Enviar").click()
    expect(page.get_by_text("Sua resposta não foi enviada")).to_be_visible()
    page.get_by_role("combobox", name="Template").select_option("pronto pt_BR")
    expect(page.locator("#composer")).to_contain_text("Já separamos")
    says(shop, "Alô?")
    after_a_poll(page, box)
    expect(box).to_have_value("Segue a garantia")


def test_without_javascript_a_reload_shows_news_and_an_answer_goes(chromium, site, new_shop, evolution):
    shop = new_shop(provider="evolution")
    with chromium.new_context(base_url=site, java_script_enabled=False, viewport=SIZES["phone"]) as context:
        page = context.new_page()
        sign_in(page, colleague(shop, "Bia Reis").email)
        page.goto("/conversations")
        says(shop, "Chegou?")
        page.reload()
        page.get_by_text("Chegou?").click()
        page.get_by_label("Sua resposta").fill("Segue")
        page.get_by_label("Foto ou PDF").set_input_files(ATTACHMENT)
        page.get_by_role("button", name="Enviar").click()
        expect(page.locator("#lines")).to_contain_text("Garantia.pdf")
    work()
    assert evolution.texts == ["Segue"] and len(evolution.read) == 1
