import uuid

from sqlalchemy import delete
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import get_owned, lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.settings import settings
from portal.providers.base import REPLACED_SECRETS, Values
from portal.providers.concerns import Concern
from portal.providers.whatsapp import Transport
from portal.senders import queries, templates, warnings
from portal.senders.models import Agent, Sender, Template
from portal.senders.rules import NUMBER_REPLACED, WEBHOOK_RETRY, SenderDraft, check_settings


@use_case
def save_agent(
    session: Session, actor: Actor, agent: Agent | None, name: str, instructions: str, active: bool = True
) -> Agent:
    lock_organization(session, actor.organization_id)
    agent = agent or Agent(organization_id=actor.organization_id)
    agent.name, agent.instructions, agent.active = name, instructions, active
    audit.save(session, actor, "agent", agent)
    return agent


@use_case
def save_sender(session: Session, actor: Actor, sender: Sender | None, draft: SenderDraft) -> Sender:
    organization_id = actor.organization_id
    lock_organization(session, organization_id)
    if settings().demo and draft.provider.delivers:
        raise RefusedError(_("The demo has only sandbox senders, so it can reach no real phone."))
    if queries.sender_named(session, organization_id, draft.name) not in (None, sender):
        raise RefusedError(_("Another sender has this name."), field="name")
    if sender and sender.provider != draft.provider:
        raise RefusedError(_("A sender keeps its provider. Create another sender and move everything to it."))
    stored = sender.provider_settings() if sender else {}
    values = stored | dict(draft.settings)
    check_settings(draft.provider, values)
    agent = get_owned(session, Agent, organization_id, draft.agent_id) if draft.agent_id else None

    sender = sender or Sender(organization_id=organization_id, public_id=uuid.uuid4(), provider=draft.provider)
    if sender.gap_seconds != draft.gap_seconds:
        sender.next_send_at = None
    sender.name, sender.agent, sender.active, sender.gap_seconds = draft.name, agent, draft.active, draft.gap_seconds
    if draft.daily_limit is not ...:
        sender.daily_limit = draft.daily_limit
    is_new = sender.id is None
    if is_new or values != stored:
        _change_settings(sender, stored, values)
        sender.fault = None  # New credentials deserve a try.
    audit.save(session, actor, "sender", sender)
    if is_new:
        templates.copy_from_account(session, sender)
    elif values != stored:
        _forget_what_is_void(session, actor, sender, {name for name in values if values[name] != stored.get(name)})
    return sender


def _forget_what_is_void(session: Session, actor: Actor, sender: Sender, changed: set[str]) -> None:
    """Drops what was known of the settings that changed. The audit entry dates the new number's first message."""
    warnings.withdraw(sender, Concern.WRONG_APP_SECRET)
    if changed & sender.options.keys():
        audit.record(session, actor, NUMBER_REPLACED, sender.id)
    if sender.provider.account_setting in changed:
        warnings.withdraw(sender, *Concern)
        session.execute(delete(Template).where(Template.sender_id == sender.id))
        session.expire(sender, ["templates"])
        sender.templates_synced_at = sender.templates_fault = None
        templates.copy_from_account(session, sender)


def _change_settings(sender: Sender, stored: Values, values: Values) -> None:
    secret = sender.provider.webhook.registered_secret if sender.provider.webhook else None
    replaced = stored.get(REPLACED_SECRETS, "").split()
    if secret and stored and stored[secret] != values[secret]:
        # The provider goes on using the old one until it is told, and does not repeat a refused delivery.
        replaced.append(stored[secret])
        sender.webhook_due_at = clock.now() + WEBHOOK_RETRY
    current = {setting.name: values[setting.name] for setting in sender.provider.settings}
    sender.store_settings(current | ({REPLACED_SECRETS: " ".join(dict.fromkeys(replaced))} if replaced else {}))
    sender.templates_outdated = bool(stored) and sender.uses_templates


def transport_of(sender: Sender) -> Transport:
    return sender.provider.transport(sender.provider_settings() if sender.provider.settings else {})
