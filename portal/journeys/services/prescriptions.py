"""What staff do to a contact's prescriptions, with what it means for their reminders."""

from collections.abc import Collection
from datetime import date

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.contacts.models import Contact
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import get_owned, lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys import entered_history, reminders
from portal.journeys.entering import Enroller
from portal.journeys.facts import Facts
from portal.orders.models import Prescription, own_shop
from portal.shops.service import require_shops

EARLIEST = date(1950, 1, 1)
MAX_VALIDITY_YEARS = 20


@use_case
def add(
    session: Session,
    actor: Actor,
    contact: Contact,
    issued_on: date | None,
    expires_on: date | None,
    company_id: str | None = None,
) -> Prescription:
    """With no shop, it takes the contact's, or else the first of the contact's that the actor has."""
    lock_organization(session, actor.organization_id)
    contact.require_present()
    if company_id:
        require_shops(session, actor, [company_id], field="company_id")
    shops = (company_id, contact.company_id, *(contact.company_ids or ()))
    prescription = Prescription(
        organization_id=contact.organization_id,
        contact_id=contact.id,
        company_id=next((each for each in shops if each and actor.reaches([each])), None),
        entered_at=clock.now(),
        observed={},
    )
    _take_dates(session, actor, prescription, issued_on, expires_on)
    if prescription.company_id and prescription.company_id not in (contact.company_ids or ()):
        contact.join_shop(prescription.company_id, [clock.now().timestamp()] * 2)
    session.add(prescription)
    session.flush()
    audit.record(session, actor, "contact.prescription_added", contact.id)
    _follow(session, contact, [prescription.id])
    return prescription


@use_case
def correct(
    session: Session, actor: Actor, prescription: Prescription, issued_on: date | None, expires_on: date | None
) -> None:
    prescription = _locked(session, actor, prescription)
    if (issued_on, expires_on) == (prescription.issued_on, prescription.expires_on):
        return
    if prescription.rb_id and not issued_on:
        raise RefusedError(_("Type the prescription's date."), field="issued_on")
    _take_dates(session, actor, prescription, issued_on, expires_on)
    audit.record(session, actor, "contact.prescription_corrected", prescription.contact_id)
    facts = Facts(session, actor.organization_id, [prescription.contact])
    Enroller(facts, reminders.runs_of(facts, [prescription])).drop_corrected([prescription])
    _follow(session, prescription.contact, [prescription.id])


@use_case
def remove(session: Session, actor: Actor, prescription: Prescription) -> None:
    prescription = _locked(session, actor, prescription)
    if prescription.rb_id:
        raise RefusedError(_("RB reported this prescription, so it cannot be removed here."))
    contact = prescription.contact
    entered_history.remove(session, actor.organization_id, (), [prescription.id])
    audit.record(session, actor, "contact.prescription_removed", contact.id)
    _follow(session, contact, ())


def _locked(session: Session, actor: Actor, prescription: Prescription) -> Prescription:
    """Reads it again under the lock, since an event or an undo may have deleted it."""
    prescription_id = prescription.id
    lock_organization(session, actor.organization_id)
    prescription = get_owned(session, Prescription, actor.organization_id, prescription_id)
    prescription.contact.require_present()
    return prescription


def _take_dates(
    session: Session, actor: Actor, prescription: Prescription, issued_on: date | None, expires_on: date | None
) -> None:
    """Refusing a twin that only another shop has would tell of it."""
    _check(issued_on, expires_on, clock.day_of(clock.now()))
    same = select(Prescription).where(Prescription.contact_id == prescription.contact_id)
    same = same.where(Prescription.id != prescription.id, Prescription.expires_on == expires_on)
    others = session.scalars(same if expires_on else same.where(Prescription.issued_on == issued_on))
    twins = [each for each in others if not (each.order and each.order.cancelled_at)]
    is_new_date = prescription.id is None or expires_on != prescription.expires_on
    if is_new_date and any(actor.sees([own_shop(each.order, each) or ""]) for each in twins):
        raise RefusedError(_("The contact already has this prescription."), field="expires_on")
    dates = {"issued_on": issued_on, "expires_on": expires_on}
    prescription.overrule(dates, dict.fromkeys(dates, [clock.now().timestamp()] * 2))


def _check(issued_on: date | None, expires_on: date | None, today: date) -> None:
    if not (issued_on or expires_on):
        raise RefusedError(_("Type the prescription's date, its expiry, or both."), field="expires_on")
    if issued_on and not EARLIEST <= issued_on <= today:
        raise RefusedError(_("Type a day from 1950 up to today."), field="issued_on")
    if expires_on and not EARLIEST.year <= expires_on.year <= today.year + MAX_VALIDITY_YEARS:
        raise RefusedError(_("No prescription expires in that year. Check it."), field="expires_on")
    if issued_on and expires_on and expires_on < issued_on:
        raise RefusedError(_("A prescription cannot expire before its date."), field="expires_on")


def _follow(session: Session, contact: Contact, new_ids: Collection[int]) -> None:
    session.flush()
    reminders.follow_new(Facts(session, contact.organization_id, [contact]), new_ids)
