import json
import uuid

from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.core import crypto
from portal.core.actor import Actor
from portal.core.database import get_owned, lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.settings import settings
from portal.providers.whatsapp import Transport
from portal.senders import queries
from portal.senders.models import Agent, Sender
from portal.senders.rules import SenderDraft, check_settings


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
    if sender.id is None or values != stored:
        secret_names = {setting.name for setting in draft.provider.settings if setting.secret}
        sender.options = {name: value for name, value in values.items() if name not in secret_names}
        credentials = json.dumps({name: values[name] for name in secret_names})
        sender.sealed_credentials = crypto.seal(credentials, sender.credentials_place)
        sender.fault = None  # New credentials deserve a try.
    audit.save(session, actor, "sender", sender)
    return sender


def transport_of(sender: Sender) -> Transport:
    return sender.provider.transport(sender.provider_settings() if sender.provider.settings else {})
