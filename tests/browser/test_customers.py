import pytest
from playwright.sync_api import expect

from portal.contacts.models import Contact
from tests.journeys.helpers import PRESCRIPTION, RELEASE, add_contact, automation
from tests.support.shop import phone


@pytest.fixture
def phone_without_script(page):
    page.context.new_cdp_session(page).send("Emulation.setScriptExecutionDisabled", {"value": True})
    page.set_viewport_size({"width": 360, "height": 700})


def test_the_counter_finds_a_customer_and_adds_a_prescription_a_tag_and_a_note(page, sign_in, new_shop):
    shop = new_shop(automation(PRESCRIPTION))
    shop.send(RELEASE, who=4321, changes={"order.recipes": []})
    page.set_viewport_size({"width": 360, "height": 700})
    sign_in(shop, "staff")
    page.goto("/contacts")
    page.get_by_label("Nome, telefone ou pedido").fill("4321")
    page.keyboard.press("Enter")
    page.wait_for_url("**q=4321**")
    page.get_by_role("link", name="Marina Lopes").click()
    expect(page.get_by_text("Pronto para retirar")).to_be_in_viewport()

    page.get_by_role("link", name="Adicionar receita").click()
    page.get_by_label("Validade da receita").fill("2027-05-01")
    page.get_by_role("button", name="Salvar").click()
    expect(page.locator("#going-next")).to_contain_text("01/05/2027")
    page.get_by_label("Nova etiqueta").fill("Convênio")
    page.keyboard.press("Enter")
    expect(page.locator("#its-tags")).to_contain_text("Convênio")
    page.get_by_label("Nova observação").fill("Prefere de manhã")
    page.get_by_role("button", name="Salvar a observação").dblclick()
    expect(page.locator("#notes li")).to_have_count(1)


def test_a_filtered_list_is_tagged_without_script(page, sign_in, shop, phone_without_script):
    for who, name in enumerate(("Ana Silva", "Bia Silva", "Caio Luz")):
        add_contact(shop, name, phone(who), tags=["sol"] if who else None)
    sign_in(shop, "staff")
    page.goto("/contacts")
    page.get_by_text("Mais filtros").click()
    page.get_by_label("Com a etiqueta").fill("Sol")
    page.get_by_role("button", name="Aplicar").click()
    expect(page.get_by_text("2 contatos")).to_be_visible()
    page.get_by_label("Marcar Bia Silva").check()
    page.get_by_role("button", name="Etiquetar os marcados").click()
    page.get_by_role("textbox", name="Etiquetas").fill("VIP")
    page.get_by_role("button", name="Alterar as etiquetas").click()
    expect(page.get_by_text("Etiquetas salvas.")).to_be_visible()
    expect(page.get_by_label("Com a etiqueta")).to_have_value("Sol")
    assert [each.tags for each in shop.all(Contact)] == [None, ["sol", "VIP"], ["sol"]]
