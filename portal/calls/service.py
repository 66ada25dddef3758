"""Records what came of a call, and takes a mistaken record back."""

from datetime import date

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.calls.models import Call
from portal.calls.queries import SUBJECT_COLUMNS, Subject, is_put_off
from portal.calls.rules import FARTHEST_CALL, Outcome, day_of_return
from portal.contacts import ledger
from portal.contacts.models import ConsentEntry
from portal.contacts.rules import REFUSALS, Kind, consent_from
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import lock_organization, owned, use_case
from portal.core.errors import NotFoundError, RefusedError
from portal.core.i18n import _
from portal.journeys.services.contacts import record_consent
from portal.messages.models import Send
from portal.orders.models import Order


@use_case
def mark_called(session: Session, actor: Actor, subject: Order | Send) -> None:
    """Takes it off the list with no outcome."""
    lock_organization(session, actor.organization_id)
    subject.called_at = clock.now()
    audit.record(session, actor, "order.called" if isinstance(subject, Order) else "send.called", subject.id)


@use_case
def record(
    session: Session, actor: Actor, subject: Subject, outcome: Outcome, note: str = "", again_on: date | None = None
) -> Call:
    """A request to stop is a revocation at the counter, and is taken even after a colleague's call."""
    model, subject_id, today = type(subject), subject.id, clock.day_of(clock.now())
    lock_organization(session, actor.organization_id)
    is_done = session.scalar(select(is_put_off(model)).select_from(model).where(model.id == subject_id))
    if is_done is None or (contact := subject.contact) is None:
        raise NotFoundError
    contact.require_present()
    if is_done and outcome is not Outcome.ASKED_TO_STOP:
        raise RefusedError(_("A call about this has already been recorded. Undo that one first."))
    if outcome is Outcome.CALL_AGAIN and not (again_on and today < again_on <= today + FARTHEST_CALL):
        raise RefusedError(_("Choose a day from tomorrow to a year from now."), field="again_on")
    call = Call(
        organization_id=actor.organization_id, contact_id=contact.id, **{SUBJECT_COLUMNS[model].key: subject_id}
    )
    call.company_id, call.affiliation_id, call.outcome, call.note = (
        subject.company_id,
        actor.affiliation_id,
        outcome,
        note,
    )
    call.again_on = day_of_return(outcome, today, again_on, is_about_an_order=model is Order)
    if outcome is Outcome.ASKED_TO_STOP:
        call.revocation_id = record_consent(session, actor, contact, Kind.REVOCATION, "").id
    session.add(call)
    audit.record(session, actor, "contact.call_recorded", contact.id, outcome=outcome)
    return call


@use_case
def undo(session: Session, actor: Actor, call: Call) -> bool:
    """Deletes the record. Returns False if the revocation that it made has to stay."""
    call_id = call.id
    lock_organization(session, actor.organization_id)
    if session.scalar(owned(Call, actor.organization_id).where(Call.id == call_id)) is None:
        raise RefusedError(_("This record was already undone."))
    is_whole = call.revocation_id is None or _lift_revocation(session, actor, call)
    audit.record(session, actor, "contact.call_undone", call.contact_id)
    session.delete(call)
    return is_whole


def _lift_revocation(session: Session, actor: Actor, call: Call) -> bool:
    """The ledger forgets nothing, so this records a consent: only if that gives no more than the contact had."""
    entries = ledger.entries_about(session, call.organization_id, [call.contact])[call.contact_id]
    others: list[ConsentEntry] = [each for each in entries if each.id != call.revocation_id]
    without = consent_from(others)
    has_refused_since = any(each.kind in REFUSALS and each.id > (call.revocation_id or 0) for each in others)
    if not without.stands or without.refuses_offers or has_refused_since:
        return False
    record_consent(session, actor, call.contact, Kind.GRANT, _("A call recorded by mistake was undone."))
    return True
