"""A real worker is killed at each stage of a campaign, and another takes over. Nobody is lost, and nobody repeated."""

import contextlib
import signal
import subprocess
import threading
from collections import Counter

import pytest
from sqlalchemy import func, select, text, update

from jobs import tasks
from portal.campaigns.models import Campaign
from portal.campaigns.room import BATCH
from portal.contacts.models import Contact
from portal.core.database import new_session
from portal.journeys.models import Decision
from portal.local.waiting import wait_for
from portal.messages.models import Run, Send
from portal.messages.states import SendState
from tests.campaigns.helpers import audience_of, people, provision
from tests.support.processes import JORNADAS, PATIENCE
from tests.support.providers import HANG_UP
from tests.support.shop import phone

PEOPLE = BATCH + 10


@pytest.fixture
def clock():
    """The real one, which other processes share."""


@pytest.fixture
def shop(new_shop, evolution):
    """Its campaign has been started, and no worker has seen it yet."""
    shop = new_shop(provider="evolution")
    people(shop, PEOPLE)
    provision(shop)
    return shop


@contextlib.contextmanager
def worker_to_be_killed():
    with subprocess.Popen([*JORNADAS, "worker"]) as process:
        try:
            yield
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL


def kill_a_worker_at(row):
    """Locks the row, and kills a worker that waits for it. Returns the tables that the worker had begun to write."""
    written = text(
        "SELECT relation::regclass::text FROM pg_locks "
        "WHERE mode = 'RowExclusiveLock' AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    )
    tables = set()
    with new_session() as holder:
        holder.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        holder.get_one(type(row), row.id, with_for_update={"of": type(row)})
        with worker_to_be_killed():
            assert wait_for(lambda: tables.update(holder.scalars(written)) or tables, PATIENCE)
    return tables


def let_another_worker_finish(shop, evolution):
    """Checks what became of everybody. Returns the phones whose call was under way, and those that got the message."""
    under_way = {send.phone for send in shop.all(Send, Send.state == SendState.SENDING)}
    # Their lease runs out now. One short enough to wait for could also run out on a slow call of the next worker's.
    shop.db.execute(update(Send).where(Send.state == SendState.SENDING).values(next_try_at=func.now()))
    shop.db.commit()
    with worker_to_be_killed():
        assert wait_for(lambda: shop.db.scalar(select(Campaign.finished_at)), PATIENCE)

    everybody = {phone(who) for who in range(1, PEOPLE + 1)}
    got_it = {f"+{body['number']}" for body in evolution.accepted.values()}
    assert max(Counter(evolution.texts).values()) == 1  # Each text is one person's name, and refused calls count too.
    assert everybody - under_way <= got_it <= everybody
    assert sorted((send.phone, send.state, send.reason) for send in shop.all(Send)) == [
        (each, "unknown", "worker_lost") if each in under_way else (each, "sent", "accepted")
        for each in sorted(everybody)
    ]
    assert len(shop.all(Decision)) == len(shop.all(Run)) == PEOPLE
    assert set(audience_of(shop).values()) == {"enrolled"}
    return under_way, got_it


def test_a_kill_while_the_audience_is_being_written(shop, evolution):
    assert "decisions" in kill_a_worker_at(shop.all(Contact)[PEOPLE // 2])  # A decision refers to its contact.
    assert (shop.one(Campaign).fixed_at, shop.all(Decision)) == (None, [])
    under_way, _ = let_another_worker_finish(shop, evolution)
    assert not under_way


def test_a_kill_while_people_are_entering(shop, evolution):
    tasks.fix_audiences()
    assert {"runs", "sends", "decisions"} <= kill_a_worker_at(shop.all(Decision)[-1])
    assert Counter(audience_of(shop).values()) == {"enrolled": BATCH, "awaiting_turn": PEOPLE - BATCH}
    assert len(shop.all(Run)) == len(shop.all(Send)) == BATCH
    let_another_worker_finish(shop, evolution)


def test_a_kill_while_calls_are_under_way(shop, evolution):
    is_killed, held = threading.Event(), {}

    def hold(request, fate):
        held[fate] = f"+{request.body['number']}"
        is_killed.wait(PATIENCE)
        return HANG_UP

    def deliver_and_hold(request):
        evolution.answer(request)
        return hold(request, "delivered")

    evolution.script.extend([*[None] * 5, deliver_and_hold, lambda request: hold(request, "lost")])
    with worker_to_be_killed():
        assert wait_for(lambda: len(held) == 2, PATIENCE)
    is_killed.set()
    under_way, got_it = let_another_worker_finish(shop, evolution)
    assert set(held.values()) <= under_way
    assert held["delivered"] in got_it and held["lost"] not in got_it
