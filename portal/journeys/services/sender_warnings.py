"""What a provider says of a sender: a warning, a pause if no message can go, and a notice of a restriction."""

from sqlalchemy.orm import Session

from portal.core.database import lock_organization, use_case
from portal.journeys.services import limits, sender_health
from portal.numbers import notices
from portal.numbers import service as numbers
from portal.numbers.rules import is_new_restriction
from portal.providers.events import WarningEvent
from portal.providers.whatsapp import Fault, ProviderError
from portal.senders import warnings, webhooks
from portal.senders.models import Sender


@use_case
def note(session: Session, sender: Sender, event: WarningEvent) -> None:
    lock_organization(session, sender.organization_id)
    before, was_stopped_by_it = warnings.concern_on(sender, event.topic), sender.fault is event.fault
    if not warnings.note(session, sender, event):
        return
    numbers.note_end(session, sender, event)
    if event.fault:
        sender_health.note_health(session, sender, event.fault)
    if is_new_restriction(before, event.concern):
        notices.tell_of_restriction(session, sender, event, was_stopped_by_it=was_stopped_by_it)


def refresh(session: Session, sender: Sender) -> None:
    """Asks the provider for the sender's health, then for its quality and tier. Raises ProviderError for the first."""
    provider, values = sender.provider, sender.provider_settings()
    session.commit()  # No transaction stays open during a network call.
    try:
        event = provider.health(values)
    except ProviderError:
        limits.refresh_number(session, sender)
        raise
    if event:
        note(session, sender, event)
    limits.refresh_number(session, sender)


def examine(session: Session, sender: Sender) -> Fault | None:
    """Asks the provider all that it can tell: whether the sender can send, why not, and where it reports to."""
    fault = sender_health.check_sender(session, sender)
    if fault in (None, Fault.RESTRICTED):
        refresh(session, sender)
        webhooks.compare(session, sender)
    return fault
