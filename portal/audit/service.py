from sqlalchemy.orm import Session

from portal.audit.models import AuditEntry
from portal.audit.rules import SENTENCES
from portal.core.actor import Actor
from portal.core.database import Record, use_case


def record(session: Session, actor: Actor, action: str, target_id: int | None, **details: int | str | None) -> None:
    """Joins the caller's transaction. `action` reads `kind.verb`, and `target_id` is a record of that kind."""
    assert action in SENTENCES, action
    session.add(
        AuditEntry(
            organization_id=actor.scope,
            affiliation_id=actor.affiliation_id,
            action=action,
            target_id=target_id,
            details=details,
        )
    )


def save(session: Session, actor: Actor, kind: str, subject: Record) -> None:
    """Stores a new or edited record and notes which it was. Saving what did not change leaves no entry."""
    is_new = subject not in session
    changed = is_new or session.is_modified(subject)
    session.add(subject)
    session.flush()
    if changed:
        record(session, actor, f"{kind}.created" if is_new else f"{kind}.changed", subject.id)


@use_case
def record_read(session: Session, actor: Actor, action: str, target_id: int | None) -> None:
    """Records a read in a transaction of its own, before anything is shown."""
    record(session, actor, action, target_id)
