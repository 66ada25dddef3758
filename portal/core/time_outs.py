"""How long anybody may wait on PostgreSQL, or keep it waiting, and how each connection is told.

A direct connection is told once. A pooler such as PgBouncer may give each transaction another of its
connections, so there every transaction is told again, and no statement is prepared.
"""

from typing import Any, Self

import psycopg
from psycopg.errors import LockNotAvailable
from sqlalchemy import Connection, Engine, event, text
from sqlalchemy.orm import Session

LOCK_WAIT_SECONDS = 5
SILENCE_SECONDS = 20
"""How long the holder of an organization's lock, or a worker, may leave a transaction idle."""
NETWORK_SECONDS = 30
PATIENT_SECONDS = 600

CLIENT_OPTIONS = {
    "connect_timeout": 5,
    "keepalives_idle": NETWORK_SECONDS // 2,
    "keepalives_interval": NETWORK_SECONDS // 6,
    "keepalives_count": 3,
    "tcp_user_timeout": NETWORK_SECONDS * 1000,
}
IDLE = "idle_in_transaction_session_timeout"
_is_brisk = False
# PostgreSQL's own time-outs miss a client that froze inside a statement: in a COPY, or while reading its rows.
_CUT_OFF_FROZEN_HOLDER = text("""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND datname = current_database() AND usename = current_user
      AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = :key
      AND wait_event_type = 'Client' AND state_change < now() - make_interval(secs => :seconds)
""")


def install(engine: Engine, *, autocommit: bool) -> None:
    """Has every transaction of the engine run under the time-outs."""

    @event.listens_for(engine, "connect", insert=True)
    def set_up(driver: psycopg.Connection[Any], record: Any) -> None:
        prepare_threshold, driver.prepare_threshold = driver.prepare_threshold, None
        # A pooler invents the process id that it announces.
        record.info["is_pooled"] = driver.execute("SELECT pg_backend_pid()").fetchone() != (driver.info.backend_pid,)
        if not record.info["is_pooled"]:
            driver.execute(_setting_all("SESSION"))
            driver.prepare_threshold = prepare_threshold
        elif autocommit:
            driver.cursor_factory = _CursorWithTransaction
        driver.commit()

    def begin(connection: Connection) -> None:
        if is_pooled(connection):
            connection.exec_driver_sql(_setting_all("LOCAL"))

    if not autocommit:
        event.listen(engine, "begin", begin)


def _setting_all(scope: str) -> str:
    values = {
        "timezone": "UTC",
        "jit": "off",
        "lock_timeout": f"{LOCK_WAIT_SECONDS}s",
        IDLE: f"{SILENCE_SECONDS if _is_brisk else PATIENT_SECONDS}s",
        "tcp_keepalives_idle": CLIENT_OPTIONS["keepalives_idle"],
        "tcp_keepalives_interval": CLIENT_OPTIONS["keepalives_interval"],
        "tcp_keepalives_count": CLIENT_OPTIONS["keepalives_count"],
        "tcp_user_timeout": CLIENT_OPTIONS["tcp_user_timeout"],
    }
    return ";".join(f"SET {scope} {name} = '{value}'" for name, value in values.items())


class _CursorWithTransaction(psycopg.Cursor[Any]):
    """Gives a self-committing statement a transaction to carry the settings."""

    def execute(self, *arguments: Any, **options: Any) -> Self:
        with self.connection.transaction():
            super().execute(_setting_all("LOCAL"))
            return super().execute(*arguments, **options)


def is_pooled(connection: Connection) -> bool:
    return bool(connection.info["is_pooled"])


def keep_transactions_brisk() -> None:
    """Holds every transaction of this process to SILENCE_SECONDS. Call it before the first connection."""
    global _is_brisk
    _is_brisk = True


def be_patient(database: Session | Connection) -> None:
    """Lets this transaction wait long for locks, and pause long between statements.

    Taking an organization's lock afterwards ends the second of these, since others then wait for it.
    """
    database.execute(text(f"SET LOCAL lock_timeout = '{PATIENT_SECONDS}s'; SET LOCAL {IDLE} = '{PATIENT_SECONDS}s'"))


def be_brisk(session: Session) -> None:
    """Holds this transaction to SILENCE_SECONDS, as taking an organization's lock does. For one that locks rows."""
    session.connection().exec_driver_sql(f"SET LOCAL {IDLE} = '{SILENCE_SECONDS}s'")


def is_lock_time_out(error: BaseException) -> bool:
    return isinstance(getattr(error, "orig", error), LockNotAvailable)


def is_cut_off(error: BaseException) -> bool:
    """Whether the connection was lost, as when PostgreSQL ends a transaction that was silent for too long."""
    return bool(getattr(error, "connection_invalidated", False))


def cut_off_frozen_holder(database: Connection, lock_key: int) -> None:
    database.execute(_CUT_OFF_FROZEN_HOLDER, {"key": lock_key, "seconds": SILENCE_SECONDS})
