"""Reads Evolution API's webhooks. Only `event` and `data` are looked at: the envelope may hold the instance's token."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

from portal.providers.base import REPLACED_SECRETS, Values, Webhook, is_secret
from portal.providers.events import (
    Attachment,
    ConnectionEvent,
    Content,
    DeletionEvent,
    PhoneMessageEvent,
    ProviderEvent,
    ReplyEvent,
    Status,
    StatusEvent,
    dig,
    first_text,
    identifier,
    instant,
    items,
    number,
    phone_of,
)
from portal.providers.evolution.transport import SECRET_HEADER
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
_WITH_FILES = ("imageMessage", "audioMessage", "documentMessage")
_PAYLOADS = {"buttonsResponseMessage": "selectedButtonId", "templateButtonReplyMessage": "selectedId"}


class EvolutionWebhook(Webhook):
    proof_header = SECRET_HEADER
    refusal = "X-Hook-Secret is not this sender's webhook secret."
    registered_secret = "webhook_secret"

    def is_authentic(self, values: Values, body: bytes, proof: str) -> bool:
        secrets = values.get("webhook_secret", ""), *values.get(REPLACED_SECRETS, "").split()
        return any(is_secret(secret, proof) for secret in secrets)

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


def _message(data: Any) -> ReplyEvent | PhoneMessageEvent | None:
    message = dig(data, "message")
    for wrapper in ("ephemeralMessage", "documentWithCaptionMessage"):
        message = dig(message, wrapper, "message") or message
    message_id, (phone, user_id) = identifier(dig(data, "key", "id")), _customer(dig(data, "key"))
    if message_id is None or not (phone or user_id) or dig(message, "protocolMessage"):
        return None
    content, text, payload = _said_in(message)
    at, attachment = instant(dig(data, "messageTimestamp")), _attachment(message_id, message)
    if dig(data, "key", "fromMe"):
        return PhoneMessageEvent(message_id, phone, user_id, content, text, at, attachment=attachment)
    quoted = _quoted_id(data, message)
    return ReplyEvent(message_id, phone, user_id, content, text, at, payload, replies_to=quoted, attachment=attachment)


def _attachment(message_id: str, message: Any) -> Attachment | None:
    if (part := next(filter(None, (dig(message, kind) for kind in _WITH_FILES)), None)) is None:
        return None
    size = number(dig(part, "fileLength")) or number(dig(part, "fileLength", "low"))  # It may come in two halves.
    return Attachment(message_id, first_text(dig(part, "mimetype")), first_text(dig(part, "fileName")), size)


def _quoted_id(data: Any, message: Any) -> str | None:
    """Evolution lifts a text's context out of the message. Other kinds of content keep theirs."""
    holders = data, *(dig(message, kind) for kind in _CONTENTS)
    return next(filter(None, (identifier(dig(each, "contextInfo", "stanzaId")) for each in holders)), None)


def _edit(data: Any) -> ReplyEvent | DeletionEvent | None:
    """Reads WhatsApp's own notice. Its key is as the editor's phone sees it, so it may not say who that is."""
    if dig(data, "type") in ("REVOKE", 0):
        return _deletion(dig(data, "key"))
    original_id, message = identifier(dig(data, "key", "id")), dig(data, "editedMessage")
    if original_id is None or not isinstance(message, dict):
        return None
    content, text, _ = _said_in(message)
    milliseconds = str(dig(data, "timestampMs"))
    # It has no id of its own, and a repetition must be recognised.
    made_up_id = "edit:" + hashlib.sha256(ascii((original_id, milliseconds, text)).encode()).hexdigest()
    phone, user_id = _author(dig(data, "key"))
    return ReplyEvent(made_up_id, phone, user_id, content, text, instant(milliseconds[:-3]), edit_of=original_id)


def _deletion(key: Any) -> DeletionEvent | None:
    return DeletionEvent(message_id) if (message_id := identifier(dig(key, "id"))) else None


def _author(key: Any) -> tuple[str | None, str | None]:
    """The phone and the user id of the customer who wrote, or neither if no customer did."""
    return (None, None) if dig(key, "fromMe") else _customer(key)


def _customer(key: Any) -> tuple[str | None, str | None]:
    """The phone and the user id of the person whose chat it is."""
    jids = dig(key, "remoteJid"), dig(key, "remoteJidAlt")
    # Groups, broadcasts and channels have other domains.
    if not (_account("s.whatsapp.net", jids[0]) or _account("lid", jids[0])):
        return None, None
    return phone_of(_account("s.whatsapp.net", *jids)), _account("lid", *jids)


def _said_in(message: Any) -> tuple[Content, str, str | None]:
    """A message's kind of content, its text, and the payload of the button that was tapped."""
    kind = next((kind for kind in _CONTENTS if dig(message, kind)), "")
    part = dig(message, kind)
    text = first_text(part, *(dig(part, name) for name in ("text", "caption", "selectedDisplayText")))
    payload = first_text(dig(part, _PAYLOADS[kind])) if kind in _PAYLOADS else None
    return _CONTENTS.get(kind, Content.OTHER), text, payload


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
    "messages.edited": _edit,
    "messages.delete": _deletion,
    "connection.update": _connection,
}
