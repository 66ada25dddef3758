"""One backup a day in a folder, of which the newest few are kept."""

import contextlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, timedelta
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.core import clock
from portal.core.database import new_session, use_case
from portal.core.errors import SetupError
from portal.operations import age, backup_log, backups
from portal.operations.models import BackupRecord

DAY_STARTS = timedelta(hours=3)
"""After São Paulo's midnight."""
SPARE_BYTES = 512 << 20
"""The folder may share its disk with the database, which stops when that is full."""
PREFIX = "jornadas-daily-"
ABANDONED_AFTER = timedelta(hours=12)


def day_of(instant: datetime) -> date:
    return clock.day_of(instant - DAY_STARTS)


def take(folder: Path, kept: int, find_pg_dump: Callable[[], Path], encryption: age.Encryption | None) -> Path | None:
    """Writes today's backup, unless it is there, and then deletes all but the newest `kept`. Returns the new file."""
    now, folder = clock.now(), folder.resolve()
    with new_session() as session:
        if any(day_of(each.began_at) == day_of(now) and path.exists() for each, path in _own(session, folder)):
            return None
    file = folder / f"{PREFIX}{now:%Y%m%dT%H%M%SZ}.zip{'.age' if encryption else ''}"
    with noting_failure():
        backups.require_working_keys()
        _prepare(folder, now)
        backups.write(file, find_pg_dump(), encryption, spare_bytes=SPARE_BYTES)
    with new_session() as session:
        backup_log.note(session, BackupRecord(began_at=now, is_encrypted=bool(encryption), daily_file=str(file)))
        _delete_oldest(session, folder, kept)
    return file


@contextlib.contextmanager
def noting_failure() -> Iterator[None]:
    """Records a failed backup if the block raises, or is stopped, as by cron's time-out."""
    began_at = clock.now()
    try:
        yield
    except BaseException:
        with new_session() as session:
            backup_log.note(session, BackupRecord(began_at=began_at, has_failed=True))
        raise


def _own(session: Session, folder: Path) -> Sequence[tuple[BackupRecord, Path]]:
    """The daily files that this database recorded writing there, newest first. A name proves nothing."""
    records = select(BackupRecord).where(BackupRecord.daily_file.is_not(None)).order_by(BackupRecord.id.desc())
    found = ((each, Path(each.daily_file or "")) for each in session.scalars(records))
    return [(each, path) for each, path in found if path.parent == folder]


def _prepare(folder: Path, now: datetime) -> None:
    """Makes the folder, and removes the drafts of daily backups that were killed."""
    try:
        folder.mkdir(mode=0o700, exist_ok=True)  # Not its parents, which may be a disk that is not mounted.
        for draft in folder.glob(f"{backups.DRAFT_PREFIX}{PREFIX}*"):
            if draft.stat().st_mtime < (now - ABANDONED_AFTER).timestamp():
                shutil.rmtree(draft)
    except OSError as error:
        raise SetupError(f"Cannot use {folder} for backups: {error.strerror}.") from None


@use_case
def _delete_oldest(session: Session, folder: Path, kept: int) -> None:
    for record, path in [(each, path) for each, path in _own(session, folder) if path.exists()][kept:]:
        try:
            path.unlink()
        except OSError as error:
            raise SetupError(f"The backup was written, but {path} cannot be deleted: {error.strerror}.") from None
        record.daily_file = None
