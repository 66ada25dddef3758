"""Reserving mail inside the caller's transaction. Nothing is sent here: a rolled-back change sends nothing."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.queue import Job, wake_after_commit
from portal.emails.models import DeliveryAttempt, EmailMessage
from portal.emails.rules import MAX_ATTEMPTS, Content, Purpose, Scope, Status

_KEYS = uuid.UUID("5d0b5b1e-6f0a-4a57-9a43-0c6a1f0f7e21")


class KeyReusedError(Exception):
    """A delivery key came again with other data, which is a bug in the caller."""


@dataclass(frozen=True)
class Delivery:
    key: uuid.UUID
    purpose: Purpose
    recipient: str
    content: Content
    scope: Scope
    requested_by: int | None = None
    notification_id: uuid.UUID | None = None


def key_for(occasion: str, recipient: str) -> uuid.UUID:
    return uuid.uuid5(_KEYS, f"{occasion}\n{recipient.lower()}")


def _take_turn(session: Session, key: uuid.UUID) -> EmailMessage | None:
    session.execute(select(func.pg_advisory_xact_lock(2, func.hashtext(str(key)))))
    stored = select(EmailMessage).where(EmailMessage.idempotency_key == key)
    return session.scalar(stored.execution_options(populate_existing=True))


@use_case
def request_delivery(session: Session, delivery: Delivery) -> DeliveryAttempt:
    """Reserves the message and its first attempt. The same key with the same data returns that first attempt."""
    if message := _take_turn(session, delivery.key):
        first = message.attempts[0]
        stored = (message.purpose, message.content, message.notification_id, first.recipient_email, first.scope_context)
        if stored != (
            delivery.purpose,
            delivery.content,
            delivery.notification_id,
            delivery.recipient,
            delivery.scope.as_json(),
        ):
            raise KeyReusedError
        return first
    message = EmailMessage(
        purpose=delivery.purpose,
        idempotency_key=delivery.key,
        notification_id=delivery.notification_id,
        **vars(delivery.content),
    )
    attempt = DeliveryAttempt(
        message=message,
        delivery_key=delivery.key,
        attempt_number=1,
        purpose=delivery.purpose,
        recipient_email=delivery.recipient,
        scope_context=delivery.scope.as_json(),
        requested_by_affiliation_id=delivery.requested_by,
        due_at=clock.now(),
    )
    session.add(attempt)
    session.flush()
    wake_after_commit(session, Job.SEND_MAIL)
    return attempt


@use_case
def request_deliveries(
    session: Session,
    occasion: str,
    purpose: Purpose,
    recipients: Iterable[str],
    content: Content,
    scope: Scope,
    requested_by: int | None,
) -> list[DeliveryAttempt]:
    """Queues one message for each distinct address. The same `occasion` never sends twice."""
    return [
        request_delivery(session, Delivery(key_for(occasion, address), purpose, address, content, scope, requested_by))
        for address in dict.fromkeys(recipient.lower() for recipient in recipients)
    ]


def follow_up(session: Session, failed: DeliveryAttempt, due_at: datetime) -> DeliveryAttempt:
    kept = ("email_message_id", "delivery_key", "purpose", "recipient_email", "scope_context")
    attempt = DeliveryAttempt(
        **{name: getattr(failed, name) for name in kept}, attempt_number=failed.attempt_number + 1, due_at=due_at
    )
    session.flush()  # The failure first: the database allows a new attempt only after one.
    session.add(attempt)
    wake_after_commit(session, Job.SEND_MAIL)
    return attempt


@use_case
def retry(session: Session, key: uuid.UUID) -> DeliveryAttempt:
    """The operator's explicit next attempt. No page offers it."""
    if (message := _take_turn(session, key)) is None:
        raise RefusedError(_("No delivery has this key."))
    session.expire_all()
    latest = message.attempts[-1]
    if latest.status is not Status.FAILED:
        raise RefusedError(_("Its latest attempt has not failed."))
    if latest.attempt_number >= MAX_ATTEMPTS:
        raise RefusedError(_("It has used its three attempts."))
    audit.record(session, Actor(None), "email.retried", message.id)
    return follow_up(session, latest, clock.now())
