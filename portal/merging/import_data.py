"""What a merge means for undoing the imports that brought the two contacts.

Their history stays, since a row that is left may stand for one of the other's. A consent is still taken back.
"""

from collections.abc import Collection, Mapping

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from portal.contacts.models import ConsentEntry, Contact, Link
from portal.contacts.rules import Kind, Source
from portal.core import clock
from portal.imports.models import Batch, Import
from portal.imports.queries import id_array
from portal.imports.rules import State
from portal.orders.models import Order, Prescription


def is_under_way(session: Session, organization_id: int) -> bool:
    changing = Import.state.in_([State.APPLYING, State.UNDOING])
    return bool(session.scalar(select(exists().where(Import.organization_id == organization_id, changing))))


def keep_history(session: Session, contact: Contact) -> None:
    """Marks the contact's records as staff's own, which no undo takes back."""
    for model in (Link, Order):
        imported = update(model).where(model.contact_id == contact.id, model.import_id.is_not(None))
        session.execute(imported.values(import_id=None))
    entered = select(Prescription).where(Prescription.contact_id == contact.id, Prescription.entered_at.is_not(None))
    for each in session.scalars(entered):
        each.confirm(("issued_on", "expires_on"), clock.now())


def follow_repeated_consent(session: Session, kept: Contact, gone: Contact) -> None:
    """A file that repeated the other's consent goes on keeping it through the undo of an earlier one."""
    if kept.phone_key != gone.phone_key:
        return
    for batch in session.scalars(select(Batch).where(Batch.listed_ids.overlap(id_array([gone.id])))):
        if batch.stated and gone.id in (consenting := batch.stated.get("consent", ())):
            batch.stated = batch.stated | {"consent": sorted({*consenting, kept.id})}
            batch.listed_ids = sorted({*(batch.listed_ids or ()), kept.id})


class Grants:
    """The two contacts' imported consents, and the batches that can still take them back."""

    def __init__(self, session: Session, kept: Contact, gone: Contact) -> None:
        self._kept = kept
        imported = select(ConsentEntry.id).filter_by(kind=Kind.GRANT, source=Source.IMPORT)
        self._own, self._other = (set(session.scalars(imported.filter_by(contact_id=each.id))) for each in (kept, gone))
        batches = select(Batch).join(Import).filter_by(organization_id=kept.organization_id, forgotten_at=None)
        with_others = batches.where(Batch.grant_ids.overlap(id_array(self._other)))
        self._batches = session.scalars(with_others).all() if self._other else ()

    @property
    def redundant_ids(self) -> Collection[int]:
        """The other's, where one batch gave both contacts theirs. An undo takes back one for each contact."""
        with_both = (each for each in self._batches if not self._own.isdisjoint(each.grant_ids))
        return {grant_id for each in with_both for grant_id in self._other.intersection(each.grant_ids)}

    def follow(self, copies: Mapping[int, int]) -> None:
        """Has each batch take back the copy of its grant."""
        for batch in self._batches:
            if not copies.keys().isdisjoint(batch.grant_ids):
                batch.grant_ids = [copies.get(each, each) for each in batch.grant_ids]
                if self._kept.id not in (*batch.created_ids, *batch.updated_ids):
                    batch.updated_ids = [*batch.updated_ids, self._kept.id]
