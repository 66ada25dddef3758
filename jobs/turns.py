"""Gives an organization its turn at a job without making the others wait for its lock.

A job that finds the lock taken leaves the waiting to a thread, and goes on to the next organization.
"""

import logging
import threading
from collections.abc import Callable

from sqlalchemy import BigInteger, Select, func, select, type_coerce
from sqlalchemy.orm import Session

from portal.core.database import built_once, new_session
from portal.core.queue import Job, wake

log = logging.getLogger(__name__)
Work = Callable[[Session, int], None]
MOST_WAITING = 4
"""Each holds a connection to the database. A turn past these is left to the next tick."""
_waiting: set[tuple[Job, int]] = set()
_changed = threading.Condition()


def take(session: Session, job: Job, organization_id: int, work: Work) -> bool:
    """Does the work now, with the lock, and returns True; or else has it done once the lock is free."""
    turn = job, organization_id
    if turn in _waiting:
        return False
    if session.scalar(*_try_lock(organization_id)):
        work(session, organization_id)
        return True
    session.commit()  # A rollback would discard the connection's prepared statements.
    with _changed:
        if len(_waiting) < MOST_WAITING and turn not in _waiting:
            _waiting.add(turn)
            threading.Thread(target=_wait_and_work, args=[turn, work], name=f"{job}-waiting", daemon=True).start()
    return False


@built_once
def _try_lock(organization_id: int) -> Select[bool]:
    return select(func.pg_try_advisory_xact_lock(type_coerce(organization_id, BigInteger)))


def _wait_and_work(turn: tuple[Job, int], work: Work) -> None:
    try:
        with new_session() as session:
            work(session, turn[1])
    except Exception:
        log.exception("Background work of organization %d failed and will be tried again", turn[1])
    finally:
        with _changed:
            _waiting.remove(turn)
            _changed.notify_all()
        wake(turn[0])


def wait_until_idle() -> None:
    with _changed:
        _changed.wait_for(lambda: not _waiting)
