from datetime import datetime

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped

from portal.core.database import Json, Owned


class Retention(Owned):
    """An organization's choice, and how far it has been applied. One that never chose has no row."""

    __tablename__ = "retentions"
    __table_args__ = (UniqueConstraint("organization_id"), Index(None, "due_at", postgresql_where="due_at IS NOT NULL"))

    months: Mapped[int | None]
    """Absent once it is turned off."""
    due_at: Mapped[datetime | None]
    """When the next pass begins, or when the one under way came due."""
    reached: Mapped[Json]
    """For each table, the time of the last row that the pass under way has emptied."""
    finished_at: Mapped[datetime | None]
    emptied: Mapped[Json]
    """For each table, how many rows all passes have emptied."""
    events_emptied_until: Mapped[datetime | None]
    """When the latest of the emptied events was received."""
