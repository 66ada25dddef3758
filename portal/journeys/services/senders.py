"""Changes to senders, agents and the daily cap, with what they mean for waiting sends."""

import logging
from collections.abc import Sequence
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.audit import service as audit
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.journeys import bulk_changes, scheduling
from portal.journeys.models import ChangeKind
from portal.journeys.passes import JudgeWaitingAgain
from portal.providers.registry import PROVIDERS
from portal.senders import service as senders
from portal.senders import templates
from portal.senders.models import Agent, Sender
from portal.senders.rules import SenderDraft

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
def save_organization(
    session: Session, actor: Actor, organization: Organization, name: str, daily_message_cap: int | None
) -> None:
    lock_organization(session, organization.id)
    organization.name, organization.daily_message_cap = name, daily_message_cap
    audit.save(session, Actor(organization.id, actor.affiliation_id), "organization", organization)
    bulk_changes.begin(session, organization.id, ChangeKind.LIMIT, [JudgeWaitingAgain()])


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
