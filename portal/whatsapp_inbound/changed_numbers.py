"""Makes a customer's refusals follow them to a new number. Their contact keeps its phone: relatives may share it."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy.orm import Session

from portal.contacts import ledger
from portal.contacts.models import ConsentEntry
from portal.contacts.queries import contacts_with_phones
from portal.contacts.rules import REFUSALS, Kind, Source, revocations_in
from portal.core import phones
from portal.core.database import owned
from portal.journeys import stops
from portal.providers.events import Content
from portal.whatsapp_inbound.models import Reply


class _Stranger(NamedTuple):
    id: int
    phone: str


class _Refusal(NamedTuple):
    kind: Kind
    observed_at: datetime
    written_at: datetime | None


def follow(session: Session, reply: Reply) -> None:
    """Carries refusals along the changes that this reply's phone has announced since it was written."""
    changes = owned(Reply, reply.organization_id).where(
        Reply.phone_key == reply.phone_key,
        Reply.content == Content.NUMBER_CHANGED,
        Reply.text != "",
        Reply.written_at >= reply.written_at,
    )
    for change in session.scalars(changes).all():
        carry_refusals(session, reply.organization_id, change.phone_key or "", phones.match_key(change.text))


def carry_refusals(session: Session, organization_id: int, old_key: str, new_key: str) -> None:
    """Repeats for the new phone, under their own dates, the customer's refusals that stand for the old one."""
    if phones.is_filler(old_key) or phones.is_filler(new_key):
        return
    ledgers = _ledgers(session, organization_id, old_key)
    standing = {
        _Refusal(each.kind, each.observed_at, each.written_at)
        for entries in ledgers
        for each, lifted_by in revocations_in(entries, REFUSALS)
        if each.source is Source.CUSTOMER and each.observed_at and not lifted_by
    }
    carried = {(each.kind, each.observed_at, each.written_at) for each in _of_phone(session, organization_id, new_key)}
    for refusal in standing - carried:
        stops.hear_customer(
            session, organization_id, new_key, refusal.kind, refusal.observed_at, written_at=refusal.written_at
        )


def _ledgers(session: Session, organization_id: int, phone_key: str) -> list[set[ConsentEntry]]:
    if holders := contacts_with_phones(session, organization_id, [phone_key]):
        return list(ledger.entries_about(session, organization_id, holders).values())
    return [_of_phone(session, organization_id, phone_key)]


def _of_phone(session: Session, organization_id: int, phone_key: str) -> set[ConsentEntry]:
    """The entries that a new contact with this phone would inherit."""
    return ledger.entries_about(session, organization_id, [_Stranger(0, phone_key)])[0]
