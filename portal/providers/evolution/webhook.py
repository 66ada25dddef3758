"""Reads Evolution API's webhooks. Only `event` and `data` are looked at: the envelope may hold the instance's token."""

from collections.abc import Callable, Iterator
from typing import Any

from portal.providers.base import Values, Webhook, is_secret
from portal.providers.events import (
    ConnectionEvent,
    Content,
    ProviderEvent,
    ReplyEvent,
    Status,
    StatusEvent,
    dig,
    first_text,
    identifier,
    instant,
    items,
    phone_of,
)
from portal.providers.whatsapp import Fault

_STATUSES: dict[str | None, Status] = {
    "SERVER_ACK": Status.SENT,
    "DELIVERY_ACK": Status.DELIVERED,
    "READ": Status.READ,
    "PLAYED": Status.READ,
    "ERROR": Status.FAILED,
}
_CONTENTS = {
    "conversation": Content.TEXT,
    "extendedTextMessage": Content.TEXT,
    "buttonsResponseMessage": Content.TEXT,
    "templateButtonReplyMessage": Content.TEXT,
    "imageMessage": Content.IMAGE,
    "audioMessage": Content.AUDIO,
    "videoMessage": Content.VIDEO,
    "documentMessage": Content.DOCUMENT,
    "stickerMessage": Content.STICKER,
    "locationMessage": Content.LOCATION,
    "reactionMessage": Content.REACTION,
}
_PAYLOADS = {"buttonsResponseMessage": "selectedButtonId", "templateButtonReplyMessage": "selectedId"}


class EvolutionWebhook(Webhook):
    proof_header = "X-Hook-Secret"
    refusal = "X-Hook-Secret is not this sender's webhook secret."

    def is_authentic(self, values: Values, body: bytes, proof: str) -> bool:
        return is_secret(values.get("webhook_secret", ""), proof)

    def read(self, payload: Any) -> Iterator[tuple[None, ProviderEvent]]:
        return ((None, event) for event in read(payload))


def read(payload: Any) -> Iterator[ProviderEvent]:
    if reader := _READERS.get(identifier(dig(payload, "event"))):
        yield from filter(None, map(reader, items(payload, "data") or [dig(payload, "data")]))


def _status(data: Any) -> StatusEvent | None:
    message_id, status = identifier(dig(data, "keyId")), _STATUSES.get(identifier(dig(data, "status")))
    if message_id is None or status is None or dig(data, "fromMe") is False:
        return None
    return StatusEvent(message_id, status, user_id=_account("lid", dig(data, "remoteJid")))


def _message(data: Any) -> ReplyEvent | None:
    key = dig(data, "key")
    jids = dig(key, "remoteJid"), dig(key, "remoteJidAlt")
    # Groups, broadcasts and channels have other domains.
    is_person = _account("s.whatsapp.net", jids[0]) or _account("lid", jids[0])
    message = dig(data, "message", "ephemeralMessage", "message") or dig(data, "message")
    message_id = identifier(dig(key, "id"))
    if message_id is None or not is_person or dig(key, "fromMe") or dig(message, "protocolMessage"):
        return None
    phone, user_id = phone_of(_account("s.whatsapp.net", *jids)), _account("lid", *jids)
    if not (phone or user_id):
        return None
    kind = next((kind for kind in _CONTENTS if dig(message, kind)), "")
    part = dig(message, kind)
    text = first_text(part, *(dig(part, name) for name in ("text", "caption", "selectedDisplayText")))
    content = _CONTENTS.get(kind, Content.OTHER)
    payload = first_text(dig(part, _PAYLOADS[kind])) if kind in _PAYLOADS else None
    return ReplyEvent(message_id, phone, user_id, content, text, instant(dig(data, "messageTimestamp")), payload)


def _account(domain: str, *jids: Any) -> str | None:
    """The account of the first jid in that domain. A jid reads `account:device@domain`, the device optional."""
    ours = (jid for jid in filter(None, map(identifier, jids)) if jid.endswith(f"@{domain}"))
    return next((jid.partition("@")[0].partition(":")[0] for jid in ours), None) or None


def _connection(data: Any) -> ConnectionEvent | None:
    """Reads a change of connection. `connecting` is ignored: it precedes both a recovery and a failure."""
    match dig(data, "state"):
        case "open":
            return ConnectionEvent(None)
        case "close" | "refused":
            return ConnectionEvent(Fault.DISCONNECTED)
    return None


_READERS: dict[str | None, Callable[[Any], ProviderEvent | None]] = {
    "messages.update": _status,
    "messages.upsert": _message,
    "connection.update": _connection,
}
