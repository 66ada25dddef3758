"""Takes back one batch: only what the import did and nobody has touched since. It never lifts a revocation.

What a later import has said too stays. The batch keeps just those contacts, to be undone again after that import.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from sqlalchemy import delete, false, func, literal, or_, select, text, tuple_
from sqlalchemy.orm import Session

from portal.automations.queries import automations_of
from portal.contacts.models import ConsentEntry, Contact, shop_field
from portal.contacts.queries import PRESENT, contacts_by_id
from portal.contacts.rules import Kind, Source
from portal.core import bulk, clock
from portal.core.bulk import one_of
from portal.core.database import among
from portal.imports import cutting
from portal.imports.effects import store_overruled, tell_journeys
from portal.imports.history import storing
from portal.imports.models import Batch, Import, Overwritten
from portal.imports.queries import grants_of, id_array
from portal.imports.rules import typed
from portal.journeys import reminders
from portal.journeys.facts import Facts
from portal.journeys.models import Decision
from portal.journeys.queries import with_records_at
from portal.messages.models import Run, Send
from portal.messages.states import MAY_HAVE_GONE

Restated = Mapping[str, set[int]]
"""For each field, and for consent, the contacts of which a later import has said it. For history, the rows."""
_SHOP_PREFIX = shop_field("")

_WITHDRAW = bulk.ColumnInsert(
    {"contact_id": "bigint", "refers_to_id": "bigint"},
    f"""
    INSERT INTO consent_entries (
        contact_id, refers_to_id, organization_id, kind, source, observed_at, created_at, company_ids
    )
    SELECT contact_id, refers_to_id, :organization_id, '{Kind.WITHDRAWAL}', '{Source.IMPORT}', :now, :now,
           CAST(:company_ids AS text[])
    FROM given
    """,
)
_IS_EDITED = text("""
    jsonb_path_exists(
        observed, 'strict $.* ? (@[0] != $at || @[1] != $at)', (SELECT jsonb_build_object('at', CAST(:at AS numeric)))
    )
""")
_UNSYNCED = {"synchronize_session": False}


def undo_batch(session: Session, upload: Import, batch: Batch) -> bool:
    """Returns False if it only cut the batch, which was too much work for one turn of the lock."""
    contact_ids = [*batch.created_ids, *batch.updated_ids]
    automations = automations_of(session, upload.organization_id)
    planning = cutting.yearly_work(automations) + cutting.reminder_work(automations) * upload.has_history
    work = len(batch.created_ids) * cutting.IN_SQL * (1 + planning + 2 * upload.has_history)
    if cutting.cut_contacts(session, upload, batch, work := work + len(batch.updated_ids) * (0.6 + planning)):
        return False
    present = set(session.scalars(select(Contact.id).where(one_of(Contact.id, contact_ids), PRESENT)))
    went = select(Send.contact_id).where(one_of(Send.contact_id, contact_ids), Send.state.in_(MAY_HAVE_GONE))
    # A hold-out's groups stay or go alike, or its comparison would be skewed.
    drawn = select(Run.contact_id).where(one_of(Run.contact_id, contact_ids), Run.drawn_at >= upload.applied_at)
    messaged = set(filter(None, session.scalars(went.where(Send.started_at >= upload.applied_at).union(drawn))))
    restated = _restated(session, batch, present)
    created, updated = ((present - messaged).intersection(ids) for ids in (batch.created_ids, batch.updated_ids))

    kept = _changed_since(session, upload, batch, created)
    removed = created - kept - restated["name"]
    staying = (created - removed) | (messaged if upload.has_history else set())  # Each is planned again.
    if cutting.cut_contacts(session, upload, batch, work + len(staying) * (0.6 + planning)):
        return False
    grants = {
        its_id: grant for its_id, grant in grants_of(session, batch).items() if its_id in created or its_id in updated
    }
    withdrawn = grants.keys() - restated["consent"]
    _withdraw(session, upload, {each: grants[each] for each in withdrawn})
    for model in (Send, Run, Decision):  # Their journeys, scheduled and never sent.
        session.execute(delete(model).where(one_of(model.contact_id, removed)), execution_options=_UNSYNCED)
    history = storing.take_back(session, upload, present if upload.has_history else (), restated)
    session.execute(delete(Contact).where(one_of(Contact.id, removed)), execution_options=_UNSYNCED)

    contacts = {each.id: each for each in contacts_by_id(session, upload.organization_id, staying | updated)}
    restored, changed, waiting = _restore(session, upload, {each: contacts[each] for each in updated}, restated)
    waiting |= (created & restated["name"]) | (grants.keys() - withdrawn) | history.waiting
    # Other shops' contacts, which it had reported as created.
    gone = {each for each in updated - waiting if upload.destination.hides(contacts[each].company_ids)}
    tell_journeys(session, upload.organization_id, contacts.values(), withdrawn)
    if lost_history := [contacts[each] for each in history.changed - removed if each in contacts]:
        reminders.follow_new(Facts(session, upload.organization_id, lost_history), ())

    batch.created_ids, batch.updated_ids = (
        list(waiting.intersection(ids)) for ids in (batch.created_ids, batch.updated_ids)
    )
    batch.grant_ids, batch.listed_ids, batch.stated = [grants[each] for each in grants.keys() - withdrawn], [], None
    outcome: dict[str, Collection[object]] = {
        "removed": removed | gone,
        "restored": (restored | ((withdrawn | history.changed) & updated)) - changed - waiting - gone,
        "left_messaged": messaged - waiting,
        "left_changed": (kept | changed) - waiting - gone,
        "left_listed": waiting,
        "left_without_consent": withdrawn & (kept | changed | waiting),
    }
    counts = Counter({name: len(ids) for name, ids in outcome.items()})
    counts.update(purchases_removed=history.purchases, prescriptions_removed=history.prescriptions)
    upload.counts = dict(Counter(upload.counts) + counts)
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


def _changed_since(session: Session, upload: Import, batch: Batch, created: Collection[int]) -> set[int]:
    """The created contacts that must stay: edited, moved, or with records or a ledger entry from elsewhere."""
    is_changed = _IS_EDITED.bindparams(at=repr(upload.stamp[0]))
    is_moved = Contact.sender_id.is_distinct_from(upload.sender_id) if upload.sender_id else false()
    edited = set(session.scalars(select(Contact.id).where(one_of(Contact.id, created), or_(is_changed, is_moved))))
    ledger = select(ConsentEntry.id, ConsentEntry.contact_id, ConsentEntry.kind, ConsentEntry.refers_to_id)
    others = ConsentEntry.id.not_in(select(func.unnest(id_array(batch.grant_ids))))
    entries = session.execute(ledger.where(one_of(ConsentEntry.contact_id, created), others)).all()
    void = {each for entry in entries if entry.kind is Kind.WITHDRAWAL for each in (entry.id, entry.refers_to_id)}
    with_entries = {entry.contact_id for entry in entries if entry.id not in void}
    return edited | with_entries | storing.with_other_records(session, upload, created)


def _withdraw(session: Session, upload: Import, grants: Mapping[int, int]) -> None:
    shared = {"organization_id": upload.organization_id, "now": clock.now(), "company_ids": upload.company_ids}
    _WITHDRAW.run(session, sorted(grants.items()), **shared)


def _restore(
    session: Session, upload: Import, contacts: Mapping[int, Contact], restated: Restated
) -> tuple[set[int], set[int], set[int]]:
    """Puts old values back. Returns the contacts with a field restored, changed since, and restated later."""
    restored, changed, waiting = set[int](), set[int](), set[int]()
    query = select(Overwritten).where(Overwritten.import_id == upload.id, among(Overwritten.contact_id, contacts))
    stored = session.scalars(query).all() if contacts else ()
    shops = {
        name: name.removeprefix(_SHOP_PREFIX)
        for each in stored
        for name in each.fields
        if name.startswith(_SHOP_PREFIX)
    }
    customers = {name: with_records_at(session, contacts, shop) for name, shop in shops.items()}
    for before in stored:
        contact = contacts[before.contact_id]
        ours = {
            name: was
            for name, was in before.fields.items()
            if contact.observed.get(name) == upload.stamp and contact.id not in customers.get(name, ())
        }
        back = {name: was for name, was in ours.items() if contact.id not in restated[name]}
        values = {name: value for name, (value, _) in back.items() if name not in shops}
        contact.overrule(typed(values), {name: at for name, (_, at) in back.items()})
        for name in back.keys() & shops:
            contact.leave_shop(shops[name])
        (restored if ours == before.fields else changed).add(contact.id)
        if back != ours:
            waiting.add(contact.id)
            before.fields = {name: was for name, was in before.fields.items() if name not in back}
    store_overruled(session, upload.organization_id, contacts.values())
    return restored, changed, waiting
