import math
from collections import Counter
from datetime import UTC, date, datetime, timedelta

import pytest
from sqlalchemy import select, text
from sqlalchemy.exc import OperationalError

from portal.accounts.models import Organization
from portal.campaigns.models import Campaign
from portal.campaigns.progress import progress_of
from portal.campaigns.rules import alarm_for
from portal.connections.models import Connection
from portal.connections.rules import EventType
from portal.contacts.models import Contact
from portal.core import clock as time
from portal.core.actor import Actor
from portal.core.database import count_rows
from portal.dashboard.attention import concerns_of
from portal.imports.models import Import
from portal.journeys import listing
from portal.journeys.audience import has_any_tag
from portal.journeys.models import Diagnostic
from portal.local import demo
from portal.local.demo import win_back
from portal.local.demo.playback import Playback
from portal.local.demo.story import SHOPS, Story
from portal.merging.queries import likely_duplicates
from portal.messages.models import Send
from portal.messages.states import WENT
from portal.opportunities.rules import opportunities_on
from portal.orders.models import Order
from portal.rb_events import samples
from portal.rb_events.models import Event
from portal.results.gain import Group, Split, gain_of
from portal.triggers.registry import TRIGGERS
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.queries import UNANSWERED
from tests.support.browser import Visitor, words
from tests.support.shop import work

SUNDAY_NIGHT = datetime(2026, 12, 27, 6, tzinfo=UTC)
ENTRANTS = range(600, 800)
"""How many may enter the win-back campaign. It varies with the day on which the demo is opened."""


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
    assert Counter((each.state, each.count("errors")) for each in every(Import)) == {
        ("applied", 0): 3,
        ("applied", 1): 1,
    }
    orders = every(Order, ~Order.is_imported)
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
    assert "Caixa postal" in counter and "Está viajando" in words(visitor.get("/calls"))

    # These share one history, since it takes long to make.
    check_the_past(db, visitor)
    check_the_campaigns(db, visitor)


def check_the_past(db, visitor):
    organization = db.scalars(select(Organization)).one()
    assert count_rows(db, select(Contact).where(Contact.phone.startswith("+552399200"))) > 2_000
    assert count_rows(db, select(Contact).where(has_any_tag(["convênio"]))) > 100
    for opportunity in opportunities_on(time.day_of(SUNDAY_NIGHT)).values():
        assert listing.count(db, organization.id, opportunity.audience), opportunity.key
    assert set(db.scalars(select(Order.company_id).where(Order.is_imported))) == set(SHOPS)
    assert not likely_duplicates(db, Actor(organization.id), 1).pairs
    # The story is not buried: its four troubles are the only ones, and its people head the list.
    assert [each.count for each in concerns_of(db, organization.id, SUNDAY_NIGHT)] == [1, 1, 1, 1]
    first_page = words(visitor.get("/contacts"))
    assert "99100-" in first_page and "99200-" not in first_page
    assert "Já vencidas" in words(visitor.get("/opportunities"))


def check_the_campaigns(db, visitor):
    finished, draft = db.scalars(select(Campaign).order_by(Campaign.id))
    assert (finished.stage, finished.alarm, draft.stage) == ("finished", None, "draft")
    progress = progress_of(db, finished)
    assert {reason for reason, _ in progress.left_out} >= {"no_consent", "consent_revoked", "no_mobile", "shared_phone"}
    assert progress.entered in ENTRANTS
    tried, failed, opted_out, replied = progress.responses
    assert replied > opted_out > 0 and failed > 0 and alarm_for(tried, opted_out, failed) is None
    by_day = Counter(time.day_of(each) for each in db.scalars(select(Send.started_at)) if each)
    assert max(by_day.values()) < 250  # What a sandbox shows as its limit.
    assert "Ganho medido" in words(visitor.get(f"/results/{finished.automation_id}"))
    assert "Começar para" in words(visitor.get(f"/campaigns/{draft.id}/check"))


def test_the_gain_shows_however_the_draw_falls():
    for entrants in ENTRANTS:
        share = win_back.HOLDOUT_PERCENT / 100
        usual, reach = round(entrants * share), round(6 * math.sqrt(entrants * share * (1 - share)))
        for held_out in range(usual - reach, usual + reach + 1):
            sizes = (entrants - held_out, win_back.BUY_IF_MESSAGED), (held_out, win_back.BUY_IF_HELD_OUT)
            groups = (Group(people, round(people * rate)) for people, rate in sizes)
            assert gain_of([Split(win_back.HOLDOUT_PERCENT, *groups)]).buyers.sign == 1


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
        demo.open_demo(db, past_customers=20)
    assert db.scalars(select(Organization)).all() == db.scalars(select(Event)).all() == []
    assert time.now() == SUNDAY_NIGHT
    assert demo.open_demo(db, with_history=False) != demo.open_demo(db)
    assert len(db.scalars(select(Organization)).all()) == 1
