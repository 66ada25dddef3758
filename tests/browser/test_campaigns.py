"""Making a campaign and following it, at a desk and on a phone."""

import pytest
from playwright.sync_api import expect

from portal.campaigns.models import Campaign
from tests.campaigns.helpers import import_rows, row
from tests.support.shop import phone, work
from tests.support.thorough import first_of


@pytest.mark.parametrize("width", first_of([360, 1280]))
def test_from_a_live_count_to_a_stop(new_shop, page, sign_in, width):
    shop = new_shop()
    import_rows(
        shop,
        row(1, "Ana Paz", total="900,00"),
        row(2, "Bia Luz"),
        row(3, "Caio Luz", number=phone(2), bought=-500),
        row(4, "Dora Leme", consent=""),
        row(5, "Enzo Reis", bought=-5),
    )
    page.set_viewport_size({"width": width, "height": 800})
    sign_in(shop)
    page.goto("/campaigns")
    page.get_by_role("link", name="Nova campanha").click()
    expect(page.locator("#audience-count")).to_contain_text("5 contatos")
    page.get_by_label("Última compra antes de").fill("2026-01-01")
    expect(page.locator("#audience-count")).to_contain_text("4 contatos")
    page.get_by_label("Nome da campanha").fill("Volte")
    page.get_by_role("button", name="Continuar").dblclick()
    page.locator("[name=steps-0-text]").fill("Volte, {primeiro_nome}!")
    page.get_by_role("button", name="Continuar").click()
    page.get_by_label("Pessoas por dia").fill("1")
    page.get_by_role("button", name="Continuar").click()
    expect(page.locator(".chat")).to_contain_text("Volte, Bia!")
    page.get_by_role("button", name="Começar para 2 pessoas").dblclick()
    expect(page.get_by_text("sendo registrado")).to_be_visible()
    work()
    expect(page.get_by_text("1 de 2")).to_be_visible()
    page.get_by_role("button", name="Pausar").click()
    page.get_by_role("link", name="Encerrar a campanha").click()
    page.get_by_role("button", name="Encerrar a campanha").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Encerrada")
    assert shop.one(Campaign).stage == "stopped" and shop.texts() == ["Volte, Ana!"]
