"""Asks providers how their senders are, and stops or restarts the queues to match."""

import logging

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from portal.core import clock
from portal.core.database import lock_organization, use_case
from portal.journeys import scheduling
from portal.messages.models import Send
from portal.providers.whatsapp import Fault
from portal.senders import health
from portal.senders import service as senders
from portal.senders.models import Sender
from portal.senders.rules import RESTRICTION_PAUSE

log = logging.getLogger(__name__)


def check_sender(session: Session, sender: Sender) -> Fault | None:
    """Asks the provider, and stops or restarts the sender's queue to match."""
    transport = senders.transport_of(sender)
    session.commit()  # No transaction stays open during a network call.
    fault = transport.check()
    note_health(session, sender, fault)
    return fault


@use_case
def note_health(session: Session, sender: Sender, fault: Fault | None) -> None:
    lock_organization(session, sender.organization_id)
    if fault is None and sender.fault:
        sender.fault = None
        scheduling.release_waiting(session, sender.organization_id)
    elif fault and fault.stops_sender:
        health.mark_down(sender, fault, clock.now())


def _is_resting(session: Session, sender: Sender) -> bool:
    """Whether a restricted number was tried lately. Its provider may call it healthy and still refuse every send."""
    if sender.fault not in (Fault.RESTRICTED, Fault.ACCOUNT_INCOMPLETE):
        return False
    tried = exists().where(Send.sender_id == sender.id, Send.started_at > clock.now() - RESTRICTION_PAUSE)
    return bool(session.scalar(select(tried)))


def check_senders_down(session: Session) -> None:
    for sender in health.senders_down(session):
        if _is_resting(session, sender):
            continue
        try:
            check_sender(session, sender)
        except Exception:
            session.rollback()
            log.exception("Sender %d could not be checked", sender.id)
