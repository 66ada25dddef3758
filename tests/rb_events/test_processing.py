"""The queue of stored events: waits, blocks, leases and fairness."""

import pytest

from jobs import tasks, tick
from portal.contacts.models import Contact
from portal.core.errors import RefusedError
from portal.core.queue import Job
from portal.journeys.models import Decision
from portal.rb_events import control, processing
from portal.rb_events.models import Event
from tests.journeys.helpers import (
    BIRTHDAY,
    DAY,
    DELIVERY,
    PRESCRIPTION,
    SALE,
    activate,
    automation,
    count_statements,
    decisions,
    events,
    process,
    recipes,
    steps,
    work_at,
)
from tests.support.shop import START, Shop, work

PROCESSED, NO_SENDER = ("processed", None), ("blocked", "RB_INSTANCE_UNDEFINED_OR_AMBIGUOUS")


@pytest.fixture
def poisoned(monkeypatch):
    """The orders whose events make processing raise, after it has written its rows."""
    orders, enrol = {"bad"}, processing.enrol_events

    def enrol_then_raise(session, organization_id, version, batch):
        enrol(session, organization_id, version, batch)
        session.flush()
        if any(event.order_id in orders for event in batch):
            raise RuntimeError

    monkeypatch.setattr(processing, "enrol_events", enrol_then_raise)
    return orders


def test_waits_grow_and_the_eighth_failure_blocks_until_a_retry(shop, clock, poisoned):
    shop.send(order="bad")
    waits = []
    while next_try_at := shop.one(Event).next_try_at:
        waits.append((next_try_at - START).total_seconds() - sum(waits))
        clock.shift(waits[-1])
        work()
    assert waits == [5, 15, 45, 135, 405, 1215, 3600]
    assert (events(shop), len(shop.one(Event).attempts)) == ([("blocked", "RB_PROCESSING_FAILED")], 8)

    poisoned.clear()
    assert control.retry_blocked(shop.db, shop.actor, shop.connection) == 1
    assert shop.one(Event).failures == 0
    work()
    assert shop.texts() == ["Pedido A-bad"]


def test_a_bad_event_holds_up_no_other_and_leaves_nothing_behind(shop, poisoned):
    for who, order in enumerate(["100", "bad", "101"]):
        shop.accept(who=who, order=order)
    work()
    assert events(shop) == [PROCESSED, ("pending", "RB_PROCESSING_FAILED"), PROCESSED]
    assert (shop.texts(), len(shop.all(Contact))) == (["Pedido A-100", "Pedido A-101"], 2)


def test_interrupted_processing_is_recovered_after_five_minutes(shop, clock):
    shop.accept()
    processing.claim(shop.db, shop.id)
    work_at(clock, "2026-10-20 12:04:59")
    assert events(shop) == [("processing", None)]
    work_at(clock, "2026-10-20 12:05")
    assert shop.texts() == ["Pedido A-100"]
    assert [attempt.problem for attempt in shop.one(Event).attempts] == ["RB_PROCESSING_INTERRUPTED", None]


@pytest.mark.parametrize(
    ("meanwhile", "state"),
    [
        (lambda shop: shop.enable(False), ("pending", None)),
        (
            lambda shop: shop.provision(connection={"rb_aces_id": "71", "companies": {}}),
            ("closed", "RB_ACCESS_CHANGED"),
        ),
    ],
)
def test_a_pause_or_a_new_access_reaches_a_claimed_event(shop, meanwhile, state):
    shop.accept()
    [lease] = processing.claim(shop.db, shop.id)
    meanwhile(shop)
    processing.process(shop.db, lease)
    assert (events(shop), shop.all(Contact)) == ([state], [])


def test_a_backlog_starves_no_other_organization(new_shop, monkeypatch):
    monkeypatch.setattr(processing, "BATCH", 2)
    busy, quiet = new_shop(automation(SALE)), new_shop(automation(SALE))
    for order in range(6):
        busy.accept(order=str(order))
    quiet.accept()
    tasks.process_events()
    turn = quiet.one(Decision).id
    assert len(busy.all(Decision, Decision.id < turn)) <= 2
    assert events(busy) == [PROCESSED] * 6


def test_a_second_job_helps_only_while_more_than_a_batch_is_waiting(shop, db, monkeypatch):
    monkeypatch.setattr(processing, "BATCH", 2)
    for order in range(4):
        shop.accept(order=str(order))
    assert tick.due_jobs(db, START) == [Job.PROCESS_EVENTS, Job.PROCESS_BACKLOG]
    tasks.process_backlog()
    assert events(shop) == [PROCESSED] * 2 + [("pending", None)] * 2
    assert Job.PROCESS_BACKLOG not in tick.due_jobs(db, START)


def test_huge_events_are_leased_a_few_at_a_time(shop):
    for order in range(4):
        shop.accept(order=str(order), notes="x" * 400_000)
    assert [len(lease.event_ids) for _ in range(3) for lease in processing.claim(shop.db, shop.id)] == [3, 1]


def test_a_batch_takes_a_fixed_number_of_statements(new_shop, clock):
    counts = []
    for size in (2, 12):
        shop = new_shop(automation(DELIVERY, steps=steps(0, DAY)), automation(PRESCRIPTION), automation(BIRTHDAY))
        for born, expiry in [("1990-11-05", "2027-10-01"), ("1990-12-05", "2027-11-01")]:
            clock.shift(1)
            for who in range(size):
                shop.accept(DELIVERY, who, str(who), {"customer.birth_date": born} | recipes(expiry, None))
            counts.append(count_statements(lambda shop=shop: process(shop)))
        assert len(shop.pending()) == 4 * size
    assert counts[:2] == counts[2:]


def test_a_new_contact_with_no_sender_blocks_at_once_and_enters_on_retry(new_shop):
    shop = new_shop(automation(SALE, active=False))
    shop.send()
    assert (events(shop), len(shop.one(Event).attempts), shop.all(Contact)) == ([NO_SENDER], 1, [])
    activate(shop)
    control.retry_event(shop.db, shop.actor, shop.one(Event))
    work()
    assert shop.texts() == ["Oi"]
    with pytest.raises(RefusedError):
        control.retry_event(shop.db, shop.actor, shop.one(Event))


def test_two_senders_block_a_new_contact_while_a_known_one_keeps_its_own(shop):
    shop.send()
    shop.provision(senders=[shop.sender("outro")], automations=[automation(SALE, sender="outro")])
    shop.send(order="101")
    shop.send(who=2, order="102")
    assert events(shop) == [PROCESSED, PROCESSED, NO_SENDER]
    assert decisions(shop) == ["enrolled", "enrolled", "other_sender"]


def test_the_single_sender_rule_counts_only_the_event_s_shop(new_shop):
    shop = new_shop(automation(SALE, "Centro", companies=["1"]))
    shop.provision(senders=[shop.sender("sul")], automations=[automation(SALE, "Sul", sender="sul", companies=["2"])])
    shop.send(who=1)
    shop.send(who=2, EMP_ID="2")
    assert shop.texts() == ["Centro", "Sul"]


def test_a_second_job_helps_from_the_other_end_while_many_organizations_wait(new_shop, monkeypatch):
    monkeypatch.setattr(tasks, "MANY_ORGANIZATIONS", 2)
    first, last = (new_shop(Shop.automation("venda_convertida")) for _ in range(2))
    first.accept()
    tasks.process_backlog()
    assert events(first) == [("pending", None)]
    last.accept()
    tasks.process_backlog()
    assert events(first) == events(last) == [PROCESSED] and last.one(Decision).id < first.one(Decision).id
