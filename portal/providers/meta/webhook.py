"""Reads the Cloud API's webhooks. An item that makes no sense is skipped, and costs its neighbours nothing."""

import hmac
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from portal.core.i18n import lazy
from portal.providers.base import Address, Values, Webhook, is_secret
from portal.providers.events import (
    Content,
    ProviderEvent,
    ReplyEvent,
    Status,
    StatusEvent,
    TemplateEvent,
    dig,
    first_text,
    identifier,
    instant,
    items,
    number,
    phone_of,
)

_STATUSES: dict[str | None, Status] = {**{status.value: status for status in Status}, "played": Status.READ}
_CONTENTS = {
    "text": Content.TEXT,
    "button": Content.TEXT,
    "interactive": Content.TEXT,
    "image": Content.IMAGE,
    "audio": Content.AUDIO,
    "video": Content.VIDEO,
    "document": Content.DOCUMENT,
    "sticker": Content.STICKER,
    "location": Content.LOCATION,
    "reaction": Content.REACTION,
}
_PREFERENCES: dict[str | None, Content] = {"stop": Content.MARKETING_STOPPED, "resume": Content.MARKETING_RESUMED}
# These say nothing of whether the template can be sent: a flag is a warning, and a lock forbids editing.
_NO_CHANGE_OF_STATUS = ("FLAGGED", "LOCKED")


class MetaWebhook(Webhook):
    proof_header = "X-Hub-Signature-256"
    refusal = "X-Hub-Signature-256 was not made with this sender's app secret."
    advice = lazy(
        "First give Meta's app dashboard this URL and your verify token, and subscribe to messages, "
        "user_preferences and message_template_status_update."
    )
    number_setting = "phone_number_id"
    has_handshake = True

    def is_authentic(self, values: Values, body: bytes, proof: str) -> bool:
        secret = values.get("app_secret", "")
        return bool(secret) and is_secret(signature_of(secret, body), proof.lower())

    def read(self, payload: Any) -> Iterator[tuple[Address, ProviderEvent]]:
        return read(payload)

    def handshake(self, values: Values, query: Mapping[str, str]) -> str | None:
        knows_token = is_secret(values.get("verify_token", ""), query.get("hub.verify_token", ""))
        return query.get("hub.challenge", "") if knows_token and query.get("hub.mode") == "subscribe" else None


def signature_of(app_secret: str, body: bytes) -> str:
    return "sha256=" + hmac.digest(app_secret.encode(), body, "sha256").hex()


def read(payload: Any) -> Iterator[tuple[Address, ProviderEvent]]:
    for entry in items(payload, "entry"):
        for change in items(entry, "changes"):
            value = dig(change, "value")
            if dig(change, "field") == "message_template_status_update" and (template := _template(value)):
                yield Address("waba_id", identifier(dig(entry, "id"))), template
            address = Address("phone_number_id", identifier(dig(value, "metadata", "phone_number_id")))
            for name, reader in (("messages", _message), ("user_preferences", _preference), ("statuses", _status)):
                yield from ((address, event) for item in items(value, name) if (event := reader(item)))


def _status(item: Any) -> StatusEvent | None:
    message_id, status = identifier(dig(item, "id")), _STATUSES.get(identifier(dig(item, "status")))
    if message_id is None or status is None:
        return None
    try:
        attempt_id = uuid.UUID(identifier(dig(item, "biz_opaque_callback_data")) or "")
    except ValueError:
        attempt_id = None
    code = next((number(dig(error, "code")) for error in items(item, "errors")), None)
    user_id = identifier(dig(item, "recipient_user_id"))
    return StatusEvent(message_id, status, instant(dig(item, "timestamp")), attempt_id, code, user_id)


def _message(item: Any) -> ReplyEvent | None:
    message_id, kind = identifier(dig(item, "id")), identifier(dig(item, "type")) or ""
    phone, user_id = phone_of(dig(item, "from")), identifier(dig(item, "from_user_id"))
    if message_id is None or not (phone or user_id) or kind == "system" or dig(item, "group_id"):
        return None
    part = dig(item, kind)
    text = first_text(
        *(dig(part, name) for name in ("body", "text", "caption", "emoji")),
        *(dig(part, name, "title") for name in ("button_reply", "list_reply")),
    )
    content = _CONTENTS.get(kind, Content.OTHER)
    if content is Content.TEXT and not text:
        content = Content.OTHER
    payloads = dig(part, "payload"), dig(part, "button_reply", "id"), dig(part, "list_reply", "id")
    payload = first_text(*payloads) if kind in ("button", "interactive") else None
    return ReplyEvent(message_id, phone, user_id, content, text, instant(dig(item, "timestamp")), payload)


def _preference(item: Any) -> ReplyEvent | None:
    phone, user_id = phone_of(dig(item, "wa_id")), identifier(dig(item, "user_id"))
    content = _PREFERENCES.get(identifier(dig(item, "value")))
    if content is None or not (phone or user_id):
        return None
    # It has no id of its own, and a repetition must be recognised.
    made_up_id = f"{content}:{phone or user_id}:{number(dig(item, 'timestamp'))}"
    return ReplyEvent(made_up_id, phone, user_id, content, at=instant(dig(item, "timestamp")))


def _template(value: Any) -> TemplateEvent | None:
    name, language, event = (
        identifier(dig(value, field)) for field in ("message_template_name", "message_template_language", "event")
    )
    if not (name and language and event) or event in _NO_CHANGE_OF_STATUS:
        return None
    return TemplateEvent(name, language.replace("-", "_"), "APPROVED" if event == "REINSTATED" else event)
