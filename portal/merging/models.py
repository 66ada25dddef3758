from sqlalchemy import CheckConstraint, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from portal.core.database import Owned


class DistinctPair(Owned):
    """Two contacts that staff said are different people. No foreign keys, since undoing an import may delete either."""

    __tablename__ = "distinct_pairs"
    __table_args__ = (UniqueConstraint("newer_id", "older_id"), CheckConstraint("newer_id > older_id", "in_order"))

    newer_id: Mapped[int]
    older_id: Mapped[int] = mapped_column(index=True)
