from playwright.sync_api import expect

from tests.opportunities.helpers import customer


def test_a_manager_goes_from_a_figure_to_a_phone_call_and_prints_the_list(shop, page, sign_in):
    customer(shop, "Ana Paz", bought=[-400], expires=[-30])
    customer(shop, "Bia Luz", "+554133330000", at="2", bought=[-400], expires=[-30])
    sign_in(shop)
    page.get_by_role("link", name="Oportunidades").click()
    page.set_viewport_size({"width": 360, "height": 740})
    page.reload()
    page.get_by_role("link", name="Já vencidas").click()
    expect(page.get_by_role("link", name="Ana Paz")).to_be_visible()
    page.get_by_role("link", name="Para ligar (1)").click()
    expect(page.get_by_role("link", name="(41) 3333-0000")).to_have_attribute("href", "tel:+554133330000")
    page.emulate_media(media="print")
    expect(page.get_by_role("link", name="Bia Luz")).to_be_visible()
    expect(page.get_by_role("navigation")).to_have_count(0)
