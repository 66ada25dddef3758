from playwright.sync_api import expect

from portal.automations import gallery
from tests.browser import going_live as path
from tests.going_live.helpers import CURRENT, FAILED
from tests.support.meta import NUMBER_ID, WABA_ID, template
from tests.support.pictures import picture
from tests.support.shop import work


def test_from_an_empty_portal_to_a_receipt_on_a_phone_sized_screen(page, meta):
    page.set_viewport_size({"width": 360, "height": 740})
    path.create_organization(page)
    steps = path.add_meta_number(page, waba_id="123")
    path.expect_state(page, "credentials", FAILED)
    path.correct_values(page, waba_id=WABA_ID)
    path.connect_webhook(page)

    path.add_ready_journey(page)
    page.goto(steps)
    path.expect_state(page, "templates", CURRENT)
    for message in next(iter(gallery.JOURNEYS.values())).messages:
        meta.templates.append(template(message.template_name, message.template_text, "PENDING"))
        assert meta.post(meta.review(message.template_name, "APPROVED")).status_code == 200
    work()
    page.reload()
    path.expect_state(page, "templates")

    message_id = path.send_test(page, meta)
    path.deliver(page, meta, message_id)
    assert [each["template"]["name"] for each in meta.sent] == [message.template_name]

    path.activate_journey(page)
    page.goto(steps)
    expect(page.get_by_text("Este número está no ar.")).to_be_visible()


def test_from_an_empty_organization_to_a_tapped_button_through_a_rejection(page, meta):
    meta.templates.clear()
    path.create_organization(page)
    steps = path.add_meta_number(page)
    path.connect_webhook(page)

    page.goto("/automations/new?trigger=venda_convertida")
    page.get_by_label("Nome", exact=True).fill("Pedido recebido")
    text = page.get_by_label("Texto", exact=True)
    text.fill("{primeiro_nome}, aproveite a nossa oferta e retire o pedido {rb.order_number} na loja.")
    page.get_by_text("Imagem e botões").click()
    page.get_by_label("Respostas rápidas").fill("Vou hoje\nVou amanhã")
    page.get_by_label("Imagem", exact=True).set_input_files(
        {"name": "vitrine.png", "mimeType": "image/png", "buffer": picture((900, 400))}
    )
    expect(page.locator("#preview-1 img")).to_have_js_property("naturalWidth", 900)
    path.press(page, "Enviar para aprovação")
    expect(page.locator("#steps-0-text-error")).to_contain_text("começa com variável")
    text.fill("Olá, {primeiro_nome}! Aproveite a nossa oferta e retire o pedido {rb.order_number} na loja.")
    page.get_by_role("button", name="Enviar para aprovação").dblclick()
    expect(page.locator("#review-1")).to_contain_text("Em análise")

    [first] = meta.created
    meta.post(meta.review(first["name"], "REJECTED", "INCORRECT_CATEGORY", "Remove the promotional wording."))
    page.reload()
    expect(page.locator("#review-1")).to_contain_text("Remove the promotional wording.")
    text.fill("Olá, {primeiro_nome}! Recebemos o pedido {rb.order_number}. Quando você pode passar na loja?")
    expect(page.locator("#review-1")).to_contain_text("Não enviada")
    expect(page.locator("#review-1")).to_contain_text("Remove the promotional wording.")
    path.press(page, "Enviar para aprovação")
    expect(page.locator("#review-1")).to_contain_text("Em análise")
    page.goto(steps)
    path.expect_state(page, "templates", CURRENT)
    meta.post(meta.review(meta.created[1]["name"], "APPROVED"))
    path.expect_state(page, "templates")

    message_id = path.send_test(page, meta)
    path.deliver(page, meta, message_id)
    [sent] = meta.sent
    assert sent["template"]["components"][0]["parameters"][0]["image"]["id"] in meta.media[NUMBER_ID]
    assert meta.post(meta.tap(message_id, "Vou amanhã")).status_code == 200
    path.activate_journey(page)

    page.get_by_role("link", name="Conversas").first.click()
    page.locator("#threads a").first.click()
    expect(page.locator(".bubble.incoming")).to_contain_text("Escolheu “Vou amanhã”")
    expect(page.locator(".bubble:has(img)")).to_contain_text("Recebemos o pedido")
    page.get_by_role("link", name="Remetentes").first.click()
    page.get_by_role("link", name="Loja Centro").click()
    expect(page.locator("main")).to_contain_text("R$ 0,04")
    assert meta.refusals == []
