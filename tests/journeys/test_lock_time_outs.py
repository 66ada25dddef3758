"""A lock time-out in the worker costs no event an attempt, and no call its outcome."""

import psycopg
import pytest

from portal.core import time_outs
from portal.journeys import dispatch, outcomes
from portal.providers.whatsapp import Fault, Outcome, Result
from portal.rb_events import processing
from portal.rb_events.models import Attempt, Event
from portal.rb_events.rules import EventState
from tests.support.pooler import connecting_to
from tests.support.shop import work


@pytest.fixture(autouse=True)
def other(servers, monkeypatch):
    monkeypatch.setattr(time_outs, "LOCK_WAIT_SECONDS", 0.1)
    with connecting_to(servers.database_url), psycopg.connect(servers.database_url) as connection:
        yield connection


def test_events_go_back_to_the_queue_with_no_failure(shop, db, other):
    shop.accept(who=1, order="1")
    shop.accept(who=2, order="2")
    other.execute("SELECT pg_advisory_xact_lock(%s)", [shop.id])
    processing.process_batch(db, shop.id)
    other.commit()
    assert [(event.state, event.failures) for event in shop.all(Event)] == [(EventState.PENDING, 0)] * 2
    assert shop.all(Attempt) == []
    work()
    assert len(shop.texts()) == 2


def test_an_outcome_outwaits_the_lock(shop, db, other, monkeypatch):
    shop.accept()
    processing.process_batch(db, shop.id)
    [call] = dispatch.start_sends(db, shop.id, shop.first_sender_id, 1)
    unclear = Outcome(Result.MAYBE_SENT, fault=Fault.UNCLEAR_ANSWER)
    monkeypatch.setattr(type(call.transport), "send", lambda self, message: unclear)
    record, tries = outcomes.record, []

    def record_and_release_late(*arguments):
        tries.append(arguments)
        if len(tries) > len(outcomes.WAITS_FOR_THE_DATABASE) + 2:
            other.commit()
        record(*arguments)

    monkeypatch.setattr(outcomes, "record", record_and_release_late)
    other.execute("SELECT pg_advisory_xact_lock(%s)", [shop.id])
    outcomes.make_call(db, call)
    assert shop.outcomes() == [("unknown", "maybe_sent")]
