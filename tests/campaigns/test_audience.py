"""The filters on what people bought, and who a campaign can reach."""

import random
from datetime import date

import pytest
from sqlalchemy import select

from portal.campaigns.reach import personal_obstacle
from portal.contacts import ledger
from portal.contacts.models import Contact
from portal.contacts.standing import REFUSES_OFFERS, standing_for_offers
from portal.journeys.audience import Audience
from portal.orders.items import Descriptions, has_item_containing
from portal.orders.models import Order
from tests.campaigns.helpers import import_rows, row
from tests.journeys.helpers import SALE, automation
from tests.merging.test_consent import random_contact
from tests.support.shop import phone

ITEMS = [
    "LENTE DE CONTATO Tórica",
    "Armação Ray-Ban",
    "Lente 1,67",
    "D'Água",
    "Armac\u0327a\u0303o",
    'Estojo "P" (a+b)',
]


@pytest.fixture
def shop(new_shop):
    return new_shop(automation(SALE))


@pytest.mark.parametrize(
    "text", ["lente de contato", "TORICA", "armação", "ray ban", "1.67", "dagua", "total", "p a b", "e d", "contatos"]
)
def test_an_item_is_found_as_a_condition_finds_it(shop, text):
    for number, item in enumerate(ITEMS):
        shop.accept(order=str(number), changes={"order.items.0.description": item})
    shop.send(order="99")
    found = {each.items[0]["description"] for each in shop.all(Order, has_item_containing([text]))}
    assert found == {each for each in [*ITEMS, "Lente"] if Descriptions([each]).contain(text)}


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({"items_contain": ["lente", "solar"]}, ["Ana", "Bia"]),
        ({"total_at_least": 900}, ["Ana", "Caio"]),
        ({"items_contain": ["lente"], "total_at_least": 900}, []),
        ({"items_contain": ["lente"], "such_purchase_before": date(2026, 6, 1)}, ["Ana"]),
        ({"items_contain": ["lente"], "such_purchase_after": date(2026, 6, 1)}, ["Bia"]),
    ],
)
def test_items_and_total_are_asked_of_one_purchase(shop, filters, names):
    import_rows(
        shop,
        row(1, "Ana Paz", bought=-300, item="Lente", total="200,00"),
        row(1, "Ana Paz", bought=-10, item="Armação", total="900,00"),
        row(2, "Bia Luz", bought=-300, item="Lente"),
        row(2, "Bia Luz", bought=-10, item="Lente"),
        row(3, "Caio Reis", total="1.500,00"),
    )
    found = shop.all(Contact, *Audience(**filters).conditions(shop.db, shop.id))
    assert sorted(each.name.split()[0] for each in found) == names


def test_the_standing_for_offers_is_the_ledger_s(shop):
    chance = random.Random(0)
    contacts = [random_contact(shop, chance, phone(number // 2), str(number)) for number in range(200)]
    expected = {
        its_id: REFUSES_OFFERS if consent.refuses_offers and not consent.is_refused else consent.standing
        for its_id, consent in ledger.consents_of(shop.db, shop.id, contacts).items()
    }
    assert dict(shop.db.execute(select(Contact.id, standing_for_offers(shop.db, shop.id))).all()) == expected
    assert len(set(expected.values())) == 5


@pytest.mark.parametrize(
    ("number", "obstacle"),
    [
        ("+5541988887777", None),
        ("+554188887777", None),
        ("+351912345670", None),
        ("+554133330000", "no_mobile"),
        ("+5541999999999", "filler_phone"),
        ("+554112345678", "filler_phone"),
    ],
)
def test_a_campaign_needs_a_mobile(shop, number, obstacle):
    shop.send(changes={"customer.phone": number})
    assert shop.db.scalar(select(personal_obstacle(shop.db, shop.id)).select_from(Contact)) == obstacle
