"""Authenticates a provider's webhook, and hands each piece of news to the sender that it is about."""

import functools
import hmac
import json
import uuid
from collections.abc import Iterable
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.core.database import lock_organization, use_case
from portal.core.errors import NotFoundError
from portal.journeys import scheduling
from portal.journeys.services import senders as sender_service
from portal.providers import evolution_webhooks, meta_webhooks
from portal.providers.events import ConnectionEvent, ProviderEvent, ReplyEvent, StatusEvent, TemplateEvent
from portal.providers.meta_webhooks import Address
from portal.senders import templates
from portal.senders.models import Sender
from portal.senders.rules import Provider
from portal.whatsapp_inbound import replies, statuses

MAX_BODY_BYTES = 4 * 2**20
"""Meta's batches reach 3 MB."""


class NotJsonError(Exception):
    pass


def sender_at(session: Session, provider: Provider, public_id: uuid.UUID) -> Sender:
    sender = session.scalar(select(Sender).where(Sender.public_id == public_id, Sender.provider == provider))
    if sender is None:
        raise NotFoundError
    return sender


def knows_secret(sender: Sender, setting: str, given: str) -> bool:
    secret = sender.provider_settings().get(setting, "")
    return bool(secret) and hmac.compare_digest(secret.encode(), given.encode())


def is_signed_for(sender: Sender, body: bytes, signature: str) -> bool:
    secret = sender.provider_settings().get("app_secret", "")
    expected = meta_webhooks.signature_of(secret, body)
    return bool(secret) and hmac.compare_digest(expected.encode(), signature.lower().encode())


def receive_from_evolution(session: Session, sender: Sender, body: bytes) -> None:
    _take_in(session, ((sender, event) for event in evolution_webhooks.read(_parse(body))))


def receive_from_meta(session: Session, sender: Sender, body: bytes, signature: str) -> None:
    """A Meta app has one webhook for all its numbers, so a batch may concern other senders than the URL's."""

    @functools.cache
    def addressees(address: Address) -> list[Sender]:
        is_about_a_number = address.setting == "phone_number_id"
        if address.value is None or (is_about_a_number and sender.options.get(address.setting) == address.value):
            return [sender]
        named = select(Sender).where(
            Sender.provider == Provider.META, Sender.options[address.setting].astext == address.value
        )
        return [
            other
            for other in session.scalars(named.order_by(Sender.id))
            if other.organization_id == sender.organization_id or is_signed_for(other, body, signature)
        ]

    addressed = meta_webhooks.read(_parse(body))
    _take_in(session, ((addressee, event) for address, event in addressed for addressee in addressees(address)))


def _parse(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise NotJsonError from None


def _take_in(session: Session, batch: Iterable[tuple[Sender, ProviderEvent]]) -> None:
    """Each piece commits by itself, so no lock is held for a whole batch. Repeating one changes nothing."""
    # Customers' words go first: an opt-out must not wait behind a thousand receipts.
    for sender, event in sorted(batch, key=lambda piece: not isinstance(piece[1], ReplyEvent)):
        match event:
            case ReplyEvent():
                replies.hear(session, sender, event)
            case StatusEvent():
                statuses.note(session, sender, event)
            case ConnectionEvent():
                sender_service.note_health(session, sender, event.fault)
            case TemplateEvent():
                _note_template(session, sender, event)


@use_case
def _note_template(session: Session, sender: Sender, event: TemplateEvent) -> None:
    lock_organization(session, sender.organization_id)
    templates.note_status(sender, event.name, event.language, event.status)
    scheduling.release_waiting(session, sender.organization_id)
