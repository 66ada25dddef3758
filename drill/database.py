"""The drill's own connection: it watches the portal's work, and shortens waits that would take minutes or hours."""

import time
from collections.abc import Callable
from typing import Any, LiteralString

import psycopg

from portal.local.supervisor import say
from portal.local.waiting import wait_for

PATIENCE_SECONDS = 600
STALL_SECONDS = 180
HASTEN_SECONDS = 0.4
_BACK_OFFS = (
    ("senders", "probe_at", "true"),
    ("holds", "until", "reason = 'sender_down' AND sender_id IN (SELECT id FROM senders WHERE probe_at IS NOT NULL)"),
    ("sends", "next_try_at", "state = 'scheduled' AND reason = 'retrying'"),
    ("imports", "due_at", "true"),
    ("campaigns", "look_at", "true"),
)
"""Only pauses between tries. A wait that something must end, such as a lease or any other hold, is left to run."""
_UNFINISHED = """
    WITH ours AS (SELECT id FROM organizations WHERE slug LIKE %s)
    SELECT count(*) FROM (
        SELECT organization_id FROM events WHERE state IN ('pending', 'processing')
        UNION ALL SELECT organization_id FROM sends WHERE state = 'sending'
        UNION ALL SELECT organization_id FROM sends WHERE state = 'scheduled' AND due_at < now() + interval '1 minute'
        UNION ALL SELECT organization_id FROM imports WHERE due_at IS NOT NULL
        UNION ALL SELECT organization_id FROM bulk_changes
        UNION ALL SELECT d.organization_id FROM campaigns JOIN decisions d USING (automation_id)
            WHERE event_id IS NULL AND prescription_id IS NULL AND reason = 'awaiting_turn'
        UNION ALL SELECT organization_id FROM early_receipts JOIN send_attempts USING (sender_id, provider_message_id)
    ) AS work WHERE organization_id IN (SELECT id FROM ours)
"""


class StuckError(Exception):
    """Something that the drill depends on was not seen to happen."""


class Database:
    def __init__(self, url: str) -> None:
        self.url = url
        self._connection: psycopg.Connection | None = None
        self._hastened_at = 0.0

    def rows(self, query: LiteralString, *values: object) -> list[Any]:
        self._connection = self._connection or psycopg.connect(self.url, autocommit=True, options="-c jit=off")
        cursor = self._connection.execute(query, values or None)
        return cursor.fetchall() if cursor.description else []

    def value(self, query: LiteralString, *values: object) -> Any:
        """Of the first row's first column, or None."""
        return next((row[0] for row in self.rows(query, *values)), None)

    def close(self) -> None:
        """The next query connects again."""
        if self._connection:
            self._connection.close()
        self._connection = None

    def id_of(self, chain: str) -> int:
        return int(self.value("SELECT id FROM organizations WHERE slug = %s", chain))

    def hasten(self) -> None:
        for table, column, condition in _BACK_OFFS:
            waiting = f"SELECT id FROM {table} WHERE {column} > now() AND {condition} FOR NO KEY UPDATE SKIP LOCKED"
            self.rows(f"UPDATE {table} SET {column} = now() WHERE id IN ({waiting})")
        self._hastened_at = time.monotonic()

    def until(self, condition: Callable[[], object], what: str) -> None:
        def has_come() -> bool:
            if time.monotonic() - self._hastened_at > HASTEN_SECONDS:
                self.hasten()
            return bool(condition())

        expect(has_come, what)

    def settle(self, busy: Callable[[], int], chain: str = "%") -> None:
        """Waits for as long as the work moves. Whatever is left when it stalls is the judge's to find."""
        last, moved_at = None, time.monotonic()
        # A call may leave work in the database, and the reverse, so neither look would do alone.
        while left := busy() + self.value(_UNFINISHED, chain) + busy():
            if left != last:
                last, moved_at = left, time.monotonic()
            elif time.monotonic() - moved_at > STALL_SECONDS:
                say(f"The work stalled with {left} things unfinished.")
                return
            self.hasten()
            time.sleep(HASTEN_SECONDS + left / 10_000)  # A longer queue costs more to count.


def expect(condition: Callable[[], object], what: str) -> None:
    if not wait_for(lambda: bool(condition()), PATIENCE_SECONDS):
        raise StuckError(f"Waited {PATIENCE_SECONDS} s in vain for {what}.")
