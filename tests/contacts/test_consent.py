from datetime import timedelta

import pytest
from sqlalchemy import delete, update
from sqlalchemy.exc import IntegrityError

from portal.contacts.models import ConsentEntry, Contact
from portal.contacts.rules import Kind, Source, consent_from
from tests.journeys.helpers import (
    DAY,
    REVOCATION,
    SALE,
    WAITING,
    add_contact,
    add_entry,
    automation,
    customer_says,
    decisions,
    standings,
)
from tests.support.shop import START, ago, phone

REVOKED = ("cancelled", "consent_revoked")


@pytest.fixture
def shop(new_shop):
    return new_shop(automation(SALE, offset=30 * DAY))


@pytest.mark.parametrize(
    ("history", "standing"),
    [
        ("", "unknown"),
        ("rb grant 1", "granted"),
        ("rb grant 1, rb revocation 1", "revoked"),
        ("rb revocation 1, rb grant 2", "granted"),
        ("import grant -", "granted"),
        ("rb revocation 1, import grant -", "revoked"),
        ("rb revocation 1, import grant 2", "granted"),
        ("customer revocation 1, rb grant 2", "opted_out"),
        ("customer revocation 1, import grant 2", "opted_out"),
        ("customer revocation 1, staff grant 2", "granted"),
        ("rb grant 1, customer revocation 2, customer grant 3", "granted"),
        ("rb revocation 1, customer grant 2", "revoked"),
        ("customer grant 1", "unknown"),
        ("staff revocation 1, rb grant 2", "revoked"),
        ("staff revocation 1, import grant -", "revoked"),
        ("staff revocation 1, import grant 2", "granted"),
        ("staff revocation 1, staff grant 2", "granted"),
        ("rb grant 1, staff revocation 2, customer grant 3", "granted"),
        ("rb grant 1, staff revocation 2, customer grant 2", "revoked"),
        ("staff revocation 1, customer grant 2", "unknown"),
        ("rb grant 1, staff revocation 2, rb revocation 3, customer grant 4", "revoked"),
        ("customer revocation 1, staff lifting 2", "unknown"),
    ],
)
def test_the_ledger_adds_up_the_same_in_either_order(history, standing):
    entries = []
    for source, kind, hour in (line.split() for line in history.split(",") if line):
        observed_at = None if hour == "-" else START + timedelta(hours=int(hour))
        entries.append(ConsentEntry(id=len(entries), source=Source(source), kind=Kind(kind), observed_at=observed_at))
    assert consent_from(entries).standing == consent_from(reversed(entries)).standing == standing


@pytest.mark.parametrize("change", [update(ConsentEntry).values(observed_at=None), delete(ConsentEntry)])
def test_the_ledger_is_append_only(shop, change):
    shop.send()
    with pytest.raises(IntegrityError, match="not allowed on consent_entries"):
        shop.db.execute(change)


def test_a_revocation_cancels_the_contact_s_sends_before_it_is_acknowledged(shop):
    for who, order in [(1, "100"), (1, "101"), (2, "102")]:
        shop.send(who=who, order=order, occurred_at=ago(hours=1))
    shop.accept(REVOCATION)
    assert shop.outcomes() == [REVOKED, REVOKED, WAITING]


@pytest.mark.parametrize(("hours_ago", "decision"), [(3, "consent_revoked"), (2, "consent_revoked"), (1, "enrolled")])
def test_only_an_event_after_the_revocation_enters_though_it_came_before_the_link(shop, hours_ago, decision):
    shop.send(REVOCATION, occurred_at=ago(hours=2))
    shop.send(occurred_at=ago(hours=hours_ago))
    assert decisions(shop) == [decision]


def test_a_new_consent_authorises_future_journeys_only(shop):
    shop.send(occurred_at=ago(hours=4))
    shop.send(REVOCATION, occurred_at=ago(hours=2))
    shop.send(order="101", occurred_at=ago(hours=1))
    shop.send(order="late", occurred_at=ago(hours=3))
    assert (standings(shop), shop.outcomes()) == (["granted"], [REVOKED, WAITING])


def test_a_late_revocation_stops_only_the_journeys_before_it(shop):
    shop.send(occurred_at=ago(hours=3))
    shop.send(order="101", occurred_at=ago(hours=1))
    shop.send(REVOCATION, occurred_at=ago(hours=2))
    assert (standings(shop), shop.outcomes()) == (["granted"], [REVOKED, WAITING])


def test_a_grant_dated_ahead_counts_from_its_receipt(shop, clock):
    shop.send(occurred_at=ago(hours=-5))
    clock.shift(60)
    shop.send(REVOCATION)
    assert (standings(shop), shop.outcomes()) == (["revoked"], [REVOKED])


def test_an_unlinked_revocation_covers_only_unlinked_contacts_with_its_phone(shop):
    shop.send()
    add_contact(shop, "Caio")
    add_contact(shop, "Ivo", phone(2))
    shop.send(REVOCATION, who=9, customer={"phone": "41 9999-0001"})
    assert (standings(shop), shop.outcomes()) == (["granted", "revoked", "granted"], [WAITING])


def test_a_revocation_outlives_a_change_of_access(shop):
    shop.send(REVOCATION)
    shop.send(occurred_at=ago(hours=2))
    shop.provision(connection={"rb_aces_id": "71", "companies": {}})
    shop.send(who=7, ACES_ID="71", occurred_at=ago(hours=1), changes={"customer.phone": phone(1)})
    assert (standings(shop), shop.outcomes()) == (["revoked"], [])


def test_an_opt_out_covers_the_whole_phone_and_only_the_customer_or_staff_lift_it(shop, clock):
    for who in (1, 2):
        shop.send(who=who, order=str(who), changes={"customer.phone": phone(1)})
    customer_says(shop, Kind.REVOCATION, "+554199990001")
    clock.shift(60)
    shop.send(order="101")
    assert (shop.outcomes(), decisions(shop)[-1]) == ([("cancelled", "opted_out")] * 2, "opted_out")

    add_entry(shop, Kind.GRANT, Source.STAFF, contact_id=shop.all(Contact)[1].id)
    assert standings(shop) == ["opted_out", "granted"]
    customer_says(shop, Kind.GRANT)
    assert (standings(shop), shop.pending()) == (["granted"] * 2, [])
