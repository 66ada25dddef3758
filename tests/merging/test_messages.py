"""A merge repeats no message, and loses none."""

from datetime import date

import pytest

from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.contacts.rules import Kind
from portal.core.database import new_session
from portal.core.errors import RefusedError
from portal.journeys import dispatch, outcomes
from portal.journeys.services import contacts as contact_service
from portal.journeys.services import manual, prescriptions
from portal.merging import service
from portal.messages.models import Send
from portal.orders.models import Prescription
from portal.providers.whatsapp import Fault, Outcome, Result
from portal.senders.models import Sender
from tests.journeys.helpers import (
    BIRTHDAY,
    DAY,
    DELIVERY,
    HOUR,
    PRESCRIPTION,
    SALE,
    add_contact,
    automation,
    due,
    local,
    race,
    recipes,
    start_sends,
    steps,
    work_at,
)
from tests.merging.helpers import SAME_PHONE, merge, present
from tests.support.shop import Shop, phone, work

TODAY = date(1990, 10, 20)
either = pytest.mark.parametrize("keeps", [0, 1])


def born(shop, *days):
    for who, day in enumerate(days, len(present(shop)) + 1):
        add_contact(shop, number=phone(who), birth_date=day)


@either
def test_two_pending_greetings_become_one_each_year(new_shop, clock, keeps):
    shop = new_shop(automation(BIRTHDAY, steps=steps(9 * HOUR, DAY + 9 * HOUR)))
    born(shop, date(1990, 11, 5), date(1990, 11, 5))
    merge(shop, phone=keeps)
    assert due(shop) == ["2026-11-05 09:00", "2026-11-06 09:00"]
    assert shop.outcomes().count(("cancelled", "merged")) == 2
    for day in ("2026-11-05", "2026-11-06", "2027-11-05", "2027-11-06"):
        work_at(clock, f"{day} 09:00")
    assert shop.texts() == ["Passo 1", "Passo 2"] * 2
    assert {each.phone for each in shop.all(Send, Send.state == "sent")} == {phone(keeps + 1)}


@either
@pytest.mark.parametrize("keeps_date", [0, 1])
@pytest.mark.parametrize("other_day", [TODAY, date(1990, 11, 5)])
def test_whoever_was_greeted_this_year_is_not_greeted_again(new_shop, clock, keeps, keeps_date, other_day):
    shop = new_shop(automation(BIRTHDAY))
    born(shop, TODAY)
    work()
    born(shop, other_day)
    kept = merge(shop, phone=keeps, birth_date=keeps_date)
    for day in ("2026-10-20", "2026-10-21", "2026-11-05", "2026-11-06"):
        work_at(clock, f"{day} 13:00")
    assert (shop.texts(), due(shop)) == (["Oi"], [f"2027-{kept.birth_date:%m-%d} 00:00"])


@either
@pytest.mark.parametrize("keeps_date", [0, 1])
def test_the_greeting_follows_the_chosen_date(new_shop, keeps, keeps_date):
    shop = new_shop(automation(BIRTHDAY))
    born(shop, date(1990, 11, 5), date(1990, 3, 1))
    merge(shop, phone=keeps, birth_date=keeps_date)
    assert due(shop) == [("2026-11-05 00:00", "2027-03-01 00:00")[keeps_date]]


@either
@pytest.mark.parametrize("calls", [1, 2])
@pytest.mark.parametrize("outcome", [Outcome(Result.ACCEPTED), Outcome(Result.NOT_SENT, fault=Fault.RATE_LIMITED)])
def test_a_greeting_with_the_provider_is_the_only_one_to_start_again(new_shop, clock, keeps, calls, outcome):
    shop = new_shop(automation(BIRTHDAY))
    born(shop, TODAY, TODAY)
    started = start_sends(shop, most=calls)
    merge(shop, phone=keeps)
    for call in started:
        outcomes.record(shop.db, call, outcome)
    work_at(clock, "2026-10-20 14:00")
    assert len(shop.texts()) == (calls if outcome.result is Result.ACCEPTED else 1)
    assert shop.pending() == []


def test_of_two_failed_greetings_only_one_is_sent_again(new_shop):
    shop = new_shop(automation(BIRTHDAY))
    born(shop, TODAY, TODAY)
    for call in start_sends(shop):
        outcomes.record(shop.db, call, Outcome(Result.NOT_SENT, fault=Fault.NOT_ON_WHATSAPP))
    merge(shop)
    with pytest.raises(RefusedError, match="unidos"):
        manual.resend(shop.db, shop.actor, shop.one(Send, Send.kind == "duplicate"))
    manual.resend_failed(shop.db, shop.actor, Fault.NOT_ON_WHATSAPP.value, local("2026-10-01 00:00"))
    work()
    assert shop.texts() == ["Oi"] and len(shop.all(Send)) == 3


@either
def test_two_senders_greet_once_a_year_and_pending_messages_follow_the_phone_s(new_shop, clock, keeps):
    shop = new_shop()
    shop.provision(
        senders=[Shop.sender("principal"), Shop.sender("sul")],
        automations=[automation(BIRTHDAY, sender=name) for name in ("principal", "sul")]
        + [automation(SALE, "Obrigado", 30 * DAY)],
    )
    senders = [each.id for each in shop.all(Sender)]
    add_contact(shop, birth_date=TODAY, sender_id=senders[0])
    add_contact(shop, number=phone(2), birth_date=date(1990, 11, 5), sender_id=senders[1])
    shop.send()
    merge(shop, phone=keeps, birth_date=1)
    for day in ("2026-11-05", "2026-11-06", "2026-11-20"):
        work_at(clock, f"{day} 13:00")
    thanks = shop.one(Send, Send.text == "Obrigado")
    assert shop.texts() == ["Oi", "Obrigado"]
    assert (thanks.sender_id, thanks.phone) == (senders[keeps], phone(keeps + 1))
    assert [(each.sender_id, each.due_at) for each in shop.pending()] == [(senders[keeps], local("2027-11-05 00:00"))]


def prescribe(shop, who, how, expiry=date(2026, 12, 1)):
    if how == "rb":
        shop.send(DELIVERY, who, str(who), recipes(expiry.isoformat()))
    else:
        prescriptions.add(shop.db, shop.actor, add_contact(shop, number=phone(who)), date(2026, 10, 1), expiry)


@either
@pytest.mark.parametrize("ways", [("typed", "typed"), ("typed", "rb"), ("rb", "typed"), ("rb", "rb")])
@pytest.mark.parametrize("one_went", [False, True])
def test_a_prescription_that_both_had_is_reminded_of_once(new_shop, clock, keeps, ways, one_went):
    shop = new_shop(automation(PRESCRIPTION, steps=steps(-10 * DAY, 0)))
    for who, how in enumerate(ways, 1):
        prescribe(shop, who, how)
    if one_went:
        clock.move_to(local("2026-11-21 09:00").timestamp())
        outcomes.make_call(shop.db, *start_sends(shop, most=1))
    kept = merge(shop, phone=keeps)
    contact_service.record_consent(shop.db, shop.actor, kept, Kind.GRANT, "")  # It plans everything again.
    for day in ("2026-11-21", "2026-12-01"):
        work_at(clock, f"{day} 10:00")
    assert sorted(shop.texts()) == ["Passo 1", "Passo 2"]
    assert len(shop.all(Prescription)) == max(1, ways.count("rb"))


def test_rb_s_expiry_stands_for_a_typed_prescription_of_the_same_day(new_shop):
    shop = new_shop(automation(PRESCRIPTION))
    prescribe(shop, 1, "typed")
    prescribe(shop, 2, "rb", date(2027, 1, 1))
    merge(shop)
    assert (shop.one(Prescription).rb_id, due(shop)) == ("rx-1", ["2027-01-01 00:00"])


def test_a_reminder_that_lacked_consent_comes_with_the_other_s(new_shop):
    shop = new_shop(automation(PRESCRIPTION))
    shop.db.add(silent := Contact(organization_id=shop.id, name="Marina", phone=phone(1), observed={}))
    prescriptions.add(shop.db, shop.actor, silent, None, date(2026, 12, 1))
    add_contact(shop)
    assert due(shop) == []
    merge(shop)
    assert due(shop) == ["2026-12-01 00:00"]


@either
@pytest.mark.parametrize(
    ("cap", "skips", "outcome"), [(1, False, ("scheduled", "daily_cap")), (None, True, ("cancelled", "repeat"))]
)
def test_the_daily_cap_and_repeats_see_both_histories(new_shop, clock, keeps, cap, skips, outcome):
    shop = new_shop(automation(SALE, offset=HOUR, skip_repeats=skips), daily_message_cap=cap)
    shop.send()
    clock.shift(3600)
    shop.send(who=2, order="200")
    merge(shop, phone=keeps)
    clock.shift(3600)
    work()
    assert shop.outcomes() == [("sent", "sandbox"), outcome]


def merging(shop, ids):
    def run():
        with new_session() as session:
            try:
                return service.merge(session, shop.actor, *(session.get(Contact, each) for each in ids)).id
            except RefusedError:
                return None

    return run


def test_no_send_starts_that_a_merge_about_to_commit_forbids(new_shop):
    shop = new_shop(automation(BIRTHDAY))
    born(shop, None, TODAY)
    contact_service.record_consent(shop.db, shop.actor, present(shop)[0], Kind.REVOCATION, "")
    _, calls, waited = race(merging(shop, [each.id for each in present(shop)]), lambda: start_sends(shop))
    assert (calls, waited, shop.pending()) == ([], True, [])


def test_a_merge_waits_for_a_greeting_about_to_start_and_drops_the_other(new_shop):
    shop = new_shop(automation(BIRTHDAY))
    born(shop, TODAY, TODAY)
    calls, _, waited = race(lambda: start_sends(shop, most=1), merging(shop, [each.id for each in present(shop)]))
    assert waited and len(calls) == 1
    assert sorted(shop.outcomes()) == [("cancelled", "merged"), ("sending", "calling")]


def test_merging_in_both_directions_at_once_merges_once(shop):
    ids = [add_contact(shop).id for _ in range(2)]
    assert race(merging(shop, ids), merging(shop, ids[::-1])) == (ids[0], None, True)
    assert [each.id for each in present(shop)] == ids[:1]


def test_rehearsals_and_results_cope_with_a_merge(new_shop, clock):
    shop = new_shop(automation(SALE), automation(BIRTHDAY), automation(PRESCRIPTION))
    for who in (1, 2):
        for kind in (SALE, DELIVERY):
            shop.send(kind, who, str(who), SAME_PHONE | {"customer.birth_date": TODAY.isoformat()})
    merge(shop)
    clock.shift(3600)
    for each in shop.all(Automation):
        assert "Marina Lopes" in shop.admin.get(f"/automations/{each.id}/rehearsal").text
    for path in ("/", "/results", *(f"/messages/{each.id}" for each in shop.all(Send))):
        assert "Contato apagado" not in shop.admin.get(path).text


@either
def test_a_greeting_with_the_provider_is_not_retried_if_the_other_has_gone(new_shop, clock, keeps):
    shop = new_shop(automation(BIRTHDAY))
    born(shop, TODAY, TODAY)
    first, second = start_sends(shop)
    outcomes.make_call(shop.db, first)
    merge(shop, phone=keeps)
    outcomes.record(shop.db, second, Outcome(Result.NOT_SENT, fault=Fault.RATE_LIMITED))
    work_at(clock, "2026-10-20 14:00")
    assert (shop.texts(), shop.pending()) == (["Oi"], [])


@pytest.mark.parametrize("fault", [Fault.NOT_ON_WHATSAPP, Fault.RATE_LIMITED])
@pytest.mark.parametrize("ends_first", [False, True])
@either
def test_rb_s_reminder_that_did_not_go_stays_back_if_its_twin_went(new_shop, clock, keeps, ends_first, fault):
    shop = new_shop(automation(PRESCRIPTION))
    for who in (1, 2):
        prescribe(shop, who, "rb")
    clock.move_to(local("2026-12-01 09:00").timestamp())
    first, second = start_sends(shop)
    outcomes.make_call(shop.db, first)
    acts = [
        lambda: merge(shop, phone=keeps),
        lambda: outcomes.record(shop.db, second, Outcome(Result.NOT_SENT, fault=fault)),
    ]
    for act in reversed(acts) if ends_first else acts:
        act()
    manual.resend_failed(shop.db, shop.actor, fault.value, local("2026-10-01 00:00"))
    work_at(clock, "2026-12-01 14:00")
    assert (shop.texts(), shop.pending()) == (["Oi"], [])


def two_senders(new_shop):
    shop = new_shop()
    shop.provision(
        senders=[Shop.sender("principal"), Shop.sender("sul")],
        automations=[automation(BIRTHDAY, sender=name) for name in ("principal", "sul")],
    )
    return shop, [each.id for each in shop.all(Sender)]


@either
def test_a_third_contact_brings_no_second_greeting_from_another_sender(new_shop, clock, keeps):
    shop, senders = two_senders(new_shop)
    add_contact(shop, birth_date=TODAY, sender_id=senders[0])
    for who in (2, 3):
        add_contact(shop, number=phone(who), birth_date=date(1990, 11, 5), sender_id=senders[1])
    work()
    merge(shop, phone=1, birth_date=1)
    merge(shop, phone=keeps)
    for day in ("2026-11-05", "2026-11-06"):
        work_at(clock, f"{day} 13:00")
    assert (shop.texts(), due(shop)) == (["Oi"], ["2027-11-05 00:00"])


@pytest.mark.parametrize("third", ["rb", "typed"])
@pytest.mark.parametrize("keeps_next", [0, 1])
@either
def test_a_third_contact_brings_no_second_reminder(new_shop, keeps, keeps_next, third):
    shop = new_shop(automation(PRESCRIPTION))
    for who, how in enumerate(("rb", "rb", third), 1):
        prescribe(shop, who, how)
    merge(shop, phone=keeps)
    merge(shop, phone=keeps_next)
    assert due(shop) == ["2026-12-01 00:00"]


@pytest.mark.parametrize("first_day", ["10-20", "10-19"])
def test_another_sender_s_failed_greeting_is_not_resent_with_the_rest(new_shop, clock, first_day):
    clock.move_to(local(f"2026-{first_day} 12:00").timestamp())
    shop, senders = two_senders(new_shop)
    add_contact(shop, birth_date=date.fromisoformat(f"1990-{first_day}"), sender_id=senders[0])
    work()
    clock.move_to(local("2026-10-20 13:00").timestamp())
    add_contact(shop, number=phone(2), birth_date=TODAY, sender_id=senders[1])
    [call] = dispatch.start_sends(shop.db, shop.id, senders[1], 1)
    outcomes.record(shop.db, call, Outcome(Result.NOT_SENT, fault=Fault.NOT_ON_WHATSAPP))
    merge(shop, phone=1, birth_date=1)
    manual.resend_failed(shop.db, shop.actor, Fault.NOT_ON_WHATSAPP.value, local("2026-10-01 00:00"))
    work_at(clock, "2026-10-20 14:00")
    assert shop.texts() == ["Oi"]
    assert shop.one(Send, Send.kind == "resend").reason == "already_greeted"


def test_a_run_that_only_the_merge_allows_brings_no_second_greeting(new_shop, clock):
    shop, senders = two_senders(new_shop)
    silent = Contact(organization_id=shop.id, name="Marina", phone=phone(1), observed={})
    silent.birth_date, silent.sender_id = date(1990, 11, 5), senders[1]
    shop.db.add(silent)
    shop.db.commit()
    add_contact(shop, birth_date=TODAY, sender_id=senders[0])
    work()
    merge(shop, birth_date=0)
    for day in ("2026-11-05", "2026-11-06"):
        work_at(clock, f"{day} 13:00")
    assert (shop.texts(), due(shop)) == (["Oi"], ["2027-11-05 00:00"])
