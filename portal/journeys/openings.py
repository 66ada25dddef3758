"""Whom staff may write to first."""

from datetime import datetime, timedelta

from sqlalchemy.orm import Session

from portal.contacts.ledger import consents_of, refusal_of_phone
from portal.contacts.models import Contact
from portal.contacts.rules import Purpose
from portal.core.phones import is_filler
from portal.journeys.rules import StopFacts
from portal.reasons import Reason
from portal.senders.models import Sender
from portal.senders.queries import last_heard_at

STILL_ANSWERING = timedelta(days=30)
"""For this long after a customer's message, writing to them is an answer, which needs no consent on record."""


def has_written_lately(session: Session, sender: Sender, phone: str, now: datetime) -> bool:
    return (heard_at := last_heard_at(session, sender, phone)) is not None and heard_at > now - STILL_ANSWERING


def reason_against_opening(
    session: Session, sender: Sender, phone: str, contact: Contact | None, purpose: Purpose, now: datetime
) -> Reason | None:
    """The check that a journey's message passes, but for a late answer to somebody who has refused nothing."""
    if is_filler(phone):
        return Reason.FILLER_PHONE
    reason: Reason | None = Reason.NO_CONSENT
    if contact:
        consent = consents_of(session, sender.organization_id, [contact])[contact.id]
        reason = StopFacts(consent, purpose=purpose, erased=contact.erased_at is not None).reason_to_stop
    if reason is not Reason.NO_CONSENT:
        return reason
    if refusal := refusal_of_phone(session, sender.organization_id, phone):
        return StopFacts(refusal).reason_to_stop
    return None if purpose is Purpose.SERVICE and has_written_lately(session, sender, phone, now) else reason
