"""Moves many contacts, with their pending sends, to another sender."""

from sqlalchemy import update
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.automations.models import Automation
from portal.automations.rules import AutomationDraft
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys import bulk_changes
from portal.journeys.bulk_changes import Pass
from portal.journeys.models import ChangeKind
from portal.journeys.passes import AFTER_A_WIDE_CHANGE, MoveContacts, MoveSends, moves_with_sender
from portal.journeys.services import automations as automation_service
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.senders.models import Sender
from portal.senders.queries import senders_of
from portal.shops.models import Shop


@use_case
def move_everything(session: Session, actor: Actor, source: Sender, target: Sender) -> None:
    """Moves the contacts, automations, shops and pending sends. What already went stays with its sender."""
    organization_id = actor.organization_id
    lock_organization(session, organization_id)
    if source is target or not target.has_active_agent:
        raise RefusedError(_("Choose another sender, with an active agent."), field="target_id")
    for model in (Automation, Shop):
        its_own = update(model).where(model.organization_id == organization_id, model.sender_id == source.id)
        session.execute(its_own.values(sender_id=target.id))
    in_a_call = update(Send).where(Send.organization_id == organization_id, Send.state == SendState.SENDING)
    in_a_call = in_a_call.where(moves_with_sender(source.id))
    session.execute(in_a_call.values(next_sender_id=target.id))
    contacts = MoveContacts(source_id=source.id, target_id=target.id)
    _begin(session, organization_id, source.id, contacts, MoveSends(source_id=source.id, target_id=target.id))
    audit.record(session, actor, "sender.moved", source.id, to=target.id)


@use_case
def move_automation(session: Session, actor: Actor, automation: Automation, draft: AutomationDraft) -> Automation:
    """Saves a draft that changes the automation's sender, and moves the contacts that it serves to that sender."""
    lock_organization(session, actor.organization_id)
    if actor.company_ids:  # Other shops share these contacts.
        raise RefusedError(_("Only an administrator of the whole chain can do this."), field="move_contacts")
    source_id, target_id = automation.sender_id, draft.sender_id
    sources = (
        [each.id for each in senders_of(session, actor.organization_id)] if automation.shop_sender else [source_id]
    )
    automation_service.save_automation(session, actor, automation, draft)
    moves = [
        MoveContacts(source_id=each, target_id=target_id, company_ids=list(draft.company_ids))
        for each in sources
        if each and target_id and each != target_id
    ]
    if moves:
        _begin(session, actor.organization_id, source_id, *moves)
    for move in moves:
        audit.record(session, actor, "sender.contacts_moved", move.source_id, to=target_id)
    return automation


def _begin(session: Session, organization_id: int, source_id: int | None, *moves: Pass) -> None:
    """Starts the move. Events wait for its end, since a contact not yet moved would enter no automation."""
    walks = [*moves, *AFTER_A_WIDE_CHANGE]
    bulk_changes.begin(session, organization_id, ChangeKind.MOVE, walks, held_sender_id=source_id, holds_events=True)
