import uuid
from datetime import datetime

from sqlalchemy import Identity, Index
from sqlalchemy.orm import Mapped, mapped_column

from portal.core import clock
from portal.core.database import Base, CreatedAt, Json, Owned

AFFILIATION = "Affiliation"


class Notification(Base):
    __tablename__ = "notifications"
    __table_args__ = (Index(None, "notifiable_type", "notifiable_id", "position"),)

    id: Mapped[uuid.UUID] = mapped_column(primary_key=True, default=uuid.uuid4)
    position: Mapped[int] = mapped_column(Identity())
    notifiable_type: Mapped[str]
    notifiable_id: Mapped[int]
    type: Mapped[str]
    data: Mapped[Json]
    """`title`, `text` and `path`, in the language that the recipient used then."""
    limited_to: Mapped[list[str] | None]
    """The recipient's shops then, if they were limited."""
    read_at: Mapped[datetime | None]
    """Read in the portal. It says nothing of the e-mail."""
    created_at: Mapped[CreatedAt]
    updated_at: Mapped[datetime] = mapped_column(default=clock.now, onupdate=clock.now)


class Occasion(Owned):
    """Something that people were told of, so that they are told once. An incident that ends may happen again."""

    __tablename__ = "notice_occasions"
    __table_args__ = (
        Index(None, "organization_id", "key", unique=True, postgresql_where="ended_at IS NULL"),
        Index(None, "key", postgresql_where="ended_at IS NULL"),
    )

    key: Mapped[str]
    reason: Mapped[str | None]
    """Why somebody outside the organization was written to."""
    created_at: Mapped[CreatedAt]
    seen_at: Mapped[datetime | None]
    """When its cause was last found, if it is one that comes and goes."""
    ended_at: Mapped[datetime | None]
