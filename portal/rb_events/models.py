import uuid
from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint, func
from sqlalchemy.orm import Mapped, column_property, mapped_column, relationship

from portal.connections.rules import EventType
from portal.contacts.models import Contact
from portal.core import phones
from portal.core.database import CreatedAt, Owned, Record
from portal.rb_events import contract
from portal.rb_events.rules import EventState, Problem, Refusal

MAY_BE_EMPTIED = "state IN ('processed', 'closed') AND octet_length(body) > 0"
AWAITS_SEARCH_KEYS = "contact_id IS NULL AND next_try_at IS NULL AND search_keys IS NULL AND octet_length(body) > 0"
"""Neither holds for a queued event, so the webhook writes to neither index."""


class Event(Owned):
    """A request that was acknowledged. Only the `admit_event` database function inserts one."""

    __tablename__ = "events"
    __table_args__ = (
        UniqueConstraint("rb_event_id", "organization_id"),
        Index(None, "organization_id", "id"),
        Index(None, "organization_id", "company_id", "id"),
        Index(None, "organization_id", "type", "id"),
        Index(None, "organization_id", "received_at"),
        Index(None, "organization_id", "state", "id", postgresql_where="state <> 'processed'"),
        Index(None, "organization_id", "next_try_at", postgresql_where="next_try_at IS NOT NULL"),
        Index(None, "organization_id", "order_number"),
        Index(None, "organization_id", "customer_id"),
        Index(None, "contact_id", postgresql_where="contact_id IS NOT NULL"),
        Index("events_to_empty", "organization_id", "received_at", postgresql_where=MAY_BE_EMPTIED),
        Index("events_to_index", "organization_id", postgresql_where=AWAITS_SEARCH_KEYS),
        Index(
            None,
            "search_keys",
            postgresql_using="gin",
            postgresql_with={"fastupdate": "off"},
            postgresql_where="search_keys IS NOT NULL",
        ),
    )

    access_version: Mapped[int]
    rb_event_id: Mapped[uuid.UUID]
    type: Mapped[EventType]
    body: Mapped[bytes] = mapped_column(deferred=True)
    """Empty after an erasure or retention. The hash stays, to tell a repeat from a conflict."""
    emptied_at: Mapped[datetime | None] = mapped_column()
    """When retention emptied the body, unless its customer has been erased since."""
    has_body: Mapped[bool] = column_property(func.octet_length(body) > 0, deferred=True)
    is_erased: Mapped[bool] = column_property((func.octet_length(body) == 0) & emptied_at.is_(None), deferred=True)
    search_keys: Mapped[list[int] | None] = mapped_column(deferred=True)
    """Of one that left the queue with no contact: see `privacy.search_keys`."""
    body_hash: Mapped[bytes]
    occurred_at: Mapped[datetime]
    received_at: Mapped[datetime]
    company_id: Mapped[str]
    customer_id: Mapped[str | None]
    order_number: Mapped[str | None]

    state: Mapped[EventState]
    problem: Mapped[Problem | None]
    failures: Mapped[int]
    next_try_at: Mapped[datetime | None]
    """Set only while queued: when a worker should take it, or when the lease of the one that did ends."""
    lease_token: Mapped[uuid.UUID | None]
    contact_id: Mapped[int | None] = mapped_column(ForeignKey("contacts.id"))
    stopped_sends: Mapped[int | None]
    """How many pending messages a cancellation or revocation stopped. Absent if it took effect in a pause."""

    contact: Mapped[Contact | None] = relationship()
    attempts: Mapped[list["Attempt"]] = relationship(order_by="Attempt.id")

    def read(self) -> contract.Envelope:
        return contract.read(self.body, self.received_at)

    def filler_phone(self) -> str | None:
        """The phone that a message event gave, if it is nobody's."""
        content = self.read() if self.body else None
        phone = content.customer.phone if isinstance(content, contract.MessageEvent) else None
        return phone if phone and phones.is_filler(phone) else None

    def erase(self) -> None:
        self.body, self.contact_id, self.emptied_at, self.search_keys = b"", None, None, None
        if self.state not in (EventState.PROCESSED, EventState.CLOSED):
            self.leave_queue(EventState.CLOSED, Problem.ERASED)

    def leave_queue(self, state: EventState, problem: Problem | None = None) -> None:
        self.state, self.problem, self.next_try_at, self.lease_token = state, problem, None, None


class Attempt(Record):
    __tablename__ = "event_attempts"

    event_id: Mapped[int] = mapped_column(ForeignKey("events.id"), index=True)
    problem: Mapped[Problem | None]
    created_at: Mapped[CreatedAt]


class RefusedRequest(Owned):
    """One of the latest refusals, for whoever integrates RB. It holds nothing that the request said."""

    __tablename__ = "refused_requests"
    __table_args__ = (Index(None, "organization_id", "id"),)

    refusal: Mapped[Refusal]
    fields: Mapped[list[str]]
    created_at: Mapped[CreatedAt]
