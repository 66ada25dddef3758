from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from portal.core.database import CreatedAt, Json, Record


class AuditEntry(Record):
    """Holds ids and codes only, so erasing a person never needs to touch it. A trigger refuses changes."""

    __tablename__ = "audit_entries"
    __table_args__ = (Index(None, "organization_id", "id"),)

    organization_id: Mapped[int | None] = mapped_column(ForeignKey("organizations.id"))
    affiliation_id: Mapped[int | None] = mapped_column(ForeignKey("affiliations.id"))
    action: Mapped[str]
    target_id: Mapped[int | None]
    details: Mapped[Json]
    created_at: Mapped[CreatedAt]

    @property
    def target_kind(self) -> str:
        return self.action.partition(".")[0]
