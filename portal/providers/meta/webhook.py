"""Reads the Cloud API's webhooks. An item that makes no sense is skipped, and costs its neighbours nothing."""

import hmac
import re
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from portal.core.i18n import lazy
from portal.core.phones import match_key
from portal.providers.base import Address, Values, is_secret
from portal.providers.events import (
    Attachment,
    Content,
    DeletionEvent,
    NumberChangeEvent,
    PhoneMessageEvent,
    Pricing,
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
from portal.providers.meta import account
from portal.providers.shared_webhook import SharedWebhook

FIELDS = ("messages", "user_preferences", "smb_message_echoes", *account.FIELDS)
"""The webhook fields that are read."""
NEEDED_FIELDS = ("messages", "user_preferences", "account_update", "message_template_status_update")
"""Those that bring messages, opt-outs, restrictions and templates' states. The hourly sync makes up for the rest."""
GLANCE_BYTES, GLANCE_ADDRESSES = 64 * 2**10, 8
_IDS = {
    "phone_number_id": re.compile(rb'"phone_number_id": ?"([\w-]{1,40})"'),
    "waba_id": re.compile(rb'"id": ?"([\w-]{1,40})"'),
}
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
_NUMBER_CHANGES = ("user_changed_number", "customer_changed_number", "user_changed_user_id")


class MetaWebhook(SharedWebhook):
    proof_header = "X-Hub-Signature-256"
    refusal = "X-Hub-Signature-256 was not made with this sender's app secret."
    advice = lazy(
        "The portal gives this URL to your Meta app. If Meta refuses, enter it and your verify token in the app's "
        "dashboard, subscribe to %(fields)s, and connect again.",
        fields=", ".join(FIELDS),
    )
    reach = lazy(
        "At Meta, the webhook's address belongs to the whole app. Connecting makes it the portal's for every number "
        "and account of that app, except those with an address of their own."
    )
    number_setting = "phone_number_id"
    has_handshake = repeats_attempt_id = True

    def is_authentic(self, values: Values, body: bytes, proof: str) -> bool:
        secret = values.get("app_secret", "")
        return bool(secret) and is_secret(signature_of(secret, body), proof.lower())

    def is_shared_by(self, values: Values, other: Values) -> bool:
        return is_secret(values.get("app_secret", ""), other.get("app_secret", ""))

    def glance(self, body: bytes) -> list[Address]:
        """The numbers that the body begins with or, if it is about none, the accounts."""
        for setting, pattern in _IDS.items():
            if found := list(dict.fromkeys(pattern.findall(body, 0, GLANCE_BYTES))):
                return [Address(setting, each.decode()) for each in found[:GLANCE_ADDRESSES]]
        return []

    def read(self, payload: Any) -> Iterator[tuple[Address, ProviderEvent]]:
        return read(payload)

    def handshake(self, values: Values, query: Mapping[str, str]) -> str | None:
        knows_token = is_secret(values.get("verify_token", ""), query.get("hub.verify_token", ""))
        return query.get("hub.challenge", "") if knows_token and query.get("hub.mode") == "subscribe" else None


def signature_of(app_secret: str, body: bytes) -> str:
    return "sha256=" + hmac.digest(app_secret.encode(), body, "sha256").hex()


def read(payload: Any) -> Iterator[tuple[Address, ProviderEvent]]:
    for entry in items(payload, "entry"):
        waba, at = Address("waba_id", identifier(dig(entry, "id"))), instant(dig(entry, "time"))
        for change in items(entry, "changes"):
            value = dig(change, "value")
            yield from ((waba, event) for event in account.read_change(dig(change, "field"), value, at))
            address = Address("phone_number_id", identifier(dig(value, "metadata", "phone_number_id")))
            if errors := account.read_errors(value, at):
                yield address, errors
            yield from ((address, event) for event in _about_people(value) if event)


class _Person(NamedTuple):
    phone: str | None
    user_id: str | None

    @classmethod
    def named_in(cls, item: Any, phone_field: str, user_id_field: str) -> "_Person":
        return cls(phone_of(dig(item, phone_field)), identifier(dig(item, user_id_field)))

    @property
    def keys(self) -> tuple[str | None, str | None]:
        return self.phone and match_key(self.phone), self.user_id

    def may_be(self, other: "_Person") -> bool:
        return all(not (one and two) or one == two for one, two in zip(self.keys, other.keys, strict=True))


def _about_people(value: Any) -> Iterator[ProviderEvent | None]:
    """Reads each item with its person. `contacts` may know the phone or the user id that the item lacks."""
    contacts = {_Person.named_in(each, "wa_id", "user_id") for each in items(value, "contacts")}
    by_key = {key: contact for contact in contacts for key in contact.keys if key}
    only = next(iter(contacts)) if len(contacts) == 1 else None
    for name, phone_field, user_id_field, reader in (
        ("messages", "from", "from_user_id", _message),
        ("message_echoes", "to", "to_user_id", _phone_message),
        ("user_preferences", "wa_id", "user_id", _preference),
        ("statuses", "recipient_id", "recipient_user_id", _status),
    ):
        people = [(item, _Person.named_in(item, phone_field, user_id_field)) for item in items(value, name)]
        are_one_persons = len({person for _, person in people}) == 1
        for item, person in people:
            contact = next((by_key[key] for key in person.keys if key in by_key), only if are_one_persons else None)
            if contact and contact.may_be(person):
                yield reader(item, _Person(person.phone or contact.phone, person.user_id or contact.user_id))
            else:
                yield reader(item, person)


def _status(item: Any, recipient: _Person) -> StatusEvent | None:
    message_id, status = identifier(dig(item, "id")), _STATUSES.get(identifier(dig(item, "status")))
    if message_id is None or status is None:
        return None
    try:
        attempt_id = uuid.UUID(identifier(dig(item, "biz_opaque_callback_data")) or "")
    except ValueError:
        attempt_id = None
    code = next((number(dig(error, "code")) for error in items(item, "errors")), None)
    at = instant(dig(item, "timestamp"))
    return StatusEvent(message_id, status, at, attempt_id, code, recipient.user_id, _pricing(dig(item, "pricing")))


def _pricing(stated: Any) -> Pricing | None:
    """Meta is withdrawing `billable`, so it counts only where there is no `type`."""
    if (category := identifier(dig(stated, "category"))) is None:
        return None
    kind = identifier(dig(stated, "type"))
    return Pricing(category.lower(), not kind.startswith("free") if kind else dig(stated, "billable") is not False)


def _message(item: Any, author: _Person) -> ProviderEvent | None:
    message_id, kind = identifier(dig(item, "id")), identifier(dig(item, "type")) or ""
    if message_id is None or dig(item, "group_id"):
        return None
    if kind == "system":
        return _number_change(message_id, item)
    original_id = identifier(dig(item, kind, "original_message_id"))
    if kind == "revoke":
        return DeletionEvent(original_id) if original_id else None
    if not any(author):
        return None
    content, text, payload = _said_in(dig(item, "edit", "message") if kind == "edit" else item)
    at, replies_to = instant(dig(item, "timestamp")), identifier(dig(item, "context", "id"))
    return ReplyEvent(message_id, *author, content, text, at, payload, original_id, replies_to, _attachment(item))


def _phone_message(item: Any, recipient: _Person) -> ProviderEvent | None:
    """Reads what was typed in the Business app, which has the shape of a customer's message."""
    if not isinstance(said := _message(item, recipient), ReplyEvent):
        return said if isinstance(said, DeletionEvent) else None
    return PhoneMessageEvent(
        said.message_id, *recipient, said.content, said.text, said.at, said.edit_of, said.attachment
    )


def _attachment(message: Any) -> Attachment | None:
    part = dig(message, identifier(dig(message, "type")) or "")
    if (media_id := identifier(dig(part, "id"))) is None:
        return None
    return Attachment(media_id, first_text(dig(part, "mime_type")), first_text(dig(part, "filename")))


def _said_in(message: Any) -> tuple[Content, str, str | None]:
    """A message's kind of content, its text, and the payload of the button that was tapped."""
    kind = identifier(dig(message, "type")) or ""
    part = dig(message, kind)
    text = first_text(
        *(dig(part, name) for name in ("body", "text", "caption", "emoji")),
        *(dig(part, name, "title") for name in ("button_reply", "list_reply")),
    )
    content = _CONTENTS.get(kind, Content.OTHER)
    if content is Content.TEXT and not text:
        content = Content.OTHER
    payloads = dig(part, "payload"), dig(part, "button_reply", "id"), dig(part, "list_reply", "id")
    return content, text, first_text(*payloads) if kind in ("button", "interactive") else None


def _number_change(message_id: str, item: Any) -> NumberChangeEvent | None:
    system = dig(item, "system")
    old = _Person(phone_of(dig(item, "from")), identifier(dig(system, "previous_user_id")))
    new = _Person.named_in(system, "wa_id", "user_id")
    if dig(system, "type") not in _NUMBER_CHANGES or not any(old):
        return None
    return NumberChangeEvent(message_id, *old, *new, instant(dig(item, "timestamp")))


def _preference(item: Any, person: _Person) -> ReplyEvent | None:
    content = _PREFERENCES.get(identifier(dig(item, "value")))
    if content is None or not any(person):
        return None
    # It has no id of its own, and a repetition must be recognised.
    made_up_id = f"{content}:{person.phone or person.user_id}:{number(dig(item, 'timestamp'))}"
    return ReplyEvent(made_up_id, *person, content, at=instant(dig(item, "timestamp")))
