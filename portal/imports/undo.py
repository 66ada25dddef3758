"""Takes back one batch: only what the import did and nobody has touched since. It never lifts a revocation.

What a later import has said too stays. The batch keeps just those contacts, to be undone again after that import.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from sqlalchemy import delete, literal, select, tuple_
from sqlalchemy.orm import Session

from portal.automations.queries import automations_of
from portal.contacts.models import ConsentEntry, Contact, Link, shop_field
from portal.contacts.queries import contacts_by_id
from portal.contacts.rules import Kind, Source
from portal.core import clock
from portal.core.database import among, copy_rows
from portal.imports import cutting
from portal.imports.effects import store_overruled, tell_journeys
from portal.imports.models import Batch, Import, Overwritten
from portal.imports.queries import grants_of, id_array
from portal.imports.rules import typed
from portal.journeys.models import Decision
from portal.journeys.queries import with_records_at
from portal.messages.models import Run, Send
from portal.messages.states import MAY_HAVE_GONE

Restated = Mapping[str, set[int]]
"""For each field, and for consent, the contacts of which a later import has said it."""


def undo_batch(session: Session, upload: Import, batch: Batch) -> bool:
    """Returns False if it only cut the batch, which was too much work for one turn of the lock."""
    contact_ids = [*batch.created_ids, *batch.updated_ids]
    yearly_work = cutting.yearly_work(automations_of(session, upload.organization_id))
    work = len(contact_ids) * (0.6 + yearly_work / 10) + len(batch.updated_ids) * yearly_work
    if cutting.cut_contacts(session, upload, batch, work):
        return False
    went = select(Send.contact_id).where(among(Send.contact_id, contact_ids), Send.state.in_(MAY_HAVE_GONE))
    messaged = set(session.scalars(went.where(Send.started_at >= upload.applied_at)))
    contacts = {each.id: each for each in contacts_by_id(session, upload.organization_id, set(contact_ids) - messaged)}
    restated = _restated(session, batch, contacts)
    created, updated = contacts.keys() & batch.created_ids, contacts.keys() & batch.updated_ids

    kept = _changed_since(session, upload, batch, [contacts[each] for each in created])
    staying = kept | (created & restated["name"])  # Known only now, and each is planned again.
    if cutting.cut_contacts(session, upload, batch, work + len(staying) * yearly_work):
        return False
    grants = {contact_id: grant for contact_id, grant in grants_of(session, batch).items() if contact_id in contacts}
    withdrawn = grants.keys() - restated["consent"]
    _withdraw(session, upload, {each: grants[each] for each in withdrawn})
    restored, changed, waiting = _restore(session, upload, {each: contacts[each] for each in updated}, restated)
    waiting |= (created & restated["name"]) | (grants.keys() - withdrawn)

    removed = created - kept - waiting
    # Other shops' contacts, which it had reported as created.
    gone = {each for each in updated - waiting if upload.destination.hides(contacts[each].company_ids)}
    for model in (Send, Run, Decision):  # Their birthdays, scheduled and never sent.
        session.execute(delete(model).where(among(model.contact_id, removed)))
    session.execute(delete(Contact).where(among(Contact.id, removed)))
    tell_journeys(session, upload.organization_id, (contacts[each] for each in contacts.keys() - removed), withdrawn)

    batch.created_ids, batch.updated_ids = list(created & waiting), list(updated & waiting)
    batch.grant_ids, batch.listed_ids, batch.stated = [grants[each] for each in grants.keys() - withdrawn], [], None
    outcome: dict[str, Collection[object]] = {
        "removed": removed | gone,
        "restored": (restored | (withdrawn & updated)) - changed - waiting - gone,
        "left_messaged": messaged,
        "left_changed": (kept | changed) - waiting - gone,
        "left_listed": waiting,
        "left_without_consent": withdrawn & (kept | changed | waiting),
    }
    upload.counts = dict(Counter(upload.counts) + Counter({name: len(ids) for name, ids in outcome.items()}))
    return True


def _restated(session: Session, batch: Batch, contact_ids: Collection[int]) -> Restated:
    # Materialized, or PostgreSQL might compare whole arrays batch by batch, and not ask their index.
    listing = select(Batch).where(Batch.listed_ids.overlap(id_array(contact_ids))).cte().prefix_with("MATERIALIZED")
    ours = tuple_(literal(batch.applied_at), literal(batch.import_id))
    later = select(listing.c.listed_ids, listing.c.stated).where(
        tuple_(listing.c.applied_at, listing.c.import_id) > ours
    )
    restated = defaultdict(set)
    for listed_ids, stated in session.execute(later):
        for name, ids in {"name": listed_ids, **stated}.items():
            restated[name].update(ids)
    return restated


def _changed_since(session: Session, upload: Import, batch: Batch, created: Collection[Contact]) -> set[int]:
    """The created contacts that must stay: edited, moved, linked to RB, or with another entry in the ledger."""
    ids, stamp = [contact.id for contact in created], upload.stamp
    linked = set(session.scalars(select(Link.contact_id).where(among(Link.contact_id, ids))))
    ledger = select(ConsentEntry.id, ConsentEntry.contact_id, ConsentEntry.kind, ConsentEntry.refers_to_id)
    entries = session.execute(ledger.where(among(ConsentEntry.contact_id, ids))).all()
    void = {each for entry in entries if entry.kind is Kind.WITHDRAWAL for each in (entry.id, entry.refers_to_id)}
    void.update(batch.grant_ids)
    edited = {each.id for each in created if any(its != stamp for its in each.observed.values())}
    moved = {each.id for each in created if upload.sender_id not in (None, each.sender_id)}
    return edited | moved | linked | {entry.contact_id for entry in entries if entry.id not in void}


def _withdraw(session: Session, upload: Import, grants: Mapping[int, int]) -> None:
    columns = (
        "contact_id",
        "refers_to_id",
        "organization_id",
        "kind",
        "source",
        "observed_at",
        "created_at",
        "company_ids",
    )
    shared = (
        upload.organization_id,
        Kind.WITHDRAWAL.value,
        Source.IMPORT.value,
        clock.now(),
        clock.now(),
        upload.company_ids,
    )
    copy_rows(session, ConsentEntry.__tablename__, columns, (each + shared for each in grants.items()))


def _restore(
    session: Session, upload: Import, contacts: Mapping[int, Contact], restated: Restated
) -> tuple[set[int], set[int], set[int]]:
    """Puts old values back. Returns the contacts with a field restored, changed since, and restated later."""
    restored, changed, waiting = set[int](), set[int](), set[int]()
    stored = select(Overwritten).where(Overwritten.import_id == upload.id, among(Overwritten.contact_id, contacts))
    shop = upload.company_id or ""
    customers = with_records_at(session, contacts, shop) if shop else set()
    for before in session.scalars(stored).all():
        contact = contacts[before.contact_id]
        ours = {name: was for name, was in before.fields.items() if contact.observed.get(name) == upload.stamp}
        if contact.id in customers:
            ours.pop(shop_field(shop), None)
        back = {name: was for name, was in ours.items() if contact.id not in restated[name]}
        values = {name: value for name, (value, _) in back.items() if name != shop_field(shop)}
        contact.overrule(typed(values), {name: at for name, (_, at) in back.items()})
        if shop_field(shop) in back:
            contact.leave_shop(shop)
        (restored if ours == before.fields else changed).add(contact.id)
        if back != ours:
            waiting.add(contact.id)
            before.fields = {name: was for name, was in before.fields.items() if name not in back}
    store_overruled(session, upload.organization_id, contacts.values())
    return restored, changed, waiting
