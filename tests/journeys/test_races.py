"""Real concurrent transactions. `race` starts the second just before the first commits."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, text, update

from portal.contacts.models import Contact
from portal.core.database import lock_organization, new_session
from portal.journeys import outcomes
from portal.local.waiting import wait_for
from portal.messages.models import Send
from portal.providers.whatsapp import Fault, Outcome, Result
from portal.rb_events import processing
from portal.senders.models import Sender
from tests.journeys.helpers import CANCELLATION, REVOCATION, decisions, events, process, race, start_sends
from tests.support.processes import PATIENCE, somebody_waits_for_a_lock

STOPS = [(REVOCATION, "consent_revoked"), (CANCELLATION, "order_cancelled")]


@pytest.fixture
def ready(shop):
    """One send is due."""
    shop.accept()
    process(shop)
    return shop


@pytest.mark.parametrize(("stop", "reason"), STOPS)
def test_a_stop_that_commits_first_keeps_the_send_from_starting(ready, stop, reason):
    reply, calls, waited = race(lambda: ready.post(ready.event(stop)), lambda: start_sends(ready))
    assert (reply.status_code, calls, waited) == (202, [], True)
    assert ready.outcomes() == [("cancelled", reason)]


@pytest.mark.parametrize("stop", [REVOCATION, CANCELLATION])
def test_a_stop_is_not_acknowledged_while_a_send_is_starting(ready, stop):
    calls, reply, waited = race(lambda: start_sends(ready), lambda: ready.post(ready.event(stop)))
    assert (len(calls), reply.status_code, waited) == (1, 202, True)
    assert ready.outcomes() == [("sending", "calling")]


@pytest.mark.parametrize("stop_first", [True, False])
@pytest.mark.parametrize("stop", [REVOCATION, CANCELLATION])
def test_a_stop_racing_enrolment_leaves_nothing_pending(shop, stop, stop_first):
    shop.accept()
    [lease] = processing.claim(shop.db, shop.id)
    rivals = [lambda: shop.accept(stop), lambda: processing.process(shop.db, lease)]
    *_, waited = race(*(rivals if stop_first else reversed(rivals)))
    assert (waited, shop.pending(), events(shop)) == (True, [], [("processed", None)] * 2)


def test_two_dispatchers_start_a_send_once(ready):
    first, second, _ = race(lambda: start_sends(ready), lambda: start_sends(ready))
    assert (len(first), second) == (1, [])


def test_two_dispatchers_respect_one_gap(ready):
    ready.provision(senders=[ready.sender("principal", gap_seconds=30)])
    ready.accept(order="101")
    process(ready)
    first, second, _ = race(lambda: start_sends(ready), lambda: start_sends(ready))
    assert (len(first), second) == (1, [])


@pytest.mark.parametrize(
    ("gap", "outcome"),
    [(30, Outcome(Result.ACCEPTED, "A1")), (0, Outcome(Result.NOT_SENT, fault=Fault.BAD_CREDENTIALS))],
)
def test_an_outcome_that_changes_its_sender_holds_no_row_while_it_waits(ready, db, gap, outcome):
    """A batch of receipts changes the sender, and may want this very send next."""
    ready.provision(senders=[ready.sender("principal", gap_seconds=gap)])
    [call] = start_sends(ready)
    lock_organization(db, ready.id)
    db.execute(update(Sender).values(name="changed"))
    with new_session() as other, ThreadPoolExecutor() as threads:
        recording = threads.submit(outcomes.record, other, call, outcome)
        waited = wait_for(somebody_waits_for_a_lock, PATIENCE)
        free = db.scalars(select(Send.id).with_for_update(skip_locked=True)).all()
        db.commit()
        recording.result()
    assert (waited, free) == (True, [call.send_id])


def test_a_plain_success_is_recorded_without_the_organization_s_lock(ready, db):
    [call] = start_sends(ready)
    lock_organization(db, ready.id)
    with new_session() as other:
        other.execute(text("SET LOCAL lock_timeout = '30s'"))  # A failure, rather than a hang.
        outcomes.record(other, call, Outcome(Result.ACCEPTED))
    assert ready.outcomes() == [("sent", "sandbox")]


def test_two_workers_never_claim_the_same_event(shop):
    shop.accept()
    with new_session() as other:
        first, second, waited = race(
            lambda: processing.claim(shop.db, shop.id), lambda: processing.claim(other, shop.id)
        )
    assert (len(first), second, waited) == (1, [], False)


def test_two_workers_create_one_contact_for_one_customer(shop):
    leases = []
    for order in ("100", "101"):
        shop.accept(order=order)
        leases += processing.claim(shop.db, shop.id)
    with new_session() as other:
        race(lambda: processing.process(shop.db, leases[0]), lambda: processing.process(other, leases[1]))
    assert (len(shop.all(Contact)), decisions(shop)) == (1, ["enrolled"] * 2)


def test_a_stale_lease_is_shut_out_by_the_new_token(shop, clock):
    shop.accept()
    [stale] = processing.claim(shop.db, shop.id)
    clock.shift(300)
    with new_session() as other:
        race(lambda: processing.claim(other, shop.id), lambda: processing.process(shop.db, stale))
        [fresh] = processing.claim(other, shop.id)
        processing.process(shop.db, stale)
        processing.fail(shop.db, stale)
        assert (events(shop), decisions(shop)) == ([("processing", "RB_PROCESSING_INTERRUPTED")], [])
        processing.process(other, fresh)
    assert (events(shop), decisions(shop)) == ([("processed", None)], ["enrolled"])
