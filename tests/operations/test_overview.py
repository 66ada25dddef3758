import re

from sqlalchemy import event

from portal.accounts.service import create_organization
from portal.core.actor import Actor
from portal.core.clock import now
from portal.core.database import engine
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.operations import overview
from portal.providers.whatsapp import Fault
from portal.rb_events.models import Event
from portal.rb_events.rules import EventState, Problem
from portal.reasons import Reason
from portal.senders.models import Sender
from tests.support.browser import words
from tests.support.shop import Shop

SALE = "venda_convertida"


def standing(shop):
    shop.db.commit()
    shop.db.expire_all()
    return next(each for each in overview.standings(shop.db, now()) if each.id == shop.id)


def rename(shop, name):
    shop.provision(organization={"slug": shop.slug, "name": name})
    return shop


def test_waiting_events_count_at_once_and_are_trouble_when_late_or_blocked(shop, new_shop, clock):
    other, received_at = new_shop(), now()
    shop.accept(order="1")
    shop.accept(order="2")
    found = standing(shop)
    assert (found.last_event_at, found.events_waiting, found.is_held_up) == (received_at, 2, False)
    clock.shift(301)
    assert standing(shop).is_held_up
    for each in shop.all(Event):
        each.leave_queue(EventState.BLOCKED, Problem.ERASED)
    found = standing(shop)
    assert (found.events_waiting, found.events_blocked, found.is_held_up) == (0, 2, True)
    assert (standing(other).events_blocked, standing(other).last_event_at) == (0, None)


def test_a_held_send_is_overdue_and_one_that_waits_for_its_hours_is_not(new_shop, clock):
    held, on_plan = (
        new_shop(Shop.automation(SALE, offset=1)),
        new_shop(Shop.automation(SALE, opens_at="18:00", closes_at="20:00")),
    )
    held.send()
    held.enable(False)
    clock.shift(60)
    on_plan.send()
    assert standing(held).sends_overdue == 0
    clock.shift(600)
    assert (standing(held).sends_overdue, standing(held).is_paused) == (1, True)
    assert (len(on_plan.pending()), standing(on_plan).sends_overdue, standing(on_plan).is_paused) == (1, 0, False)
    clock.shift(6 * 3600)  # The hours have opened, and no worker has come.
    assert standing(on_plan).sends_overdue == 1


def test_failures_count_for_a_day(shop, clock):
    for who in (1, 2, 3):
        shop.send(who=who, order=str(who))
    first, second, _ = shop.all(Send)
    first.state, second.state = SendState.FAILED, SendState.UNKNOWN
    assert (standing(shop).sends_failed, standing(shop).sends_unknown) == (1, 1)
    second.reason = Reason.RESENT
    assert standing(shop).failures == 1
    clock.shift(24 * 3600)
    assert standing(shop).failures == 0


def test_the_page_puts_trouble_first_and_shows_no_customer(new_shop, db):
    well, failing, down = (rename(new_shop(Shop.automation(SALE)), name) for name in ("Alfa", "Beta", "Gama"))
    for shop in (well, failing, down):
        shop.send()
    failing.one(Send).state = SendState.FAILED
    down.one(Sender).fault = Fault.BAD_CREDENTIALS
    create_organization(db, Actor(None), "Ágata")  # It has no connection yet.
    db.commit()
    page = well.member("system_administrator").get("/overview")
    assert re.findall("Alfa|Beta|Gama|Ágata", words(page)) == ["Gama", "Beta", "Ágata", "Alfa"]
    assert "Gama Trabalho retido 20/10/2026 12:00 0 0 1 0 Beta 20/10/2026 12:00 0 0 0 1 Ágata —" in words(page)
    assert not re.search("Marina|99999|A-100", page.text)
    assert 'href="/overview" aria-current="page"' in page.text
    well.admin.get("/overview", status=403)


def test_any_number_of_organizations_takes_one_statement_that_stops_counting(new_shop, db, monkeypatch):
    shops, statements = [new_shop() for _ in range(3)], []
    for order in "1234":
        shops[0].accept(order=order)
    monkeypatch.setattr(overview, "MOST_COUNTED", 2)

    def note(*statement):
        statements.append(statement)

    event.listen(engine(), "after_cursor_execute", note)
    try:
        found = overview.standings(db, now())
    finally:
        event.remove(engine(), "after_cursor_execute", note)
    assert (len(statements), sorted(each.events_waiting for each in found)) == (1, [0, 0, 3])
