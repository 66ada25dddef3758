"""Triggers hold these tables to their rules, against direct SQL too. Nothing purges them."""

import uuid
from datetime import datetime

from sqlalchemy import CheckConstraint, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.core.database import CreatedAt, Json, Record
from portal.emails.rules import MAX_ATTEMPTS, TROUBLE_SENTENCES, Content, Purpose, Status
from portal.providers.smtp import Trouble


class EmailMessage(Record):
    """What one recipient was told. It never changes."""

    __tablename__ = "email_messages"

    notification_id: Mapped[uuid.UUID | None] = mapped_column(ForeignKey("notifications.id"))
    purpose: Mapped[Purpose]
    subject: Mapped[str]
    text: Mapped[str]
    html: Mapped[str]
    template_id: Mapped[str]
    idempotency_key: Mapped[uuid.UUID] = mapped_column(unique=True)
    created_at: Mapped[CreatedAt]

    attempts: Mapped[list["DeliveryAttempt"]] = relationship(
        back_populates="message", order_by="DeliveryAttempt.attempt_number"
    )

    @property
    def content(self) -> Content:
        return Content(self.template_id, self.subject, self.text, self.html)


class DeliveryAttempt(Record):
    """One try at handing a message over. Once sent or failed, it never changes."""

    __tablename__ = "email_delivery_attempts"
    __table_args__ = (
        UniqueConstraint("delivery_key", "attempt_number"),
        UniqueConstraint("email_message_id", "attempt_number"),
        CheckConstraint(f"attempt_number BETWEEN 1 AND {MAX_ATTEMPTS}", name="at_most_three"),
        CheckConstraint(
            "status IN ('queued', 'sent', 'failed') AND (status = 'sent') = (sent_at IS NOT NULL)"
            " AND (status = 'failed') = (failed_at IS NOT NULL AND failure_reason IS NOT NULL)",
            name="status_fits_times",
        ),
        Index(None, "due_at", postgresql_where="status = 'queued'"),
        Index(None, "scope_context", postgresql_using="gin"),
    )

    email_message_id: Mapped[int] = mapped_column(ForeignKey("email_messages.id"))
    delivery_key: Mapped[uuid.UUID]
    attempt_number: Mapped[int]
    purpose: Mapped[Purpose]
    recipient_email: Mapped[str]
    scope_context: Mapped[Json]
    requested_by_affiliation_id: Mapped[int | None] = mapped_column(ForeignKey("affiliations.id"))

    status: Mapped[Status] = mapped_column(default=Status.QUEUED)
    provider: Mapped[str] = mapped_column(default="smtp")
    provider_message_id: Mapped[str | None]
    failure_reason: Mapped[Trouble | None]
    failure_code: Mapped[int | None]
    queued_at: Mapped[CreatedAt]
    due_at: Mapped[datetime]
    """When a worker should take it; once started, the end of that worker's lease."""
    started_at: Mapped[datetime | None]
    sent_at: Mapped[datetime | None]
    failed_at: Mapped[datetime | None]

    message: Mapped[EmailMessage] = relationship(back_populates="attempts")

    @property
    def explanation(self) -> str | None:
        return TROUBLE_SENTENCES[self.failure_reason] if self.failure_reason else None


class PrivateMail(Record):
    """A mail with a secret link, waiting to go. It is no history: it is encrypted, and deleted when taken."""

    __tablename__ = "private_mail"

    token: Mapped[uuid.UUID]
    sealed: Mapped[str]
    due_at: Mapped[datetime] = mapped_column(index=True)
    expires_at: Mapped[datetime]

    @property
    def place(self) -> str:
        return f"private_mail/{self.token}"
