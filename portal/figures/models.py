from datetime import datetime

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped

from portal.core.database import Json, Owned


class StoredFigures(Owned):
    """The latest answer to one question, for one view of the shops. It holds counts, sums and ids."""

    __tablename__ = "stored_figures"
    __table_args__ = (
        UniqueConstraint("organization_id", "digest"),
        Index(None, "due_at", postgresql_where="due_at IS NOT NULL"),
    )

    digest: Mapped[str]
    asked: Mapped[Json]
    """The question's code and fields, and the shops."""
    asked_at: Mapped[datetime]
    answer: Mapped[Json | None]
    counted_at: Mapped[datetime | None]
    due_at: Mapped[datetime | None]
    """When a worker should count it; while one does, the end of its lease."""
