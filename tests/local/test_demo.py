from collections import Counter
from datetime import UTC, date, datetime, timedelta

import pytest
from sqlalchemy import select, text
from sqlalchemy.exc import OperationalError

from portal.accounts.models import Organization
from portal.connections.models import Connection
from portal.connections.rules import EventType
from portal.contacts.models import Contact
from portal.core import clock as time
from portal.imports.models import Import
from portal.journeys.models import Diagnostic
from portal.local import demo
from portal.local.demo.playback import Playback
from portal.local.demo.story import Story
from portal.messages.models import Send
from portal.messages.states import WENT
from portal.orders.models import Order
from portal.rb_events import samples
from portal.rb_events.models import Event
from portal.triggers.registry import TRIGGERS
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.queries import UNANSWERED
from tests.support.browser import Visitor, words
from tests.support.shop import work

SUNDAY_NIGHT = datetime(2026, 12, 27, 6, tzinfo=UTC)


@pytest.fixture(autouse=True)
def on_a_sunday_night(configure, clock):
    configure(JORNADAS_DEMO="true")
    clock.move_to(SUNDAY_NIGHT)


def test_the_history_shows_every_case_and_stays_marked_as_simulated(app, db, caplog):
    password = demo.open_demo(db)
    assert "Lock held" not in caplog.text
    db.expire_all()

    def every(model, *conditions):
        return db.scalars(select(model).where(*conditions)).all()

    sends = every(Send)
    went = [send for send in sends if send.state in WENT]
    assert {send.run.automation.trigger for send in went if send.run} == set(TRIGGERS)
    assert {send.state for send in sends} >= {"sent", "delivered", "read", "failed", "unknown", "scheduled"}
    assert {send.reason for send in sends} >= {"consent_revoked", "opted_out", "order_cancelled", "order_delivered"}
    assert SUNDAY_NIGHT - min(send.started_at for send in went) > timedelta(days=60)
    assert all(send.due_at <= send.started_at <= SUNDAY_NIGHT for send in went)
    assert any(SUNDAY_NIGHT < send.due_at < time.end_of_day(SUNDAY_NIGHT) for send in sends if send.next_try_at)
    assert [event.problem.name for event in every(Event, Event.state != "processed")] == ["AMBIGUOUS_CONTACT"]
    assert len(every(Diagnostic)) == len(every(Reply, UNANSWERED)) == len(every(Reply, Reply.text == "SAIR")) == 1
    assert [(each.state, each.count("errors")) for each in every(Import)] == [("applied", 1)]
    orders = every(Order)
    assert {order.company_id for order in orders} == {"1", "2", "3"}
    assert max(Counter(order.contact_id for order in orders).values()) == 2
    assert every(Order, Order.released_at < SUNDAY_NIGHT - timedelta(days=10), Order.delivered_at.is_(None))
    assert {contact.phone[:5] for contact in every(Contact)} == {"+5523"}

    visitor = Visitor(app, demo.EMAIL, password)
    for send in {send.state: send for send in sends if send.started_at}.values():
        assert "Simulada" in words(visitor.get(f"/messages/{send.id}")), send.state
    assert {send.sender.name for send in went} == {"Centro", "Batel", "Portão"}
    counter = words(Visitor(app, demo.STAFF_EMAIL, password).get("/"))
    assert "Meu filho pode retirar" in counter and "está pronto desde" in counter and "Centro" not in counter


def test_the_story_can_be_told_on_any_day_of_a_leap_year():
    for day in time.Period(date(2028, 1, 1), date(2028, 12, 31)).days:
        for now in (time.at(day), time.end_of_day(time.at(day)) - timedelta(seconds=1)):
            assert max(Story(now).agenda) == now


def test_a_sale_dated_months_ago_becomes_a_message_at_once(db):
    demo.open_demo(db, with_history=False)
    connection = db.scalars(select(Connection)).one()
    samples.play(db, connection, samples.sample_event(connection, EventType.SALE, SUNDAY_NIGHT - timedelta(days=400)))
    work()
    assert db.scalars(select(Send.state)).all() == ["sent"]


def test_an_interrupted_start_leaves_nothing_and_the_next_begins_again(db, monkeypatch):
    def lose_the_connection(playback, sender, call):
        db.execute(text("SELECT pg_terminate_backend(pg_backend_pid())"))

    monkeypatch.setattr(Playback, "_deliver", lose_the_connection)
    with pytest.raises(OperationalError):
        demo.open_demo(db)
    assert db.scalars(select(Organization)).all() == db.scalars(select(Event)).all() == []
    assert time.now() == SUNDAY_NIGHT
    assert demo.open_demo(db, with_history=False) != demo.open_demo(db)
    assert len(db.scalars(select(Organization)).all()) == 1
