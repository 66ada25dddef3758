"""When the last backup was made, for the system administrator, the metrics and preflight."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from portal.core.database import use_case
from portal.operations.models import BackupRecord

OLD_AFTER = timedelta(hours=48)


@dataclass(frozen=True)
class BackupStanding:
    last: BackupRecord | None
    failed_at: datetime | None
    """When a daily backup last failed, if none has been made since."""
    now: datetime

    @property
    def age(self) -> timedelta | None:
        return max(self.now - self.last.began_at, timedelta()) if self.last else None

    @property
    def is_old(self) -> bool:
        return self.age is not None and self.age > OLD_AFTER


def standing(session: Session, now: datetime) -> BackupStanding:
    last = session.scalar(
        select(BackupRecord).where(~BackupRecord.has_failed).order_by(BackupRecord.id.desc()).limit(1)
    )
    failures = select(func.max(BackupRecord.began_at)).where(BackupRecord.id > (last.id if last else 0))
    return BackupStanding(last, session.scalar(failures), now)


@use_case
def note(session: Session, record: BackupRecord) -> None:
    session.add(record)
