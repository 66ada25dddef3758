"""Authenticates a provider's webhook, and hands each piece of news to the sender that it is about."""

import functools
import json
import uuid
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Select, or_, select
from sqlalchemy.orm import Session

from portal.core.database import built_once
from portal.core.errors import NotFoundError
from portal.journeys.services import sender_health, sender_warnings
from portal.journeys.services import senders as sender_service
from portal.providers.base import Address, Provider, Webhook
from portal.providers.events import (
    ConnectionEvent,
    DeletionEvent,
    NumberChangeEvent,
    PhoneMessageEvent,
    ProviderEvent,
    ReplyEvent,
    StandingEvent,
    StatusEvent,
    TemplateEvent,
    WarningEvent,
)
from portal.providers.shared_webhook import SharedWebhook
from portal.senders import templates
from portal.senders.models import Sender
from portal.whatsapp_inbound import phone_messages, replies, statuses

MAX_BODY_BYTES = 4 * 2**20
"""Meta's batches reach 3 MB."""
MOST_SIGNERS = 8
"""How many other senders' secrets are tried on one request. Each try reads the whole body."""


class NotJsonError(Exception):
    pass


def sender_at(session: Session, provider: Provider, public_id: uuid.UUID) -> Sender:
    sender: Sender | None = session.scalar(*_with_public_id(public_id))
    if sender is None or sender.provider != provider:
        raise NotFoundError
    return sender


@built_once
def _with_public_id(public_id: uuid.UUID) -> Select[Sender]:
    return select(Sender).where(Sender.public_id == public_id)


def signer_of(session: Session, owner: Sender, webhook: Webhook, body: bytes, proof: str) -> Sender | None:
    """The sender whose secret proves the request: the URL's owner or, at a shared address, one that it is about.

    The owner may have changed its secret since the others came to rely on its address.
    """
    if webhook.is_authentic(owner.provider_settings(), body, proof):
        return owner
    if not (proof and isinstance(webhook, SharedWebhook) and (addresses := webhook.glance(body))):
        return None
    is_named = or_(*(Sender.options[each.setting].astext == each.value for each in addresses))
    named = select(Sender).where(Sender.provider == owner.provider, Sender.id != owner.id, is_named)
    others = session.scalars(named.order_by(Sender.id).limit(MOST_SIGNERS))
    return next((each for each in others if webhook.is_authentic(each.provider_settings(), body, proof)), None)


def receive(session: Session, sender: Sender, webhook: Webhook, body: bytes, proof: str) -> None:
    """Applies an authentic request. One webhook may serve several numbers, so it may concern other senders too."""

    @functools.cache
    def addressees(address: Address | None) -> list[Sender]:
        if address is None or address.value is None:
            return [sender]
        if address.setting == webhook.number_setting and sender.options.get(address.setting) == address.value:
            return [sender]
        named = select(Sender).where(
            Sender.provider == sender.provider, Sender.options[address.setting].astext == address.value
        )
        return [
            other
            for other in session.scalars(named.order_by(Sender.id))
            if other.organization_id == sender.organization_id
            or webhook.is_authentic(other.provider_settings(), body, proof)
        ]

    addressed = webhook.read(_parse(body))
    _take_in(session, ((addressee, event) for address, event in addressed for addressee in addressees(address)))


def _parse(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise NotJsonError from None


def _take_in(session: Session, batch: Iterable[tuple[Sender, ProviderEvent]]) -> None:
    """Applies each event in a transaction of its own, so no lock is held for a batch. A repeat changes nothing."""
    # Customers' words go first: an opt-out must not wait behind a thousand receipts.
    for sender, event in sorted(batch, key=lambda piece: not isinstance(piece[1], ReplyEvent | NumberChangeEvent)):
        match event:
            case ReplyEvent():
                replies.hear(session, sender, event)
            case NumberChangeEvent():
                replies.note_number_change(session, sender, event)
            case PhoneMessageEvent():
                phone_messages.note(session, sender, event)
            case DeletionEvent():
                replies.note_deletion(session, sender, event)
            case StatusEvent():
                statuses.note(session, sender, event)
            case ConnectionEvent():
                sender_health.note_health(session, sender, event.fault)
            case TemplateEvent():
                sender_service.note_template_event(session, sender, event)
            case StandingEvent():
                templates.ask_for_sync(session, sender)
            case WarningEvent():
                sender_warnings.note(session, sender, event)
