from playwright.sync_api import expect

from tests.results.helpers import History


def test_on_a_phone_a_gain_leads_to_the_people_behind_it(page, sign_in, new_shop):
    past = History(new_shop)
    past.as_campaign(past.offer)
    past.trial(past.offer, (100, 30), (100, 5))
    past.db.commit()
    sign_in(past.shop, "administrator")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/results")
    page.get_by_role("link", name="Oferta").click()
    expect(page.locator("#gain")).to_contain_text("Cerca de 25 pessoas a mais")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("link", name="5", exact=True).click()
    expect(page.get_by_role("link", name="Marina Lopes")).to_have_count(5)
