"""Past events with distinct times and run identities end the same way in any order, repetition and batching."""

import random

import pytest

from portal.contacts.models import Contact, Link
from tests.journeys.helpers import (
    BIRTHDAY,
    CANCELLATION,
    DAY,
    DELIVERY,
    PRESCRIPTION,
    RELEASE,
    REVOCATION,
    SALE,
    automation,
    events,
    process,
    recipes,
    standings,
    steps,
)
from tests.support.shop import ago, phone
from tests.support.thorough import first_of

ORDERS = {"100": 1, "101": 1, "102": 2, "103": 2}


def history(shop, chance):
    """A release or a sale may correct the expiry of a delivery; only releases repeat for one order."""
    possible = [(kind, order) for order in ORDERS for kind in (SALE, RELEASE, RELEASE, DELIVERY)]
    chosen = chance.sample(possible, 13)
    chosen += [(REVOCATION, chance.choice(list(ORDERS))) for _ in range(chance.randint(1, 2))]
    chosen += [(CANCELLATION, chance.choice(list(ORDERS)))]
    made = []
    for (kind, order), hours in zip(chosen, chance.sample(range(1, 200), len(chosen)), strict=True):
        changes = {
            "customer.name": chance.choice(["Marina Lopes", "Marina L. Prado"]),
            "customer.phone": phone(chance.randrange(3)),
            "customer.email": chance.choice([None, "a@example.com", "b@example.com"]),
            "customer.birth_date": chance.choice([None, "1990-03-01", "1990-11-05", "1992-02-29", "1900-01-01"]),
        }
        expiries = chance.choices([None, "2027-05-01", "2027-10-01"], k=chance.randint(0, 2))
        changes |= recipes(*expiries, issued_at=f"2026-09-1{order[-1]}")
        fields = {"occurred_at": ago(hours=hours), "EMP_ID": "2" if order == "103" else "1"}
        made.append(
            shop.event(kind, ORDERS[order], order, None if kind in (REVOCATION, CANCELLATION) else changes, **fields)
        )
    return made


def ending(shop):
    customers = {link.contact_id: link.customer_id for link in shop.all(Link)}
    people = {
        customers[contact.id]: (contact.name, contact.phone, contact.email, contact.birth_date, standing)
        for contact, standing in zip(shop.all(Contact), standings(shop), strict=True)
    }
    sends = [
        (customers[send.contact_id], send.run.automation.name, send.due_at, sorted(send.run.data.items()))
        for send in shop.pending()
    ]
    return people, sorted(sends)


@pytest.mark.parametrize("seed", first_of(range(6), 2))
def test_any_order_repetition_and_batching_ends_the_same(new_shop, seed):
    chance = random.Random(seed)
    automations = [
        automation(SALE, steps=steps(0, DAY)),
        automation(RELEASE),
        automation(RELEASE, stop_on_delivery=True),
        automation(DELIVERY, companies=["1"]),
        automation(PRESCRIPTION, offset=-DAY),
        automation(PRESCRIPTION, stop_on_new_prescription=True),
        automation(BIRTHDAY, steps=steps(-DAY, 0)),
        automation(BIRTHDAY, companies=["2"]),
    ]
    reference = new_shop(*automations)
    in_order = sorted(history(reference, chance), key=lambda event: event["occurred_at"])
    expected = play(reference, in_order, lambda: True)
    assert len(expected[0]) == 2

    for share_processed_at_once in (1, 0.3, 0):
        arrivals = in_order + chance.choices(in_order, k=3)
        chance.shuffle(arrivals)
        ends_batch = lambda share=share_processed_at_once: chance.random() < share  # noqa: E731
        assert play(new_shop(*automations), arrivals, ends_batch) == expected


def play(shop, arrivals, ends_batch):
    for event in arrivals:
        assert shop.post(event).status_code in (200, 202)
        if ends_batch():
            process(shop)
    process(shop)
    assert set(events(shop)) == {("processed", None)}
    return ending(shop)
