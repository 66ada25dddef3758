"""Gives the contact that stays the consent of both, by appending to the ledger.

It gets a copy of every entry that it would not read otherwise, so past refusals go on stopping what they stopped.
Each refusal in force is then restated as of now, so that no consent which the other contact had can lift it.
"""

from collections.abc import Collection, Iterable
from datetime import datetime

from sqlalchemy import update
from sqlalchemy.orm import Session

from portal.contacts import ledger
from portal.contacts.models import ConsentEntry, ConsentNote, Contact
from portal.contacts.queries import contacts_with_phones
from portal.contacts.rules import REFUSALS, Kind, Source, revocations_in
from portal.core import clock, phones
from portal.core.actor import Actor

_TIMES = ("observed_at", "written_at", "created_at")
_COPIED = ("kind", "source", *_TIMES, "rb_event_id", "affiliation_id", "company_ids", "by_merge")


class Ledgers:
    """Build it before any link moves, since links decide which entries are about whom."""

    def __init__(self, session: Session, actor: Actor, kept: Contact, gone: Contact) -> None:
        self._session, self._actor, self._kept, self._gone = session, actor, kept, gone
        entries = ledger.entries_about(session, kept.organization_id, [kept, gone])
        self._own, self._other = entries[kept.id], entries[gone.id]
        self._loses_phone = kept.phone_key != gone.phone_key

    def join(self, redundant_ids: Collection[int] = ()) -> dict[int, int]:
        """Call it once the links have moved. Returns the ids of the copied grants that stand, by their originals'."""
        both = self._own | self._other
        still_read = ledger.entries_about(self._session, self._kept.organization_id, [self._kept])[self._kept.id]
        copies = self._copy(each for each in both - still_read if each.id not in redundant_ids)
        withdrawn = {each.refers_to_id for each in both if each.kind is Kind.WITHDRAWAL}
        grants = {
            each: copy
            for each, copy in copies.items()
            if each.kind is Kind.GRANT and each.source is not Source.CUSTOMER and each.id not in withdrawn
        }
        self._restate_refusals()
        if self._loses_phone:
            self._withdraw(grants)
        self._session.flush()
        return {} if self._loses_phone else {each.id: copy.id for each, copy in grants.items()}

    def _append(self, **fields: object) -> ConsentEntry:
        entry = ConsentEntry(organization_id=self._kept.organization_id, contact_id=self._kept.id, **fields)
        self._session.add(entry)
        return entry

    def _append_as_actor(self, **fields: object) -> None:
        shops = list(self._actor.company_ids) or None
        self._append(**fields, by_merge=True, affiliation_id=self._actor.affiliation_id, company_ids=shops)

    def _copy(self, entries: Iterable[ConsentEntry]) -> dict[ConsentEntry, ConsentEntry]:
        copies: dict[ConsentEntry, ConsentEntry] = {}
        by_id: dict[int | None, ConsentEntry] = {}
        for each in sorted(entries, key=lambda each: (each.kind is Kind.WITHDRAWAL, each.id)):
            refers_to_id = each.refers_to_id
            if each.kind is Kind.WITHDRAWAL and refers_to_id in by_id:
                self._session.flush()
                refers_to_id = by_id[refers_to_id].id
            fields = {name: getattr(each, name) for name in _COPIED}
            copies[each] = by_id[each.id] = self._append(**fields, refers_to_id=refers_to_id)
        self._session.flush()
        for each, copy in copies.items():
            if each.source is Source.STAFF:  # Its note must be where an erasure looks.
                self._session.execute(update(ConsentNote).filter_by(entry_id=each.id).values(entry_id=copy.id))
        return copies

    def _withdraw(self, grants: dict[ConsentEntry, ConsentEntry]) -> None:
        """Takes back the consents that were given for the phone that goes. What they had lifted stays lifted."""
        liftings = {each for _, lifted_by in revocations_in(self._other, REFUSALS) for each in lifted_by}
        for each, copy in grants.items():
            self._append_as_actor(
                kind=Kind.WITHDRAWAL, source=Source.STAFF, observed_at=clock.now(), refers_to_id=copy.id
            )
            if each in liftings:
                self._append_as_actor(kind=Kind.LIFTING, source=each.source, observed_at=each.observed_at)

    def _restate_refusals(self) -> None:
        """One entry for each kind and source, since those decide what may lift it."""
        both, now = self._own | self._other, clock.now()
        of_other = _in_force(self._other)
        for kind, source in sorted(_in_force(self._own) | of_other):
            # Another clock may be ahead of ours, and the entry must not rank below any that exists.
            rivals = [each for each in both if each.kind not in REFUSALS or (each.kind, each.source) == (kind, source)]
            self._append_as_actor(
                kind=kind,
                source=source,
                observed_at=_latest(now, (each.observed_at for each in rivals)),
                written_at=_latest(now, (each.written_at for each in rivals)) if source is Source.CUSTOMER else None,
                **(self._about_the_phone_that_goes() if (kind, source) in of_other else {}),
            )

    def _about_the_phone_that_goes(self) -> dict[str, object]:
        """Keeps its refusal for a contact that is created with it later. Relatives who have it now are spared."""
        organization_id, phone = self._gone.organization_id, self._gone.phone
        if not self._loses_phone or phones.is_filler(phone):
            return {}
        holders = contacts_with_phones(self._session, organization_id, [phone])
        phone_hash = ledger.phone_hasher(self._session, organization_id)(phone)
        return {"phone_hash": phone_hash, "spared_ids": [each.id for each in holders]}


def _in_force(entries: Collection[ConsentEntry]) -> set[tuple[Kind, Source]]:
    return {(each.kind, each.source) for each, lifted_by in revocations_in(entries, REFUSALS) if not lifted_by}


def _latest(now: datetime, instants: Iterable[datetime | None]) -> datetime:
    return max([now, *filter(None, instants)])
