"""What a provider's webhook can tell us, in terms that are the same for all of them."""

import re
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any

from portal.core.text import clean
from portal.providers.concerns import Concern, Topic
from portal.providers.whatsapp import MAX_TEXT_LENGTH, Fault


class Status(StrEnum):
    SENT = "sent"
    FAILED = "failed"
    DELIVERED = "delivered"
    READ = "read"


class Content(StrEnum):
    TEXT = "text"
    IMAGE = "image"
    AUDIO = "audio"
    VIDEO = "video"
    DOCUMENT = "document"
    STICKER = "sticker"
    LOCATION = "location"
    REACTION = "reaction"
    OTHER = "other"
    MARKETING_STOPPED = "marketing_stopped"
    MARKETING_RESUMED = "marketing_resumed"
    NUMBER_CHANGED = "number_changed"


@dataclass(frozen=True)
class Pricing:
    """How the provider bills a message. It never states an amount."""

    category: str
    is_charged: bool


@dataclass(frozen=True)
class StatusEvent:
    message_id: str
    status: Status
    at: datetime | None = None
    attempt_id: uuid.UUID | None = None
    error_code: int | None = None
    user_id: str | None = None
    pricing: Pricing | None = None


@dataclass(frozen=True)
class Attachment:
    """A message's file, which is still with the provider. All but the reference is only what its author claims."""

    reference: str
    """What the provider's `fetch_media` takes."""
    media_type: str = ""
    name: str = ""
    size: int | None = None


@dataclass(frozen=True)
class ReplyEvent:
    """It has a phone, a user id or both: WhatsApp lets people hide their number. An edit may have neither."""

    message_id: str
    phone: str | None
    user_id: str | None
    content: Content
    text: str = ""
    at: datetime | None = None
    payload: str | None = None
    """Set when a button was tapped, and `text` is its label."""
    edit_of: str | None = None
    """The id of the message that now reads like this."""
    replies_to: str | None = None
    """The id of the message that it quotes, or whose button was tapped."""
    attachment: Attachment | None = None


@dataclass(frozen=True)
class PhoneMessageEvent:
    """Somebody wrote to a customer on the shop's own phone. The phone and the user id are the customer's."""

    message_id: str
    phone: str | None
    user_id: str | None
    content: Content
    text: str = ""
    at: datetime | None = None
    edit_of: str | None = None
    attachment: Attachment | None = None


@dataclass(frozen=True)
class DeletionEvent:
    message_id: str


@dataclass(frozen=True)
class NumberChangeEvent:
    """A person moved their WhatsApp to another number. Either number may be hidden."""

    message_id: str
    old_phone: str | None
    old_user_id: str | None
    new_phone: str | None
    new_user_id: str | None
    at: datetime | None = None


@dataclass(frozen=True)
class ConnectionEvent:
    fault: Fault | None


@dataclass(frozen=True)
class TemplateEvent:
    """Something about a template changed. Its status and category are there only if the event states them."""

    name: str
    language: str
    status: str | None
    category: str | None = None
    at: datetime | None = None
    rejection: str | None = None
    """A code, such as `INVALID_FORMAT`."""
    advice: str = ""
    """What is wrong and how to mend it, in the provider's words."""


@dataclass(frozen=True)
class WarningEvent:
    topic: Topic
    concern: Concern | None
    """None when all is well again."""
    text: str = ""
    """The cause, in the provider's words."""
    at: datetime | None = None
    fault: Fault | None = None
    """Set if no message can go meanwhile."""
    until: datetime | None = None
    lasts: timedelta = timedelta(days=7)
    """When it grows old, if it has no stated end."""


@dataclass(frozen=True)
class StandingEvent:
    """A number's quality or daily limit may have changed."""


ProviderEvent = (
    StatusEvent
    | ReplyEvent
    | PhoneMessageEvent
    | DeletionEvent
    | NumberChangeEvent
    | ConnectionEvent
    | TemplateEvent
    | WarningEvent
    | StandingEvent
)


def dig(node: Any, *path: str) -> Any:
    """The value at that path, or None wherever the payload has another shape than the documented one."""
    for name in path:
        node = node.get(name) if isinstance(node, dict) else None
    return node


def items(node: Any, name: str) -> list[Any]:
    return found if isinstance(found := dig(node, name), list) else []


def identifier(value: Any) -> str | None:
    return value if isinstance(value, str) and re.fullmatch(r"[\x21-\x7e]{1,512}", value) else None


def number(value: Any) -> int | None:
    """Providers write whole numbers with and without quotes."""
    return int(value) if isinstance(value, int | str) and re.fullmatch(r"[0-9]{1,10}", str(value)) else None


def instant(value: Any) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if (seconds := number(value)) else None


def phone_of(digits: Any) -> str | None:
    """A phone from WhatsApp's digits, which always include the country code."""
    return f"+{digits.lstrip('+')}" if isinstance(digits, str) and re.fullmatch(r"\+?[0-9]{8,15}", digits) else None


def first_text(*candidates: Any) -> str:
    return next((clean(text).strip()[:MAX_TEXT_LENGTH] for text in candidates if isinstance(text, str) and text), "")
