"""What goes wrong with the processes. Each fault is seen to strike in the middle of a round, and is then mended."""

import contextlib
import signal
import time
from collections.abc import Iterator
from random import Random

import redis

from drill.database import PATIENCE_SECONDS, StuckError, expect
from drill.site import kill, start
from drill.traffic import Round, Traffic
from portal.local.supervisor import Child
from portal.local.waiting import wait_for

CAUGHT_AFTER_SECONDS = 0.5
# A change with nothing to do, for which a worker takes the lock even when the round's work has run out.
_MAKE_WORK = """
    INSERT INTO bulk_changes (organization_id, kind, passes, after_id, done, held_step_ids, holds_events, advanced_at)
    SELECT id, 'limit', '{"left": []}', 0, 0, '{}', false, now() FROM organizations
    WHERE id = %s AND NOT EXISTS (SELECT FROM bulk_changes WHERE organization_id = organizations.id)
"""
_HOLDER = """
    SELECT application_name, virtualtransaction, pid FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND objid::bigint = %s
"""
_HAS_STARTED = """
    SELECT true FROM senders
    WHERE EXISTS (SELECT FROM sends WHERE sender_id = senders.id AND started_at > to_timestamp(%s))
"""
_CUT_ALL = """
    SELECT count(pg_terminate_backend(pid)), count(xact_start) FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
      AND EXISTS (SELECT FROM pg_stat_activity WHERE backend_xid IS NOT NULL)
"""


class Faults:
    def __init__(self, traffic: Traffic, random: Random) -> None:
        self._traffic, self._site, self._database, self._random = traffic, traffic.site, traffic.database, random

    def only_the_providers_misbehave(self, under_way: Round) -> None:
        under_way.finish()

    def kill_all_workers_but_one(self, under_way: Round) -> None:
        victims = self._random.sample(self._site.workers, len(self._site.workers) - 1)
        with under_way.in_a_call():
            kill(*victims)
        under_way.post()
        start(*victims)

    def stop_every_worker(self, under_way: Round) -> None:
        with under_way.in_a_call():
            for worker in self._site.workers:
                worker.process.terminate()
        for worker in self._site.workers:
            worker.stop()
        under_way.finish()
        self._traffic.note_drain()
        start(*self._site.workers)

    def kill_a_web_process(self, under_way: Round) -> None:
        victim = self._random.choice(self._site.webs)
        with under_way.in_a_call():
            kill(victim)
        under_way.post_until_seen(None)
        start(victim)

    def empty_redis(self, under_way: Round) -> None:
        with redis.Redis.from_url(self._site.servers.redis_url) as client:
            with under_way.in_a_call():
                expect(client.dbsize, "Redis to hold something")
                client.flushall()
            under_way.post()
            for _ in range(20):
                client.flushall()
                time.sleep(0.03)

    def stop_redis(self, under_way: Round) -> None:
        with under_way.in_a_call():
            kill(self._site.redis)
        killed_at = time.time()
        under_way.post()
        self._database.until(lambda: self._database.value(_HAS_STARTED, killed_at), "a send to start without Redis")
        start(self._site.redis)

    def cut_every_connection(self, under_way: Round) -> None:
        """Has PostgreSQL end them all, at a moment when one is in a transaction that has written or locked rows."""
        with under_way.in_a_call():
            under_way.post()
            organization_id, deadline = self._database.value("SELECT min(id) FROM organizations"), _deadline()
            while not self._database.rows(_CUT_ALL)[0][1]:
                self._database.rows(_MAKE_WORK, organization_id)
                if time.monotonic() > deadline:
                    raise StuckError("No connection was caught in a transaction.")

    def edit_every_organization(self, under_way: Round) -> None:
        """Not a fault: rewords every step, removes one, and gives each shop another number."""
        with under_way.in_a_call():
            for administrator in self._traffic.administrators.values():
                administrator.edit()

    @contextlib.contextmanager
    def frozen_worker(self, under_way: Round, chain: str) -> Iterator[None]:
        """Stops one with SIGSTOP while it holds the organization's lock. It thaws only once it has been cut off."""
        under_way.finish(0.4)
        under_way.post(0.7)
        frozen, backend = self._catch_a_holder(self._database.id_of(chain))
        try:
            under_way.post()
            yield
            is_there = "SELECT true FROM pg_stat_activity WHERE pid = %s"
            expect(lambda: not self._database.value(is_there, backend), "the frozen worker to be cut off")
        finally:
            frozen.process.send_signal(signal.SIGCONT)

    def _catch_a_holder(self, organization_id: int) -> tuple[Child, int]:
        """Freezes each worker that takes the lock, until one is too late to let go of it."""
        workers, deadline = {each.part.name: each for each in self._site.workers}, _deadline()
        while time.monotonic() < deadline:
            holder = self._database.rows(_HOLDER, organization_id)
            if not holder or (worker := workers.get(holder[0][0])) is None:
                self._database.rows(_MAKE_WORK, organization_id)
                continue
            worker.process.send_signal(signal.SIGSTOP)
            if self._keeps_the_lock(organization_id, holder):
                return worker, holder[0][2]
            worker.process.send_signal(signal.SIGCONT)
        raise StuckError("No worker was caught holding the lock.")

    def _keeps_the_lock(self, organization_id: int, holder: list[tuple[str, str, int]]) -> bool:
        """Whether it still does once PostgreSQL has done all that it had asked, which may include the commit."""

        def has_let_go() -> bool:
            return self._database.rows(_HOLDER, organization_id) != holder

        waits = "SELECT wait_event_type = 'Client' FROM pg_stat_activity WHERE pid = %s"
        while not wait_for(has_let_go, CAUGHT_AFTER_SECONDS):
            if self._database.value(waits, holder[0][2]):
                return not has_let_go()
        return False


def _deadline() -> float:
    return time.monotonic() + PATIENCE_SECONDS
