"""Tells an open page whether anything on it has changed, for a few reads of indexes."""

import hashlib

from sqlalchemy.orm import Session

from portal.conversations import lines, listing
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import owned
from portal.whatsapp_inbound.models import Thread
from portal.whatsapp_inbound.threads import threads_of

WATCHED_THREADS = 50


def version_of_lists(session: Session, actor: Actor) -> str:
    """It also changes each minute, which moves the waiting times, and brings any rarer change to the page."""
    organization_id = actor.organization_id
    latest = owned(Thread, organization_id).order_by(Thread.last_at.desc(), Thread.id.desc()).limit(WATCHED_THREADS)
    return _digest(
        clock.now().replace(second=0, microsecond=0),
        listing.waiting_ids(session, organization_id),
        listing.assigned_ids(session, organization_id, actor.affiliation_id),
        session.execute(
            latest.with_only_columns(Thread.id, Thread.last_at, Thread.assignee_id, Thread.closed_at)
        ).all(),
    )


def version_of_thread(session: Session, thread: Thread, most_lines: int) -> str:
    threads = [(each.id, each.assignee_id, each.closed_at) for each in threads_of(session, thread)]
    return _digest(threads, lines.states_of(session, thread, most_lines))


def _digest(*seen: object) -> str:
    return hashlib.sha256(repr(seen).encode()).hexdigest()[:16]
