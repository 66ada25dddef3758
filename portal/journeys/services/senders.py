"""Changes to senders, agents and the organization's caps, with what they mean for waiting sends."""

import logging
from collections.abc import Sequence
from datetime import datetime
from types import EllipsisType
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.audit import service as audit
from portal.automations import reviews
from portal.automations.queries import automations_of
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.journeys import bulk_changes, scheduling
from portal.journeys.models import ChangeKind
from portal.journeys.passes import JudgeWaitingAgain
from portal.journeys.services import limits, sender_warnings
from portal.providers.events import TemplateEvent
from portal.providers.registry import PROVIDERS
from portal.providers.whatsapp import ProviderError
from portal.senders import service as senders
from portal.senders import templates, webhooks
from portal.senders.models import Agent, Sender
from portal.senders.rules import SenderDraft

log = logging.getLogger(__name__)


@use_case
def save_sender(session: Session, actor: Actor, sender: Sender | None, draft: SenderDraft) -> Sender:
    lock_organization(session, actor.organization_id)
    before = (sender.daily_limit, sender.options) if sender else None
    sender = senders.save_sender(session, actor, sender, draft)
    if before and before != (sender.daily_limit, sender.options):
        limits.follow_limit(session, actor.organization_id)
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
    session: Session,
    actor: Actor,
    organization: Organization,
    name: str,
    daily_message_cap: int | None,
    marketing_cap: int | EllipsisType | None = ...,
) -> None:
    """A marketing cap that is left out keeps its stored value."""
    lock_organization(session, organization.id)
    organization.name, organization.daily_message_cap = name, daily_message_cap
    if marketing_cap is not ...:
        organization.marketing_cap = marketing_cap
    audit.save(session, Actor(organization.id, actor.affiliation_id), "organization", organization)
    bulk_changes.begin(session, organization.id, ChangeKind.LIMIT, [JudgeWaitingAgain()])


def sync_templates(session: Session, sender: Sender) -> None:
    """Fetches the sender's templates and stores them. On ProviderError the old copy stays, and the fault is kept."""
    provider, values, asked_at = sender.provider, sender.provider_settings(), clock.now()
    account = sender.account
    session.commit()  # No transaction stays open during a network call.
    try:
        listed = provider.templates(values)
    except ProviderError as error:
        templates.note_failure(session, sender, error.fault)
        raise
    _store_listing(session, sender, account, listed, asked_at)
    if sender.templates_fault:
        raise ProviderError(sender.templates_fault)


@use_case
def _store_listing(session: Session, sender: Sender, account: str, listed: Sequence[Any], asked_at: datetime) -> None:
    lock_organization(session, sender.organization_id)
    if sender.account == account:  # It may have been given another during the call.
        store_templates(session, sender, listed, asked_at)


@use_case
def store_templates(session: Session, sender: Sender, listed: Sequence[Any], asked_at: datetime | None = None) -> None:
    templates.store(session, sender, listed, asked_at)
    follow_templates(session, sender.organization_id)


@use_case
def note_template_event(session: Session, sender: Sender, event: TemplateEvent) -> None:
    if templates.note_event(session, sender, event):
        follow_templates(session, sender.organization_id)


def follow_templates(session: Session, organization_id: int) -> None:
    """Has each step take its newest approved version, and waiting sends be judged again. Hold the lock."""
    changed = [
        step.id
        for each in automations_of(session, organization_id, with_campaigns=True)
        for step in reviews.tidy_versions(session, each)
    ]
    if changed:  # The new wording may do without a variable that sends were waiting for.
        bulk_changes.begin(session, organization_id, ChangeKind.AUTOMATION, [JudgeWaitingAgain(step_ids=changed)])
    scheduling.release_waiting(session, organization_id)


def sync_stale_templates(session: Session) -> None:
    """Syncs, once for each account, the templates that are old or known to have changed. Asks for health too."""
    with_templates = Sender.provider.in_([each for each in PROVIDERS if each.has_templates])
    stale = select(Sender).where(with_templates, Sender.active, templates.is_sync_due(clock.now()))
    claimed = [sender for sender in session.scalars(stale).all() if _claim_sync(session, sender)]
    synced: set[tuple[int, str]] = set()

    def sync_account(session: Session, sender: Sender) -> None:
        if (account := (sender.organization_id, sender.account)) not in synced:
            sync_templates(session, sender)
            synced.add(account)

    for sender in claimed:
        for ask in (sync_account, sender_warnings.refresh):
            try:
                ask(session, sender)
            except ProviderError as error:
                log.warning("Sender %d could not be synced: %s", sender.id, error.fault)
            except Exception:
                session.rollback()
                log.exception("Sender %d could not be synced", sender.id)


@use_case
def _claim_sync(session: Session, sender: Sender) -> bool:
    """Whether no other worker has taken it. An event that comes from now on asks for another sync."""
    now = clock.now()
    due = update(Sender).where(Sender.id == sender.id, templates.is_sync_due(now))
    claimed = due.values(templates_tried_at=now, templates_outdated=False).returning(Sender.id)
    return session.scalar(claimed) is not None


def connect_webhook(session: Session, actor: Actor, sender: Sender) -> bool:
    """Has the provider report to the portal, in place of wherever it reported to. Raises ProviderError.

    Another sender's address that serves this one too is left in place. Returns whether it was.
    """
    provider, values, own_url = sender.provider, sender.provider_settings(), sender.webhook_url
    url = webhooks.url_serving(session, sender)
    audit.record(session, actor, "sender.webhook_connected", sender.id)
    session.commit()
    is_shared = url != own_url and provider.join_webhook(values, url)
    if not is_shared:
        provider.transport(values).connect_webhook(own_url)
    webhooks.note_connected(session, sender, values)
    return is_shared
