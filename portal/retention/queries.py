from datetime import datetime

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from portal.core.database import count_rows, owned
from portal.retention import contents
from portal.retention.models import Retention


def retention_of(session: Session, organization_id: int) -> Retention | None:
    return session.scalar(owned(Retention, organization_id))


def months_of(session: Session, organization_id: int) -> int | None:
    return session.scalar(owned(Retention, organization_id).with_only_columns(Retention.months))


def organizations_with_work(now: datetime) -> Select[int]:
    return select(Retention.organization_id).where(Retention.due_at <= now)


def count_older_than(session: Session, organization_id: int, cutoff: datetime) -> list[tuple[str, int]]:
    """How many records of each kind a pass would empty now, by label."""
    return [(each.label, count_rows(session, each.older_than(organization_id, cutoff))) for each in contents.ALL]
