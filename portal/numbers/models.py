from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from portal.core.database import Base
from portal.numbers.rules import Quality
from portal.providers.concerns import Topic
from portal.providers.whatsapp import Fault


class NumberReport(Base):
    """The provider's latest answer about a sender's number. What it left out is None."""

    __tablename__ = "number_reports"

    sender_id: Mapped[int] = mapped_column(ForeignKey("senders.id"), primary_key=True)
    number_id: Mapped[str | None]
    """The provider's id of the number that was asked about, since a sender can be given another."""
    phone: Mapped[str | None]
    display_name: Mapped[str | None]
    quality: Mapped[Quality | None]
    tier: Mapped[str | None]
    stated_at: Mapped[datetime | None]
    """None until a first answer."""
    asked_at: Mapped[datetime]
    fault: Mapped[Fault | None]
    """Why the question of `asked_at` got no answer."""


class RestrictionEnd(Base):
    """The end that the provider stated for a warning. A warning with none expires too, but only by growing old."""

    __tablename__ = "restriction_ends"

    sender_id: Mapped[int] = mapped_column(ForeignKey("senders.id"), primary_key=True)
    topic: Mapped[Topic] = mapped_column(primary_key=True)
    ends_at: Mapped[datetime | None]


class ReachBound(Base):
    """No fewer than the people that an account reached in 24 hours. Deleting the row only has them counted again."""

    __tablename__ = "reach_bounds"

    organization_id: Mapped[int] = mapped_column(ForeignKey("organizations.id"), primary_key=True)
    account: Mapped[str] = mapped_column(primary_key=True)
    people: Mapped[int]
    """The exact count of `counted_at`, plus the sends started since."""
    counted_at: Mapped[datetime]
