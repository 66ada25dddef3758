from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.automations.models import Automation
from portal.conditions.rules import explained
from portal.core import clock
from portal.core.codes import Labelled
from portal.core.database import CreatedAt, Json, Owned
from portal.core.i18n import lazy
from portal.messages.models import Send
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
    """Why a contact did or did not enter an automation. A campaign's are also its audience, in the order of turns."""

    __tablename__ = "decisions"
    __table_args__ = (
        Index(None, "prescription_id", postgresql_where="prescription_id IS NOT NULL"),
        Index(
            "decisions_of_audiences",
            "automation_id",
            "reason",
            "id",
            postgresql_where="event_id IS NULL AND prescription_id IS NULL",
        ),
    )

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


class Hold(Owned):
    """A queue that the dispatcher found held, and passes over. Deleting the row only makes it look again."""

    __tablename__ = "holds"
    __table_args__ = (UniqueConstraint("sender_id", "step_id"), Index(None, "organization_id"))

    sender_id: Mapped[int] = mapped_column(ForeignKey("senders.id"))
    step_id: Mapped[int]
    """0 for answers and tests."""
    reason: Mapped[Reason]
    until: Mapped[datetime]


class ChangeKind(Labelled):
    MOVE = "move", lazy("Moving contacts and messages to another sender")
    AUTOMATION = "automation", lazy("Applying a change of an automation to its messages")
    CONNECTION = "connection", lazy("Applying a change of the RB connection")
    SHOP = "shop", lazy("Applying a change of a shop to its messages")
    LIMIT = "limit", lazy("Applying the daily limit to waiting messages")
    UNDO = "undo", lazy("Releasing the messages that waited for an import to be undone")
    REMINDERS = "reminders", lazy("Scheduling the reminders of stored prescriptions")
    RESEND = "resend", lazy("Queuing failed messages again")
    TAGS = "tags", lazy("Changing the tags of many contacts")


class BulkChange(Owned):
    """A decision that is still being applied to many rows. It is deleted when done."""

    __tablename__ = "bulk_changes"
    __table_args__ = (Index(None, "organization_id", "id"),)

    kind: Mapped[ChangeKind]
    passes: Mapped[Json]
    """Under `left`: the code and the fields of each `bulk_changes.Pass` yet to end."""
    after_id: Mapped[int] = mapped_column(default=0)
    """The last row that the first of them has dealt with."""
    done: Mapped[int] = mapped_column(default=0)
    total: Mapped[int | None]
    held_sender_id: Mapped[int | None]
    held_step_ids: Mapped[list[int]]
    holds_events: Mapped[bool]
    """What waits meanwhile, because it would be judged on rows that are half changed."""
    advanced_at: Mapped[datetime] = mapped_column(default=clock.now)

    def holds(self, send: Send) -> bool:
        return send.sender_id == self.held_sender_id or send.step_id in self.held_step_ids
