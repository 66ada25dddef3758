"""What goes wrong. Each fault strikes on entry and is mended on exit."""

import contextlib
import itertools
import signal
import time
from collections.abc import Iterator
from functools import partial
from random import Random

import psycopg
import redis

from drill.provider import Provider
from drill.site import Site, await_ready, kill
from portal.local.supervisor import Child, say
from portal.local.waiting import wait_for

AIM_SECONDS = 5
CAUGHT_AFTER_SECONDS = 1.5
FROZEN_SECONDS = 120
# A change with nothing to do, for which a worker takes the lock even when the round's work has run out.
_MAKE_WORK = """
    INSERT INTO bulk_changes (organization_id, kind, passes, after_id, done, held_step_ids, holds_events, advanced_at)
    SELECT id, 'limit', '{"left": []}', 0, 0, '{}', false, now() FROM organizations
    WHERE NOT EXISTS (SELECT FROM bulk_changes)
"""


class StuckError(Exception):
    pass


def _holder(database: psycopg.Connection) -> object:
    """The transaction that holds the organization's lock, or None."""
    held = "SELECT virtualtransaction FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1"
    return database.execute(held).fetchone()


def _has_ended(database: psycopg.Connection, turn: object) -> bool:
    return _holder(database) != turn


class Faults:
    def __init__(self, site: Site, provider: Provider, random: Random) -> None:
        self._site, self._provider, self._random = site, provider, random
        self.drains: list[float] = []
        """Moments at which no worker ran, and the provider had read every call."""
        self.all = (
            self.kill_two_workers,
            self.freeze_a_worker,
            self.kill_a_web_process,
            self.kill_postgresql,
            self.empty_redis,
            self.stop_redis,
            self.stop_every_worker,
        )

    def kill_two_workers(self) -> contextlib.AbstractContextManager[None]:
        return self._dead(*self._random.sample(self._site.workers, 2))

    @contextlib.contextmanager
    def freeze_a_worker(self) -> Iterator[None]:
        """Stops one with SIGSTOP while it holds the organization's lock. It thaws only once it has lost that."""
        with psycopg.connect(self._site.servers.database_url, autocommit=True) as database:
            frozen, turn = self._catch_a_holder(database)
            try:
                yield
                began = time.monotonic()
                if not wait_for(partial(_has_ended, database, turn), FROZEN_SECONDS):
                    raise StuckError(f"A frozen worker still held the lock after {FROZEN_SECONDS} s.")
                say(f"     the frozen worker lost the lock within {time.monotonic() - began:.0f} s more")
            finally:
                frozen.process.send_signal(signal.SIGCONT)

    def _catch_a_holder(self, database: psycopg.Connection) -> tuple[Child, object]:
        """Freezes a worker whenever the lock is taken, until one of them turns out to be what holds it."""
        deadline, suspects = time.monotonic() + FROZEN_SECONDS, itertools.cycle(self._site.workers)
        while time.monotonic() < deadline:
            if (turn := _holder(database)) is None:
                database.execute(_MAKE_WORK)
                continue
            worker = next(suspects)
            worker.process.send_signal(signal.SIGSTOP)
            if not wait_for(partial(_has_ended, database, turn), CAUGHT_AFTER_SECONDS):
                return worker, turn
            worker.process.send_signal(signal.SIGCONT)
        raise StuckError("No worker was caught holding the lock.")

    def kill_a_web_process(self) -> contextlib.AbstractContextManager[None]:
        return self._dead(self._random.choice(self._site.webs))

    def kill_postgresql(self) -> contextlib.AbstractContextManager[None]:
        return self._dead(self._site.postgres)

    def stop_redis(self) -> contextlib.AbstractContextManager[None]:
        return self._dead(self._site.redis)

    @contextlib.contextmanager
    def empty_redis(self) -> Iterator[None]:
        with redis.Redis.from_url(self._site.servers.redis_url) as client:
            for _ in range(20):
                client.flushall()
                time.sleep(0.05)
        yield

    @contextlib.contextmanager
    def stop_every_worker(self) -> Iterator[None]:
        for worker in self._site.workers:
            worker.stop()
        yield
        self._provider.catch_up()
        self.drains.append(time.time())
        for worker in self._site.workers:
            worker.start()

    def await_a_call(self) -> None:
        """A fault does most harm while a call is open."""
        wait_for(self._provider.is_in_a_call, AIM_SECONDS)

    @contextlib.contextmanager
    def _dead(self, *children: Child) -> Iterator[None]:
        for child in children:
            kill(child)
        yield
        for child in children:
            child.start()
        await_ready(*children)
