"""What changes while a send is with the provider holds when it comes back for a retry."""

import dataclasses

import pytest

from portal.automations.models import Automation
from portal.automations.wording import Wording
from portal.contacts.models import Contact
from portal.core import clock as portal_clock
from portal.journeys import outcomes
from portal.journeys.dispatch import start_sends
from portal.journeys.services import automations as automation_service
from portal.journeys.services import contacts as contact_service
from portal.journeys.services import manual, moves
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.providers.whatsapp import Fault, Outcome, Result
from portal.reasons import Reason
from portal.senders.models import Sender
from tests.journeys.helpers import BIRTHDAY, DAY, HOUR, SALE, SENT, activate, automation, due, edit, process, work_at
from tests.support.shop import phone, work

BORN_TODAY = {"customer.birth_date": "1990-10-20"}
GREETED = ("cancelled", "already_greeted")


def in_flight(shop):
    [call] = start_sends(shop.db, shop.id, shop.first_sender_id, 1)
    return call


def sale_in_flight(shop):
    shop.accept(changes=BORN_TODAY)
    process(shop)
    return in_flight(shop)


def comes_back(shop, call, clock):
    outcomes.record(shop.db, call, Outcome(Result.NOT_SENT, fault=Fault.RATE_LIMITED))
    work_at(clock, "2026-10-20 13:00")


def second_sender(shop, *automations):
    shop.provision(senders=[shop.sender("outro")], automations=list(automations))
    return shop.all(Sender)[1]


@pytest.mark.parametrize(("trigger", "whole_sender"), [(SALE, True), (SALE, False), (BIRTHDAY, True)])
def test_a_retry_goes_through_the_sender_that_the_contact_moved_to(new_shop, clock, trigger, whole_sender):
    shop = new_shop(automation(trigger))
    call, target = sale_in_flight(shop), second_sender(shop)
    if whole_sender:
        moves.move_everything(shop.db, shop.actor, shop.all(Sender)[0], target)
    else:
        contact_service.move_contact(shop.db, shop.actor, shop.one(Contact), target)
    comes_back(shop, call, clock)
    assert (shop.outcomes(), shop.one(Send).sender_id) == ([SENT], target.id)


@pytest.mark.parametrize("ways", [[(0, 1)], [(0, 1), (1, 0)], [(0, 1), (1, 2)]])
def test_a_test_send_in_flight_is_retried_where_everything_moved_last(shop, clock, ways):
    shop.provision(senders=[shop.sender("outro"), shop.sender("terceiro")])
    senders = shop.all(Sender)
    manual.send_test(shop.db, shop.actor, senders[0], Wording("Teste"), phone(9))
    call = in_flight(shop)
    for source, target in ways:
        moves.move_everything(shop.db, shop.actor, senders[source], senders[target])
    assert shop.one(Send).sender_id == senders[0].id  # It may yet be this one that sends it.
    comes_back(shop, call, clock)
    assert (shop.outcomes(), shop.one(Send).sender_id) == ([SENT], senders[ways[-1][1]].id)


@pytest.mark.parametrize(("born", "next_due"), [("1990-11-05", "2026-11-05 09:00"), ("1990-03-05", "2027-03-05 09:00")])
def test_a_retried_greeting_follows_a_corrected_birth_date(new_shop, clock, born, next_due):
    shop = new_shop(automation(BIRTHDAY, offset=9 * HOUR))
    call = sale_in_flight(shop)
    shop.accept(order="101", changes={"customer.birth_date": born})
    process(shop)
    comes_back(shop, call, clock)
    assert (shop.texts(), due(shop)[0]) == ([], next_due)


def test_a_retry_follows_a_changed_offset(new_shop, clock):
    shop = new_shop(automation(SALE))
    call = sale_in_flight(shop)
    edit(shop, steps=[dataclasses.replace(shop.one(Automation).as_draft().steps[0], offset_minutes=DAY)])
    comes_back(shop, call, clock)
    assert (shop.texts(), due(shop)) == ([], ["2026-10-21 12:00"])


def test_a_resend_is_not_retried_once_the_first_has_arrived(new_shop, clock):
    shop = new_shop(automation(SALE))
    outcomes.record(shop.db, sale_in_flight(shop), Outcome(Result.MAYBE_SENT, fault=Fault.UNCLEAR_ANSWER))
    manual.resend(shop.db, shop.actor, shop.one(Send))
    call = in_flight(shop)
    shop.all(Send)[0].close(SendState.DELIVERED, Reason.DELIVERED, portal_clock.now())
    shop.db.commit()
    comes_back(shop, call, clock)
    assert shop.outcomes() == [("delivered", "delivered"), ("cancelled", "first_arrived")]


@pytest.mark.parametrize("hour", [9, 15])
def test_a_move_on_the_birthday_brings_no_second_greeting(new_shop, clock, hour):
    shop = new_shop(automation(BIRTHDAY, "Primeiro", offset=9 * HOUR))
    shop.send(changes=BORN_TODAY)
    target = second_sender(shop, automation(BIRTHDAY, "Segundo", offset=hour * HOUR, sender="outro"))
    contact_service.move_contact(shop.db, shop.actor, shop.one(Contact), target)
    work_at(clock, "2026-10-20 16:00")
    assert shop.outcomes() == [SENT, GREETED]
    work_at(clock, "2026-10-21 08:00")
    assert due(shop) == [f"2027-10-20 {hour:02}:00"]


@pytest.mark.parametrize(
    ("activated_at", "first_is", "outcome"),
    [
        ("10:00", "active", GREETED),
        ("10:00", "archived", GREETED),
        ("08:00", "inactive", GREETED),
        ("08:00", "active", SENT),
    ],
)
def test_an_automation_that_takes_over_on_the_day_does_not_greet_again(
    new_shop, clock, activated_at, first_is, outcome
):
    shop = new_shop(automation(BIRTHDAY, offset=9 * HOUR), automation(BIRTHDAY, offset=15 * HOUR, active=False))
    shop.send(changes={"customer.birth_date": "1990-10-21"})
    work_at(clock, f"2026-10-21 {min(activated_at, '09:00')}")
    work_at(clock, f"2026-10-21 {activated_at}")
    activate(shop, index=1)
    work_at(clock, "2026-10-21 11:00")
    if first_is == "archived":
        automation_service.archive(shop.db, shop.actor, shop.all(Automation)[0])
    elif first_is == "inactive":
        activate(shop, False)
    work_at(clock, "2026-10-21 15:00")
    assert shop.outcomes() == [SENT, outcome]
    work_at(clock, "2026-10-22 08:00")
    assert "2027-10-21 15:00" in due(shop)


def test_the_new_sender_greets_when_the_old_one_could_not(new_shop, clock):
    shop = new_shop(automation(BIRTHDAY, "Primeiro", offset=9 * HOUR))
    call = sale_in_flight(shop)
    target = second_sender(shop, automation(BIRTHDAY, "Segundo", offset=9 * HOUR, sender="outro"))
    contact_service.move_contact(shop.db, shop.actor, shop.one(Contact), target)
    work()
    comes_back(shop, call, clock)
    assert shop.texts() == ["Segundo"]
