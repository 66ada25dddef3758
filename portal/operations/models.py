from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from portal.core.database import Record


class BackupRecord(Record):
    """A backup that was written, or a daily one that failed."""

    __tablename__ = "backups"

    began_at: Mapped[datetime]
    has_failed: Mapped[bool] = mapped_column(default=False)
    is_encrypted: Mapped[bool] = mapped_column(default=False)
    daily_file: Mapped[str | None]
    """Where a daily one is, until it is deleted. No other file ever is."""
