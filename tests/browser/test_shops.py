from playwright.sync_api import expect

from tests.journeys.helpers import RELEASE
from tests.shops.helpers import by_shop, make_chain, write_to
from tests.support.shop import work


def test_on_a_phone_filling_in_a_shop_releases_its_message(page, sign_in, new_shop):
    chain = make_chain(
        new_shop, by_shop(RELEASE, "Retire em {endereco}, {horario}"), south={"name": "Loja Sul", "sender": "sul"}
    )
    chain.send(RELEASE, EMP_ID="2")
    page.set_viewport_size({"width": 360, "height": 740})
    sign_in(chain)
    expect(page.locator(".attention")).to_contain_text("Mensagens aguardando o endereço de uma loja")
    page.goto("/shops")
    page.get_by_role("link", name="Loja Sul").click()
    page.get_by_role("link", name="Editar").click()
    page.get_by_label("Endereço").fill("Rua B, 2")
    page.get_by_label("Sábado: abre às").fill("09:00")
    page.get_by_label("Sábado: fecha às").fill("13:00")
    page.get_by_role("button", name="Salvar").dblclick()
    expect(page.get_by_role("heading", level=1)).to_have_text("Loja Sul")
    expect(page.locator("main")).to_contain_text("Na mensagem")
    work()
    assert chain.texts() == ["Retire em Rua B, 2, sábado, das 9h às 13h"]


def test_a_tab_keeps_its_shop_while_another_tab_chooses_one(page, sign_in, new_shop):
    chain = make_chain(new_shop, by_shop(RELEASE))
    chain.send(RELEASE)
    sign_in(chain, "staff")
    other = page.context.new_page()
    other.goto("/contacts")
    other.get_by_label("Loja").select_option("Loja Sul")
    other.get_by_role("button", name="Filtrar").click()
    other.wait_for_url("**shop=2&**")
    write_to(chain, "principal", "Posso passar hoje?")
    page.bring_to_front()
    expect(page.locator("#work")).to_contain_text("Posso passar hoje?")
    other.goto("/replies")
    expect(other.get_by_label("Loja")).to_have_value("2")
