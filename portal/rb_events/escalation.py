"""Telling chosen people of an event's problem. The server says who may be chosen: there is no free address."""

from collections.abc import Collection

from sqlalchemy.orm import Session

from portal.accounts.rules import MEMBERS
from portal.audit import service as audit
from portal.connections.queries import connection_of
from portal.core.actor import Actor
from portal.core.database import use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _, lazy
from portal.journeys.models import Diagnostic
from portal.journeys.queries import open_diagnostics
from portal.journeys.rules import EXPIRY_MISSING_CODE
from portal.notifications.queries import active_members
from portal.notifications.service import Notice, announce, write_to_outsider
from portal.rb_events.models import Event
from portal.rb_events.rules import EventState
from portal.reasons import Reason

TECHNICAL_CONTACT = "technical_contact"


def open_problem(session: Session, event: Event) -> tuple[str, str] | None:
    """The problem's code and sentence, while the event is blocked or has an open diagnostic."""
    if event.state is EventState.BLOCKED and event.problem:
        return event.problem.value, event.problem.sentence
    if session.scalar(open_diagnostics(event.organization_id).where(Diagnostic.event_id == event.id).limit(1)):
        return EXPIRY_MISSING_CODE, Reason.EXPIRY_MISSING.sentence
    return None


def eligible(session: Session, organization_id: int, company_id: str = "") -> dict[str, str]:
    """Those who can open that shop's events, and RB's technical contact."""
    members = (each for each in active_members(session, organization_id, MEMBERS) if each.actor.reaches([company_id]))
    people = {str(each.id): f"{each.name} ({each.role.label})" for each in members}
    if (connection := connection_of(session, organization_id)) and (address := connection.technical_contact_email):
        name = connection.technical_contact_name or address
        people[TECHNICAL_CONTACT] = _("%(name)s (technical contact at RB, by e-mail only)", name=name)
    return people


@use_case
def notify(session: Session, actor: Actor, event: Event, chosen: Collection[str]) -> int:
    """Returns how many were told. Nobody is told twice of one problem of one event."""
    if (problem := open_problem(session, event)) is None:
        raise RefusedError(_("This event has no open problem any more."))
    if not chosen or not set(chosen) <= eligible(session, actor.organization_id, event.company_id).keys():
        raise RefusedError(_("Choose at least one person from the list."), field="people")
    code, sentence = problem
    about = lazy("It concerns the event %(id)s, with the code %(code)s.", id=event.rb_event_id, code=code)
    notice = Notice("event_problem", lazy("An RB event needs attention"), (sentence, about), f"/events/{event.id}")
    key = f"event_problem:{event.id}:{code}"
    told = sum(
        announce(session, actor, f"{key}:{member.id}", notice, [member])
        for member in active_members(session, actor.organization_id, MEMBERS)
        if str(member.id) in chosen
    )
    if TECHNICAL_CONTACT in chosen and (connection := connection_of(session, actor.organization_id)):
        address = connection.technical_contact_email
        told += write_to_outsider(session, actor, f"{key}:{address}", notice, address, f"{TECHNICAL_CONTACT}:{code}")
    audit.record(session, actor, "event.people_notified", event.id, count=told, code=code)
    return told
