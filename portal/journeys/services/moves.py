"""Moves many contacts, with their pending sends, to another sender."""

from sqlalchemy import func, update
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.automations.models import Automation
from portal.automations.rules import AutomationDraft
from portal.contacts.models import Contact
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys import queries, scheduling
from portal.journeys.services import automations as automation_service
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.senders.models import Sender


@use_case
def move_everything(session: Session, actor: Actor, source: Sender, target: Sender) -> None:
    """Moves the contacts, automations and pending sends. What already went stays with the sender that sent it."""
    organization_id = actor.organization_id
    lock_organization(session, organization_id)
    if source is target or not target.has_active_agent:
        raise RefusedError(_("Choose another sender, with an active agent."), field="target_id")
    for model in (Contact, Automation):
        moved = update(model).where(model.organization_id == organization_id, model.sender_id == source.id)
        session.execute(moved.values(sender_id=target.id))
    its_own = update(Send).where(
        Send.organization_id == organization_id, func.coalesce(Send.next_sender_id, Send.sender_id) == source.id
    )
    session.execute(its_own.where(Send.state == SendState.SENDING).values(next_sender_id=target.id))
    session.execute(its_own.where(Send.state == SendState.SCHEDULED).values(sender_id=target.id, next_sender_id=None))
    automation_service.follow_wide_change(session, organization_id)
    audit.record(session, actor, "sender.moved", source.id, to=target.id)


@use_case
def move_automation(session: Session, actor: Actor, automation: Automation, draft: AutomationDraft) -> Automation:
    """Saves a draft that changes the automation's sender, and moves the contacts that it serves to that sender."""
    lock_organization(session, actor.organization_id)
    source_id, served = automation.sender_id, queries.served_by(automation, draft)
    automation_service.save_automation(session, actor, automation, draft)
    if source_id and draft.sender_id and draft.sender_id != source_id:
        scheduling.reroute_journeys(session, draft.sender_id, queries.sends_to(served))
        session.execute(update(Contact).where(served).values(sender_id=draft.sender_id))
        automation_service.follow_wide_change(session, actor.organization_id)
        audit.record(session, actor, "sender.contacts_moved", source_id, to=draft.sender_id)
    return automation
