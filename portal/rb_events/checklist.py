"""The cases to homologate with RB, and when each was first seen under the current access."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.connections.models import Connection, SeenCase
from portal.connections.rules import Case, EventType
from portal.core.database import owned
from portal.core.i18n import _, lazy
from portal.rb_events.models import Event

_CASES = {
    Case.DUPLICATE: (
        lazy("Duplicate event"),
        lazy("RB repeats an event, byte for byte, and gets 200."),
    ),
    Case.CONFLICT: (
        lazy("Conflicting event"),
        lazy("RB reuses an event_id with another body, and gets 409."),
    ),
    Case.UNAVAILABLE: (
        lazy("Unavailability"),
        lazy("You pause the journeys; RB sends an event and gets 503."),
    ),
    Case.BIRTHDAY_BY_EVENT: (
        lazy("Birthday by event"),
        lazy("An event with customer.birth_date is processed."),
    ),
    Case.BIRTHDAY_BY_IMPORT: (
        lazy("Birthday by import"),
        lazy("You import a spreadsheet with a birth date."),
    ),
}


@dataclass(frozen=True)
class Item:
    label: str
    how: str
    seen_at: datetime | None


def items_of(session: Session, connection: Connection) -> list[Item]:
    """Each case, and when it was first seen. An accepted event is its own record."""
    organization_id, version = connection.organization_id, connection.access_version
    first = select(Event.received_at).where(Event.organization_id == organization_id, Event.access_version == version)
    events = [
        Item(
            kind.label,
            _("RB sends %(type)s and gets 202.", type=kind.value),
            session.scalar(first.where(Event.type == kind).order_by(Event.id).limit(1)),
        )
        for kind in EventType
    ]
    noted = session.scalars(owned(SeenCase, organization_id).where(SeenCase.access_version == version))
    seen_at = {each.case: each.seen_at for each in noted}
    return events + [Item(label, how, seen_at.get(case)) for case, (label, how) in _CASES.items()]
