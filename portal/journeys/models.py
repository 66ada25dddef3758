from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.automations.models import Automation
from portal.conditions.rules import explained
from portal.core.database import CreatedAt, Json, Owned
from portal.orders.models import Prescription
from portal.reasons import Reason


class Diagnostic(Owned):
    """A prescription that an automation needs came without its expiry date."""

    __tablename__ = "diagnostics"
    __table_args__ = (Index(None, "organization_id", "id", postgresql_where="resolved_at IS NULL"),)

    prescription_id: Mapped[int] = mapped_column(ForeignKey("prescriptions.id"), unique=True)
    event_id: Mapped[int] = mapped_column(ForeignKey("events.id"))
    created_at: Mapped[CreatedAt]
    resolved_at: Mapped[datetime | None]

    prescription: Mapped[Prescription] = relationship()


class Decision(Owned):
    """Why a contact did or did not enter an automation."""

    __tablename__ = "decisions"

    contact_id: Mapped[int] = mapped_column(ForeignKey("contacts.id"), index=True)
    event_id: Mapped[int | None] = mapped_column(ForeignKey("events.id"), index=True)
    automation_id: Mapped[int | None] = mapped_column(ForeignKey("automations.id"))
    prescription_id: Mapped[int | None] = mapped_column(ForeignKey("prescriptions.id"))
    reason: Mapped[Reason]
    condition: Mapped[Json | None]
    """The condition that did not hold, with the value that it had then."""
    created_at: Mapped[CreatedAt]

    automation: Mapped[Automation | None] = relationship()
    prescription: Mapped[Prescription | None] = relationship()

    @property
    def explanation(self) -> str:
        return explained(self.reason.sentence, self.condition)
