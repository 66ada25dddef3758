"""Sets an organization's retention, and applies it in short batches that resume after a crash."""

from datetime import datetime

from sqlalchemy import text
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.connections.neighbours import Pauses
from portal.core import bulk, clock, query_plans
from portal.core.actor import Actor
from portal.core.database import among, lock_organization, use_case
from portal.core.queue import Job, wake_after_commit
from portal.retention import contents, rules
from portal.retention.models import Retention
from portal.retention.queries import retention_of

BATCH = 250
BATCH_BYTES = 2**23
"""Of bodies or files, since deleting one takes time in proportion to its size."""


@use_case
def set_months(session: Session, actor: Actor, months: int | None) -> None:
    """A pass begins at once. None turns retention off, and no batch starts after that."""
    organization_id = actor.organization_id
    lock_organization(session, organization_id)
    retention = retention_of(session, organization_id) or Retention(organization_id=organization_id, emptied={})
    if retention.months == months:
        return
    retention.months, retention.due_at, retention.reached = months, clock.now() if months else None, {}
    session.add(retention)
    if months:
        audit.record(session, actor, "organization.retention_set", organization_id, count=months)
        wake_after_commit(session, Job.APPLY_RETENTION)
    else:
        audit.record(session, actor, "organization.retention_ended", organization_id)


def advance(session: Session, organization_id: int) -> None:
    """Does one batch of the organization's pass, or ends the pass."""
    pauses = Pauses()
    _advance(session, organization_id)
    pauses.after_batch(organization_id)


@use_case
def _advance(session: Session, organization_id: int) -> None:
    query_plans.prefer_indexes(session)
    session.execute(text("SET LOCAL enable_sort = off"))  # Or each batch might read all that is old, to sort it.
    lock_organization(session, organization_id)
    retention, now = retention_of(session, organization_id), clock.now()
    if not (retention and retention.months and retention.due_at and retention.due_at <= now):
        return  # Turned off or finished while this waited.
    cutoff = rules.cutoff(retention.months, now)
    if not any(_empty_batch(session, retention, kind, cutoff) for kind in contents.ALL):
        retention.due_at, retention.finished_at, retention.reached = rules.next_pass(now), now, {}


def _empty_batch(session: Session, retention: Retention, kind: contents.Contents, cutoff: datetime) -> bool:
    """Empties the oldest records of that kind. Returns whether there were any."""
    old = kind.older_than(retention.organization_id, cutoff).add_columns(kind.time.label("at"), kind.size.label("size"))
    if reached := retention.reached.get(kind.table):  # Until a vacuum, the index still lists what was emptied.
        old = old.where(kind.time >= datetime.fromisoformat(reached))
    if not (rows := session.execute(old.order_by(kind.time).limit(BATCH).with_for_update(of=kind.model)).all()):
        return False
    rows = bulk.first_within(rows, BATCH_BYTES)
    kind.empty(session, among(kind.model.id, (row.id for row in rows)), clock.now())
    latest = rows[-1].at
    retention.reached = retention.reached | {kind.table: latest.isoformat()}
    retention.emptied = retention.emptied | {kind.table: retention.emptied.get(kind.table, 0) + len(rows)}
    if kind is contents.EVENTS:
        retention.events_emptied_until = max(latest, retention.events_emptied_until or latest)
    return True
