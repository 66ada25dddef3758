import hashlib
import uuid
from datetime import datetime

from sqlalchemy import ColumnElement, ForeignKey, Index, UniqueConstraint, func, text
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.automations.hours import SendingHours
from portal.automations.models import Automation, Step
from portal.automations.queries import is_campaign
from portal.automations.wording import Wording
from portal.conditions.rules import explained
from portal.contacts.models import Contact
from portal.contacts.rules import Purpose
from portal.core.database import CreatedAt, Json, Owned, Record
from portal.core.i18n import lazy
from portal.messages.states import SendKind, SendState
from portal.orders.models import Order, Prescription, own_shop
from portal.providers.llm import Unusable
from portal.providers.whatsapp import Fault
from portal.reasons import FAULT_SENTENCES, SHOP_GAPS, Reason
from portal.senders import buttons
from portal.senders.models import Sender

UNLESS_REPEATABLE = "NULLIF(kind::text <> 'journey'::text, true)"
"""NULL for a resend, so that a unique index lets it repeat its step."""
HAPPENED_AT = "COALESCE(started_at, closed_at, due_at)"
QUEUE = "COALESCE(step_id, 0::bigint)"
"""A sender has a queue for each step, and one for its answers and tests."""
MAY_BE_EMPTIED = (
    "(text IS NOT NULL OR ai_text IS NOT NULL) AND state NOT IN ('scheduled', 'sending')"
    " AND (state <> 'unknown' OR reason = 'resent')"
)
EMPTIED = lazy("Emptied by retention")


class Run(Owned):
    """One contact's entry into an automation."""

    __tablename__ = "runs"
    __table_args__ = (
        UniqueConstraint("automation_id", "identity"),
        Index(None, "order_id", postgresql_where="order_id IS NOT NULL"),
        Index(None, "prescription_id", postgresql_where="prescription_id IS NOT NULL"),
        Index(None, "event_id", postgresql_where="event_id IS NOT NULL"),
        Index(None, "renew_at", postgresql_where="renew_at IS NOT NULL"),
        Index(None, "automation_id", "drawn_at", postgresql_where="drawn_at IS NOT NULL"),
    )

    automation_id: Mapped[int] = mapped_column(ForeignKey("automations.id"))
    identity: Mapped[str]
    """What may enter only once: an order, a release, a prescription with its expiry, a contact's year."""
    contact_id: Mapped[int] = mapped_column(ForeignKey("contacts.id"), index=True)
    order_id: Mapped[int | None] = mapped_column(ForeignKey("orders.id"))
    prescription_id: Mapped[int | None] = mapped_column(ForeignKey("prescriptions.id"))
    event_id: Mapped[int | None] = mapped_column(ForeignKey("events.id"))
    occurred_at: Mapped[datetime | None]
    """When its event happened, which no revocation may follow. A yearly run has none."""
    anchor_at: Mapped[datetime]
    data: Mapped[Json]
    renew_at: Mapped[datetime | None]
    """When a yearly run's day is over and the next year's is to be scheduled."""
    drawn_at: Mapped[datetime | None]
    """Under a hold-out: when its first message was about to go, and the draw put it in one of the two groups."""
    holdout_percent: Mapped[int | None]
    """As of that draw."""
    is_held_out: Mapped[bool | None]
    created_at: Mapped[CreatedAt]

    automation: Mapped[Automation] = relationship()
    contact: Mapped[Contact] = relationship()
    order: Mapped[Order | None] = relationship()
    prescription: Mapped[Prescription | None] = relationship()
    sends: Mapped[list["Send"]] = relationship(back_populates="run", order_by="Send.id")

    @property
    def company_id(self) -> str | None:
        return own_shop(self.order, self.prescription) or self.automation.shop_of(self.contact)

    @property
    def sender_id(self) -> int | None:
        """The sender that its messages should go through now."""
        return self.automation.sender_for(self.company_id, self.contact.sender_id)

    @property
    def hours(self) -> SendingHours:
        return self.automation.hours_at(self.company_id)


IS_NOT_YEARLY = Run.order_id.is_not(None) | Run.prescription_id.is_not(None)
"""The runs about an order or a prescription."""


def follows_its_contact() -> ColumnElement[bool]:
    """The runs that go on through a contact's new sender. A yearly one passes to that sender's automations instead."""
    return IS_NOT_YEARLY | Run.automation.has(is_campaign())


class Send(Owned):
    """One message: a step of a run, a person's resend of one, a message of a conversation, or a test."""

    __tablename__ = "sends"
    __table_args__ = (
        Index("sends_one_per_step", "run_id", "step_id", text(UNLESS_REPEATABLE), unique=True),
        Index(None, "contact_id"),
        Index(None, "organization_id", "state", "id"),
        Index("sends_due", "sender_id", "next_try_at", postgresql_where="state = 'scheduled'"),
        Index("sends_queued", "sender_id", text(QUEUE), "next_try_at", postgresql_where="state = 'scheduled'"),
        Index("sends_waiting", "organization_id", "id", postgresql_where="state = 'scheduled' AND reason <> 'not_due'"),
        Index(
            "sends_awaiting_shop",
            "organization_id",
            postgresql_where=f"reason IN {tuple(each.value for each in SHOP_GAPS)}",
        ),
        Index(
            "sends_awaiting_room", "organization_id", postgresql_where="reason = 'sender_limit' AND purpose = 'service'"
        ),
        Index(None, "organization_id", "created_at", postgresql_where="run_id IS NULL"),
        Index(None, "organization_id", "phone", postgresql_where="phone IS NOT NULL"),
        Index("sends_by_time", "organization_id", text(HAPPENED_AT), "id"),
        Index("sends_by_shop_and_time", "organization_id", "company_id", text(HAPPENED_AT), "id"),
        Index("sends_by_state_and_time", "organization_id", "state", text(HAPPENED_AT), "id"),
        Index("sends_by_ai", "organization_id", "started_at", postgresql_where="ai_text IS NOT NULL"),
        Index(
            "sends_without_ai",
            "organization_id",
            "ai_unusable",
            "started_at",
            postgresql_where="ai_unusable IS NOT NULL",
        ),
        Index("sends_to_empty", "organization_id", text(HAPPENED_AT), postgresql_where=MAY_BE_EMPTIED),
        Index("sends_leased", "next_try_at", postgresql_where="state = 'sending'"),
        Index("sends_started", "sender_id", "started_at", postgresql_where="started_at IS NOT NULL"),
    )

    kind: Mapped[SendKind]
    in_bulk: Mapped[bool | None]
    """Whether it is a resend of all that failed for one cause."""
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id"))
    step_id: Mapped[int | None] = mapped_column(ForeignKey("steps.id"))
    contact_id: Mapped[int | None] = mapped_column(ForeignKey("contacts.id"))
    sender_id: Mapped[int] = mapped_column(ForeignKey("senders.id"))
    next_sender_id: Mapped[int | None] = mapped_column(ForeignKey("senders.id"))
    """Where a retry goes, if everything moved to another sender during the call."""
    company_id: Mapped[str | None]
    author_id: Mapped[int | None]
    """The affiliation that wrote it in a conversation. No foreign key, which every batch of sends would check."""
    question_id: Mapped[int | None]
    """For thanks: the send that asked for the score."""

    state: Mapped[SendState]
    reason: Mapped[Reason]
    fault: Mapped[Fault | None]
    detail: Mapped[str | None]
    condition: Mapped[Json | None]
    """The condition that ended it, with the value that it had then."""
    twin_sent_at: Mapped[datetime | None]
    """If it was skipped as a repeat: when the identical message went."""
    purpose: Mapped[Purpose | None]
    """As of its start, or of its wait for the sender's limit. An answer has none."""
    due_at: Mapped[datetime]
    next_try_at: Mapped[datetime | None]
    """When a worker should look at it again; while `sending`, the end of the lease."""
    failures: Mapped[int] = mapped_column(default=0)
    attempt_id: Mapped[uuid.UUID | None]
    """The lease's token: only the worker that holds it may record the outcome."""

    phone: Mapped[str | None]
    text: Mapped[str | None]
    template: Mapped[Json | None]
    picture: Mapped[str | None]
    buttons: Mapped[list[Json] | None]
    wording_key: Mapped[str | None]
    """Which of the step's wordings it last took, or had a model write: one of `StepDraft.wording_keys`."""
    ai_text: Mapped[str | None]
    """Stored before the send starts, so that a retry says the same."""
    ai_unusable: Mapped[Unusable | None]
    provider_message_id: Mapped[str | None]
    emptied_at: Mapped[datetime | None]
    """When retention emptied what it said."""
    text_hash: Mapped[bytes | None]
    """Of the text that retention emptied, so that its run does not say it again."""
    created_at: Mapped[CreatedAt]
    started_at: Mapped[datetime | None]
    closed_at: Mapped[datetime | None]
    delivered_at: Mapped[datetime | None]
    read_at: Mapped[datetime | None]
    called_at: Mapped[datetime | None]
    """When it was taken off the call list with no outcome. `calls` has the others."""

    run: Mapped[Run | None] = relationship(back_populates="sends")
    step: Mapped[Step | None] = relationship()
    contact: Mapped[Contact | None] = relationship()
    sender: Mapped[Sender] = relationship(foreign_keys=sender_id)
    question: Mapped["Send | None"] = relationship(
        primaryjoin="foreign(Send.question_id) == remote(Send.id)", viewonly=True
    )
    attempts: Mapped[list["SendAttempt"]] = relationship(order_by="SendAttempt.id", viewonly=True)

    @property
    def explanation(self) -> str:
        sentence = explained(self.reason.sentence, self.condition if self.state is SendState.CANCELLED else None)
        return f"{sentence} {FAULT_SENTENCES[self.fault]}" if self.fault else sentence

    @property
    def shown_text(self) -> str:
        return f"[{EMPTIED}]" if self.emptied_at else self.text or ""

    def said(self, words: str) -> bool:
        return self.text_hash == hashlib.sha256(words.encode()).digest() if self.emptied_at else self.text == words

    @property
    def is_hand_picked(self) -> bool:
        """Whether a person chose this very message, whatever its automation would skip."""
        return self.kind is not SendKind.JOURNEY and not self.in_bulk

    @hybrid_property
    def is_open_question(self) -> bool:
        """Whether its outcome is unknown, and nobody has dealt with that yet."""
        return (self.state == SendState.UNKNOWN) & (self.reason != Reason.RESENT)

    @hybrid_property
    def happened_at(self) -> datetime:
        """When it was last handed over; else when it was stopped; else when it is due."""
        return self.started_at or self.closed_at or self.due_at

    @happened_at.inplace.expression
    @classmethod
    def _happened_at_in_sql(cls) -> ColumnElement[datetime]:
        return func.coalesce(cls.started_at, cls.closed_at, cls.due_at)

    def take(self, wording: Wording) -> None:
        self.text, self.template, self.picture = wording.text, wording.template, wording.picture
        self.buttons = buttons.stored(wording.buttons)

    def schedule(self, due_at: datetime) -> None:
        self.wait(Reason.NOT_DUE, due_at)
        self.due_at, self.started_at, self.closed_at = due_at, None, None

    def wait(self, reason: Reason, until: datetime, fault: Fault | None = None) -> None:
        self.state, self.reason, self.fault, self.next_try_at = SendState.SCHEDULED, reason, fault, until

    def close(self, state: SendState, reason: Reason, now: datetime, fault: Fault | None = None) -> None:
        self.state, self.reason, self.fault, self.next_try_at, self.closed_at = state, reason, fault, None, now


class SendAttempt(Record):
    """One call to the provider. A receipt for any of a send's calls counts, however many came after it."""

    __tablename__ = "send_attempts"
    __table_args__ = (
        Index(None, "sender_id", "provider_message_id", postgresql_where="provider_message_id IS NOT NULL"),
    )

    send_id: Mapped[int] = mapped_column(ForeignKey("sends.id", ondelete="CASCADE"), index=True)
    token: Mapped[uuid.UUID | None] = mapped_column(unique=True)
    """The send's `attempt_id` during this call, which Meta repeats in its receipts."""
    sender_id: Mapped[int] = mapped_column(ForeignKey("senders.id"))
    state: Mapped[SendState]
    fault: Mapped[Fault | None]
    detail: Mapped[str | None]
    provider_message_id: Mapped[str | None]
    started_at: Mapped[datetime]

    @property
    def explanation(self) -> str:
        return str(FAULT_SENTENCES[self.fault]) if self.fault else ""
