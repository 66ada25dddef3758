"""A send waits for an acknowledged event that could stop it."""

import pytest

from jobs import tasks
from jobs.send_pool import send_pool
from portal.messages.models import Send
from portal.rb_events.models import Event
from portal.rb_events.rules import EventState, Problem
from tests.journeys.helpers import BIRTHDAY, DELIVERY, HOUR, PRESCRIPTION, RELEASE, SALE, SENT, automation, recipes
from tests.support.browser import words
from tests.support.shop import work

AWAITING = ("scheduled", "event_pending")


def dispatch_alone():
    for _ in range(3):
        tasks.dispatch_sends()
        send_pool.wait_until_idle()


def test_no_reminder_overtakes_an_acknowledged_delivery(new_shop, clock):
    shop = new_shop(automation(RELEASE, offset=HOUR, stop_on_delivery=True))
    for who in range(41):
        shop.accept(RELEASE, who=who, order=str(who))
    work()
    for who in range(40):
        shop.accept(DELIVERY, who=who, order=str(who))
    clock.shift(3600)
    dispatch_alone()
    assert shop.outcomes() == [AWAITING] * 40 + [SENT]
    assert "ainda não foi processado" in words(shop.admin.get(f"/messages/{shop.all(Send)[0].id}"))
    work()
    assert shop.outcomes() == [("cancelled", "order_delivered")] * 40 + [SENT]


@pytest.mark.parametrize(
    ("stops", "kind", "order"), [(False, DELIVERY, "100"), (True, SALE, "100"), (True, DELIVERY, "7")]
)
def test_an_event_that_cannot_stop_it_holds_nothing(new_shop, clock, stops, kind, order):
    shop = new_shop(automation(RELEASE, offset=HOUR, stop_on_delivery=stops))
    shop.send(RELEASE)
    shop.accept(kind, order=order)
    clock.shift(3600)
    dispatch_alone()
    assert shop.outcomes() == [SENT]


@pytest.mark.parametrize(
    ("news", "outcome"),
    [
        ({"changes": recipes("2027-10-21")}, ("cancelled", "expiry_corrected")),
        ({"order": "7", "changes": recipes(None, issued_at="2026-10-19")}, ("cancelled", "newer_prescription")),
        ({"order": "7", "changes": recipes()}, SENT),
    ],
)
def test_a_prescription_s_reminder_waits_for_news_of_it_and_then_goes_or_ends(new_shop, clock, news, outcome):
    shop = new_shop(automation(PRESCRIPTION, stop_on_new_prescription=True))
    shop.send(DELIVERY, changes=recipes("2026-10-21"))
    clock.shift(86400)
    shop.accept(SALE, **news)
    dispatch_alone()
    assert shop.outcomes() == [AWAITING]
    work()
    assert shop.outcomes()[0] == outcome


def test_a_birthday_waits_for_a_blocked_event_that_may_correct_it(new_shop, clock):
    shop = new_shop(automation(BIRTHDAY))
    shop.send(changes={"customer.birth_date": "1990-10-21"})
    shop.accept(order="7", changes={"customer.birth_date": "1990-12-21"})
    shop.all(Event)[-1].leave_queue(EventState.BLOCKED, Problem.FAILED)
    shop.db.commit()
    clock.shift(86400)
    work()
    assert shop.outcomes() == [AWAITING]
