"""A provider outage that outlasts every retry. The drill cannot wait for hours, so it brings each wait forward."""

import time
from collections.abc import Callable
from datetime import timedelta

import psycopg

from drill.provider import Conduct, Provider

LASTS = timedelta(hours=3)
LEAP = timedelta(minutes=15)
SECONDS_PER_LEAP = 1
_BRING_FORWARD = (
    "UPDATE senders SET probe_at = probe_at - %(leap)s",
    "UPDATE holds SET until = until - %(leap)s",
    "UPDATE sends SET next_try_at = next_try_at - %(leap)s WHERE state = 'scheduled' AND reason = 'retrying'",
)


def stage(
    database: psycopg.Connection, provider: Provider, post: Callable[[], object], settle: Callable[[], None]
) -> int:
    """Posts a round of events into the outage, ends it, and returns how many notices administrators got."""
    provider.always = Conduct.OUT_OF_SERVICE
    post()
    for _ in range(LASTS // LEAP):
        time.sleep(SECONDS_PER_LEAP)
        _leap(database)
    provider.always = Conduct.ACCEPT
    time.sleep(SECONDS_PER_LEAP)  # For a probe that had already met the outage.
    _leap(database)
    settle()
    provider.always = None
    return len(database.execute("SELECT FROM notifications WHERE type = 'sender_down'").fetchall())


def _leap(database: psycopg.Connection) -> None:
    for statement in _BRING_FORWARD:
        database.execute(statement, {"leap": LEAP})
