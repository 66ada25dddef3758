"""Changes to senders, agents and the daily cap, with what they mean for waiting sends."""

import logging
from collections.abc import Sequence
from typing import Any

from sqlalchemy import exists, func, select, update
from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.audit import service as audit
from portal.automations.models import Automation
from portal.automations.rules import AutomationDraft
from portal.contacts.models import Contact
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys import queries, scheduling
from portal.journeys.services import automations as automation_service
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.providers.registry import PROVIDERS
from portal.providers.whatsapp import Fault
from portal.senders import health, templates
from portal.senders import service as senders
from portal.senders.models import Agent, Sender
from portal.senders.rules import RESTRICTION_PAUSE, SenderDraft

log = logging.getLogger(__name__)


@use_case
def save_sender(session: Session, actor: Actor, sender: Sender | None, draft: SenderDraft) -> Sender:
    sender = senders.save_sender(session, actor, sender, draft)
    scheduling.release_waiting(session, actor.organization_id)
    return sender


@use_case
def save_agent(
    session: Session, actor: Actor, agent: Agent | None, name: str, instructions: str, active: bool = True
) -> Agent:
    agent = senders.save_agent(session, actor, agent, name, instructions, active)
    scheduling.release_waiting(session, actor.organization_id)
    return agent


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


def check_sender(session: Session, sender: Sender) -> Fault | None:
    """Asks the provider, and stops or restarts the sender's queue to match."""
    transport = senders.transport_of(sender)
    session.commit()  # No transaction stays open during a network call.
    fault = transport.check()
    note_health(session, sender, fault)
    return fault


@use_case
def note_health(session: Session, sender: Sender, fault: Fault | None) -> None:
    lock_organization(session, sender.organization_id)
    if fault is None and sender.fault:
        sender.fault = None
        scheduling.release_waiting(session, sender.organization_id)
    elif fault and fault.stops_sender:
        health.mark_down(sender, fault, clock.now())


def _is_resting(session: Session, sender: Sender) -> bool:
    """Whether a restricted number was tried lately. Its provider may call it healthy and still refuse every send."""
    if sender.fault not in (Fault.RESTRICTED, Fault.ACCOUNT_INCOMPLETE):
        return False
    tried = exists().where(Send.sender_id == sender.id, Send.started_at > clock.now() - RESTRICTION_PAUSE)
    return bool(session.scalar(select(tried)))


def check_senders_down(session: Session) -> None:
    for sender in health.senders_down(session):
        if _is_resting(session, sender):
            continue
        try:
            check_sender(session, sender)
        except Exception:
            session.rollback()
            log.exception("Sender %d could not be checked", sender.id)


@use_case
def save_organization(
    session: Session, actor: Actor, organization: Organization, name: str, daily_message_cap: int | None
) -> None:
    lock_organization(session, organization.id)
    organization.name, organization.daily_message_cap = name, daily_message_cap
    audit.save(session, Actor(organization.id, actor.affiliation_id), "organization", organization)
    scheduling.release_waiting(session, organization.id)


def sync_templates(session: Session, sender: Sender) -> None:
    """Fetches the sender's templates and stores them. On ProviderError the old copy stays."""
    provider, values = sender.provider, sender.provider_settings()
    session.commit()  # No transaction stays open during a network call.
    store_templates(session, sender, provider.templates(values))


@use_case
def store_templates(session: Session, sender: Sender, listed: Sequence[Any]) -> None:
    templates.store(session, sender, listed)
    scheduling.release_waiting(session, sender.organization_id)


def sync_stale_templates(session: Session) -> None:
    synced_at = func.coalesce(Sender.templates_synced_at, Sender.created_at)
    stale = select(Sender).where(
        Sender.provider.in_([each for each in PROVIDERS if each.has_templates]),
        Sender.active,
        synced_at <= clock.now() - templates.SYNC_EVERY,
    )
    for sender in session.scalars(stale).all():
        sender.templates_synced_at = clock.now()  # A failure too waits its hour: Meta rations these calls.
        session.commit()
        try:
            sync_templates(session, sender)
        except Exception:
            session.rollback()
            log.exception("The templates of sender %d could not be synced", sender.id)


def connect_webhook(session: Session, actor: Actor, sender: Sender) -> None:
    transport = senders.transport_of(sender)
    audit.record(session, actor, "sender.webhook_connected", sender.id)
    session.commit()
    transport.connect_webhook(sender.webhook_url)
