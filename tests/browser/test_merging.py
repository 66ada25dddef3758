from playwright.sync_api import expect

from portal.contacts.models import Contact
from portal.contacts.queries import PRESENT
from tests.journeys.helpers import add_contact
from tests.support.shop import phone


def test_staff_dismiss_one_pair_and_merge_another_on_a_phone(page, sign_in, shop):
    add_contact(shop, "Maria da Silva", phone(1), email="maria@example.com")
    dropped = add_contact(shop, "Maria S.", phone(2), email="maria@example.com")
    for name in ("Rui Paz", "Rui"):
        add_contact(shop, name, phone(3))
    page.set_viewport_size({"width": 360, "height": 700})
    sign_in(shop, "staff")
    page.goto("/contacts")
    page.get_by_role("link", name="Possíveis duplicados").click()
    page.get_by_role("button", name="Não é a mesma pessoa").first.click()
    expect(page.get_by_text("Rui Paz")).to_have_count(0)
    page.get_by_role("link", name="Comparar e unir").click()
    expect(page.get_by_label("Maria da Silva")).to_be_checked()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_label("Maria S.").check()
    page.get_by_label("(41) 99999-0001").check()
    page.get_by_role("button", name="Unir definitivamente").dblclick()
    expect(page.locator("#timeline")).to_contain_text("Dois contatos foram unidos")
    page.goto(f"/contacts/{dropped.id}")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Maria S.")
    assert [(each.name, each.phone) for each in shop.all(Contact, PRESENT)][:2] == [
        ("Maria S.", phone(1)),
        ("Rui Paz", phone(3)),
    ]
