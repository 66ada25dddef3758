"""Sends reserved mail, with no transaction open during SMTP, and records what came of it."""

import logging
import uuid
from datetime import datetime, timedelta

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from portal.core import clock
from portal.core.database import use_case
from portal.core.deadlines import MAIL_LEASE_SECONDS
from portal.core.settings import settings
from portal.emails.models import DeliveryAttempt
from portal.emails.rules import AUTOMATIC_RETRY_AFTER, Content, Status
from portal.emails.service import follow_up
from portal.providers import smtp
from portal.providers.smtp import Mail, SmtpError, Trouble

log = logging.getLogger(__name__)


def as_mail(recipient: str, content: Content, key: uuid.UUID, written_at: datetime) -> Mail:
    token = uuid.uuid5(key, "Message-ID").hex  # Stable across attempts, without showing the key.
    return Mail(settings().mail_from, recipient, content.subject, content.text, content.html, token, written_at)


def own_name() -> str:
    return smtp.greeting_name(settings().public_url, settings().mail_from)


def hand_over(mail: Mail) -> SmtpError | None:
    url = settings().smtp_url
    try:
        smtp.send(url.get_secret_value() if url else None, mail, own_name())
    except SmtpError as error:
        return error
    except Exception:
        log.exception("The SMTP adapter failed")
        return SmtpError(Trouble.OUTCOME_UNKNOWN)
    return None


def due_attempts(now: datetime) -> Select[DeliveryAttempt]:
    return select(DeliveryAttempt).where(DeliveryAttempt.status == Status.QUEUED, DeliveryAttempt.due_at <= now)


def send_next(session: Session) -> bool:
    """Returns whether there was anything to do."""
    if (attempt := _start(session)) is not None and attempt.status is Status.QUEUED:
        mail = as_mail(
            attempt.recipient_email, attempt.message.content, attempt.delivery_key, attempt.message.created_at
        )
        session.commit()
        _finish(session, attempt, mail.message_id, hand_over(mail))
    return attempt is not None


@use_case
def _start(session: Session) -> DeliveryAttempt | None:
    now = clock.now()
    attempt = session.scalar(
        due_attempts(now)
        .order_by(DeliveryAttempt.due_at, DeliveryAttempt.id)
        .limit(1)
        .with_for_update(skip_locked=True)
    )
    if attempt and attempt.started_at:  # Its worker died, perhaps after the server had accepted it.
        _fail(session, attempt, SmtpError(Trouble.OUTCOME_UNKNOWN))
    elif attempt:
        attempt.started_at, attempt.due_at = now, now + timedelta(seconds=MAIL_LEASE_SECONDS)
    return attempt


@use_case
def _finish(session: Session, attempt: DeliveryAttempt, message_id: str, error: SmtpError | None) -> None:
    session.refresh(attempt, with_for_update=True)
    if attempt.status is not Status.QUEUED:
        return  # The lease ran out, and a finished attempt never changes.
    attempt.provider_message_id = message_id
    if error:
        _fail(session, attempt, error)
    else:
        attempt.status, attempt.sent_at = Status.SENT, clock.now()


def _fail(session: Session, attempt: DeliveryAttempt, error: SmtpError) -> None:
    attempt.status, attempt.failed_at = Status.FAILED, clock.now()
    attempt.failure_reason, attempt.failure_code = error.trouble, error.reply_code
    if error.trouble.is_temporary and attempt.attempt_number == 1:
        follow_up(session, attempt, clock.now() + AUTOMATIC_RETRY_AFTER)
