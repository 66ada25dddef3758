"""Which contact an event is about, and what it learns from the event."""

from datetime import date

import pytest

from portal.contacts.models import Contact, Link
from portal.contacts.rules import Kind, Source
from portal.core import phones
from portal.core.errors import RefusedError
from portal.rb_events import control
from portal.rb_events.models import Event
from tests.journeys.helpers import REVOCATION, add_contact, add_entry, events, standings
from tests.support.browser import words
from tests.support.shop import ago, phone, work


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("(41) 99999-0001", "+5541999990001"),
        ("4133330001", "+554133330001"),
        ("55999990001", "+5555999990001"),
        ("5541999990001", "+5541999990001"),
        ("(041) 99999-0001", "+5541999990001"),
        ("+1 202 555 0100", "+12025550100"),
        ("999990001", None),
        ("5,54199E+12", None),
    ],
)
def test_a_phone_is_stored_as_plus_and_digits(written, stored):
    assert phones.normalize(written) == stored


def test_the_link_outranks_the_phone(shop):
    shop.send()
    add_contact(shop, "Outra", phone(2))
    shop.send(order="101", changes={"customer.phone": phone(2)})
    assert [(each.name, each.phone) for each in shop.all(Contact)] == [("Marina Lopes", phone(2)), ("Outra", phone(2))]


@pytest.mark.parametrize(
    ("stored", "sent", "contacts"),
    [(phone(1), "41 99999-0001", 1), ("+554199990001", phone(1), 1), ("+554133330001", "+5541933330001", 2)],
)
def test_a_unique_phone_matches_with_or_without_a_mobile_s_ninth_digit(shop, stored, sent, contacts):
    add_contact(shop, "Mari", stored)
    shop.send(changes={"customer.phone": sent})
    assert (len(shop.all(Contact)), shop.one(Link).contact.name) == (contacts, "Marina Lopes")


@pytest.mark.parametrize("post", ["send", "accept"], ids=["apart", "one batch"])
def test_a_relative_on_the_same_phone_is_a_second_contact(shop, post):
    add_contact(shop)
    getattr(shop, post)()
    shop.send(who=2, order="101", changes={"customer.phone": phone(1), "customer.name": "Caio Lopes"})
    shop.send(REVOCATION, who=2, customer={"phone": phone(1)})
    assert [contact.name for contact in shop.all(Contact)] == ["Marina Lopes", "Caio Lopes"]
    assert standings(shop) == ["granted", "revoked"]


def test_among_several_the_only_one_with_the_full_name_is_taken(shop):
    add_contact(shop, "Caio Lopes")
    marina = add_contact(shop, "MARÍNA  LOPES")
    shop.send()
    assert shop.one(Link).contact_id == marina.id


@pytest.mark.parametrize("choice", [1, None])
@pytest.mark.parametrize("names", [("Caio", "Bia"), ("Marina Lopes", "Marina Lopes")])
def test_an_ambiguous_phone_blocks_until_a_person_picks(shop, names, choice):
    candidates = [add_contact(shop, name) for name in names]
    shop.send()
    shop.send(order="101")
    assert events(shop) == [("blocked", "RB_CONTACT_AMBIGUOUS")] * 2
    event = shop.all(Event)[0]
    assert control.candidates_for(shop.db, event) == candidates

    control.pick_contact(shop.db, shop.actor, event, choice and candidates[choice])
    work()
    assert shop.texts() == ["Pedido A-100", "Pedido A-101"]
    assert shop.all(Contact).index(shop.one(Link).contact) == (choice or 2)


def test_only_a_candidate_can_be_picked(shop):
    stranger, *_ = add_contact(shop, "Ivo", phone(2)), add_contact(shop, "Caio"), add_contact(shop, "Bia")
    shop.send()
    with pytest.raises(RefusedError):
        control.pick_contact(shop.db, shop.actor, shop.one(Event), stranger)
    assert shop.all(Link) == []


def test_each_field_keeps_its_latest_observation_and_absence_erases_nothing(shop, clock):
    old = {"customer.name": "Antiga", "customer.birth_date": "1980-01-01", "customer.email": "m@example.com"}
    tie = ago(hours=1)
    shop.send(occurred_at=tie, changes={"customer.birth_date": "1990-05-05"})
    shop.send(occurred_at=ago(days=1), changes=old)
    clock.shift(1)
    shop.send(occurred_at=tie, changes={"customer.name": "Marina Prado", "customer.email": None})
    contact = shop.one(Contact)
    assert (contact.name, contact.birth_date, contact.email) == ("Marina Prado", date(1990, 5, 5), "m@example.com")


@pytest.mark.parametrize(
    ("name", "born", "refused", "is_same"),
    [
        ("Maria Melo", date(1960, 1, 2), False, False),
        ("Maria Melo", None, True, False),
        ("Maria Melo", None, False, True),
        ("Pepe", date(1995, 3, 4), False, True),
        ("Pepe", date(1900, 1, 1), False, True),
        ("Sr. Pedro Melo", date(1960, 1, 2), True, True),
        ("Dora Melo", date(1960, 1, 2), True, False),
        ("MELO, PEDRO", date(1960, 1, 2), True, True),
    ],
)
def test_another_first_name_with_a_history_or_another_birth_date_is_a_relative(shop, name, born, refused, is_same):
    first = add_contact(shop, name, birth_date=born, email="casa@example.com")
    if refused:
        add_entry(shop, Kind.REVOCATION, Source.IMPORT, contact_id=first.id)
    shop.send(changes={"customer.name": "Pedro Melo", "customer.birth_date": "1995-03-04"})
    found = [(each.name, each.email) for each in shop.all(Contact)]
    assert found == ([("Pedro Melo", first.email)] if is_same else [(name, first.email), ("Pedro Melo", None)])


def test_a_contact_of_an_earlier_access_is_not_taken_over_by_a_relative(shop):
    shop.send()
    shop.provision(connection=shop.setup["connection"] | {"rb_aces_id": "71"})
    shop.send(ACES_ID="71", changes={"customer.name": "Pedro Lopes"})
    assert [each.name for each in shop.all(Contact)] == ["Marina Lopes", "Pedro Lopes"]


def test_on_a_family_s_phone_nobody_is_renamed_without_asking(shop):
    add_contact(shop, "Caio", birth_date=date(1960, 1, 2))
    add_contact(shop, "Bia")
    shop.send()
    assert events(shop) == [("blocked", "RB_CONTACT_AMBIGUOUS")]


def test_each_change_of_name_is_on_the_timeline_and_in_the_export(shop, clock):
    contact = add_contact(shop, "Mari")
    shop.send()
    clock.shift(60)
    shop.send(order="101", changes={"customer.name": "MARINA LOPES"})
    shop.admin.post(f"/contacts/{contact.id}/edit", name="Marina Prado", phone=phone(1))
    page = words(shop.admin.get(f"/contacts/{contact.id}"))
    assert page.count("Nome alterado") == 2 and "Mari → MARINA LOPES" in page and "MARINA LOPES → Marina Prado" in page
    former = shop.admin.get(f"/contacts/{contact.id}/data.json").json["contact"]["former_names"]
    assert [each["name"] for each in former] == ["Mari", "MARINA LOPES"]
