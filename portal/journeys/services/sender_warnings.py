"""What a provider says of a sender: stored as a warning, and a pause if no message can go."""

from sqlalchemy.orm import Session

from portal.core.database import use_case
from portal.journeys.services import sender_health
from portal.providers.events import WarningEvent
from portal.providers.whatsapp import Fault
from portal.senders import warnings, webhooks
from portal.senders.models import Sender


@use_case
def note(session: Session, sender: Sender, event: WarningEvent) -> None:
    if warnings.note(session, sender, event) and event.fault:
        sender_health.note_health(session, sender, event.fault)


def refresh(session: Session, sender: Sender) -> None:
    """Asks the provider for the sender's health. Raises ProviderError."""
    provider, values = sender.provider, sender.provider_settings()
    session.commit()  # No transaction stays open during a network call.
    if event := provider.health(values):
        note(session, sender, event)


def examine(session: Session, sender: Sender) -> Fault | None:
    """Asks the provider all that it can tell: whether the sender can send, why not, and where it reports to."""
    fault = sender_health.check_sender(session, sender)
    if fault in (None, Fault.RESTRICTED):
        refresh(session, sender)
        webhooks.compare(session, sender)
    return fault
