"""Successes are recorded many at a time. Whatever is unusual is left to be recorded alone."""

import pytest
from sqlalchemy import inspect, select, update

from portal.core.database import lock_organization, new_session
from portal.core.settings import settings
from portal.journeys import outcomes
from portal.messages.models import Send, SendAttempt
from portal.providers.whatsapp import Outcome, Result
from portal.senders.models import Sender
from tests.journeys.helpers import process, start_sends

ACCEPTED = Outcome(Result.ACCEPTED, "id-1")
OWN_TO_A_ROW = {"id", "run_id", "contact_id", "send_id", "attempt_id", "token", "phone", "text"}


@pytest.fixture
def calls(shop):
    for who in (1, 2):
        shop.accept(who=who, order=str(who))
    process(shop)
    return start_sends(shop)


def record(calls, outcome=ACCEPTED):
    with new_session() as session:
        return outcomes.record_successes(session, [(call, outcome) for call in calls])


def stored(shop, model):
    names = {each.key for each in inspect(model).column_attrs} - OWN_TO_A_ROW
    return [{name: getattr(row, name) for name in names} for row in shop.all(model)]


@pytest.mark.parametrize("outcome", [ACCEPTED, Outcome(Result.ACCEPTED, None, detail="x", is_under_review=True)])
def test_it_stores_what_recording_alone_does(shop, calls, outcome):
    assert record(calls[:1], outcome) == [True]
    outcomes.record(shop.db, calls[1], outcome)
    for model in (Send, SendAttempt):
        together, alone = stored(shop, model)
        assert together == alone and alone["state"] == "sent"


def test_it_waits_for_neither_the_organization_nor_a_send_that_is_held(shop, calls, db):
    lock_organization(db, shop.id)
    db.execute(select(Send.id).where(Send.id == calls[0].send_id).with_for_update())
    assert record(calls) == [False, True]
    db.rollback()
    assert shop.outcomes() == [("sending", "calling"), ("sent", "sandbox")]


def test_it_leaves_a_call_whose_lease_ran_out(shop, calls, db, clock):
    clock.shift(settings().lease_seconds)
    outcomes.give_up_lost_calls(db)
    assert record(calls) == [False, False]
    assert shop.outcomes() == [("unknown", "worker_lost")] * 2


def test_it_leaves_a_success_that_ends_its_sender_s_failures(calls, db):
    db.execute(update(Sender).values(failed_calls=1))
    db.commit()
    assert record(calls) == [False, False]
