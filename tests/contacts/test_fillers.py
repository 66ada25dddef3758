"""A filler, such as 99999-9999, is nobody's phone."""

import itertools

import pytest

from portal.automations.wording import Wording
from portal.contacts import ledger
from portal.contacts.models import ConsentEntry, Contact
from portal.contacts.rules import Kind, Profile, Source
from portal.core.errors import RefusedError
from portal.journeys.services import manual
from portal.journeys.services.contacts import save_contact
from portal.messages.models import Send
from portal.orders.models import Order
from portal.rb_events.models import Event
from portal.senders.models import Sender
from portal.whatsapp_inbound.models import Reply
from tests.journeys.helpers import (
    BIRTHDAY,
    DAY,
    RELEASE,
    REVOCATION,
    SALE,
    add_contact,
    add_entry,
    automation,
    standings,
    steps,
    work_at,
)
from tests.support.browser import words
from tests.support.shop import ago, phone, work
from tests.whatsapp_inbound.hooks import post, upsert

FILLER = "+5541999999999"
WITH_FILLER = {"customer.phone": "(41) 99999-9999"}
STOPPED = ("cancelled", "filler_phone")


@pytest.fixture
def shop(new_shop, evolution, clock):
    return new_shop(automation(SALE, steps=steps(0, DAY)), provider="evolution")


def test_the_order_is_kept_nothing_goes_and_the_pages_say_why(shop, evolution):
    shop.send(changes=WITH_FILLER)
    contact, (first, second) = shop.one(Contact), shop.all(Send)
    assert (shop.one(Order).contact, evolution.texts, shop.outcomes()[0]) == (contact, [], STOPPED)
    event = f"/events/{shop.one(Event).id}"
    for path in (event, f"/contacts/{contact.id}", f"/messages/{first.id}", f"/messages/{second.id}"):
        assert "é fictício" in words(shop.admin.get(path))
    assert "O RB informou o telefone (41) 99999-9999" in words(shop.admin.get(event))


@pytest.mark.parametrize("by", ["rb", "staff"])
def test_later_messages_go_once_the_phone_is_mended(new_shop, evolution, clock, by):
    shop = new_shop(automation(SALE, steps=steps(0, DAY)), automation(BIRTHDAY, "Parabéns"), provider="evolution")
    shop.send(changes=WITH_FILLER | {"customer.birth_date": "1990-10-23"})
    if by == "rb":
        shop.send(RELEASE)
    else:
        contact = shop.one(Contact)
        save_contact(shop.db, shop.actor, contact, Profile(contact.name, phone(1), None, contact.birth_date))
    work_at(clock, "2026-10-23 09:00")
    assert sorted(evolution.texts) == ["Parabéns", "Passo 2"]
    assert {send.phone for send in shop.all(Send)} == {None, phone(1)}


def test_it_matches_nobody(shop):
    add_contact(shop, number=FILLER)
    add_contact(shop, "Rui Paz", FILLER)
    for who in (1, 2):
        shop.send(who=who, order=str(who), changes=WITH_FILLER)
    assert [order.contact for order in shop.all(Order)] == shop.all(Contact)[2:]


@pytest.mark.parametrize("events", list(itertools.permutations([(phone(1), 3), (FILLER, 2), (FILLER, 1)])))
def test_a_real_phone_outranks_it_in_any_order(shop, events):
    for number, days in events:
        shop.send(RELEASE, changes={"customer.phone": number}, occurred_at=ago(days=days))
    assert shop.one(Contact).phone == phone(1)


def test_one_that_an_earlier_release_stored_gets_nothing_and_gives_way(shop, evolution, clock):
    shop.send()
    shop.one(Contact).phone = FILLER
    clock.shift(86400)
    shop.db.commit()
    work()
    assert (evolution.texts, shop.outcomes()[1]) == (["Passo 1"], STOPPED)
    shop.send(RELEASE, occurred_at=ago(days=9))
    assert shop.one(Contact).phone == phone(1)


def test_no_refusal_spreads_through_it(shop):
    add_contact(shop, "Rui Paz", FILLER)
    shop.send(REVOCATION, who=7, customer={"phone": FILLER})
    assert shop.one(ConsentEntry, ConsentEntry.customer_id == "7").phone_hash is None
    post(shop, upsert("SAIR", f"{FILLER[1:]}@s.whatsapp.net"))
    assert shop.one(Reply).contact is None
    add_entry(shop, Kind.REVOCATION, Source.CUSTOMER, phone_hash=ledger.phone_hasher(shop.db, shop.id)(FILLER))
    shop.send(who=7, changes=WITH_FILLER, occurred_at=ago(days=1))
    assert standings(shop) == ["granted", "revoked"]


def test_it_is_not_offered_for_a_call(shop):
    shop.send(RELEASE, changes=WITH_FILLER | {"customer.name": "Rui Paz"}, occurred_at=ago(days=10))
    shop.send(RELEASE, who=2, order="2", occurred_at=ago(days=10))
    page = words(shop.admin.get("/calls"))
    assert "Marina Lopes" in page and "Rui Paz" not in page
    assert "Rui Paz" in words(shop.admin.get("/calls/ready"))


def test_neither_a_test_nor_a_resend_goes_to_it(shop):
    with pytest.raises(RefusedError, match="é fictício"):
        manual.send_test(shop.db, shop.actor, shop.one(Sender), Wording("Oi"), "(41) 3333-3333")
    shop.send(changes=WITH_FILLER)
    send = shop.all(Send)[0]
    send.state = "failed"
    shop.db.commit()
    with pytest.raises(RefusedError, match="é fictício"):
        manual.resend(shop.db, shop.actor, send)
