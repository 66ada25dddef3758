"""What every WhatsApp provider looks like from the inside."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol

MAX_TEXT_LENGTH = 4096
MAX_CAPTION_LENGTH = 1024
MAX_MEDIA_MEGABYTES = 16
MAX_MEDIA_BYTES = MAX_MEDIA_MEGABYTES * 2**20


@dataclass(frozen=True)
class Image:
    """A JPEG, within every provider's limits."""

    digest: str
    """The SHA-256 of its content, in hex."""
    content: bytes = field(repr=False, compare=False)


@dataclass(frozen=True)
class Document:
    """A PDF."""

    name: str = field(repr=False)
    content: bytes = field(repr=False)


@dataclass(frozen=True)
class Message:
    phone: str
    text: str
    attempt_id: str
    template: dict[str, Any] | None = None
    """For a provider with templates; the others send `text`, which reads the same."""
    image: Image | None = None
    """The template's header, which the transport adds to its components; or a picture with `text` as its caption."""
    document: Document | None = None
    """It too has `text` as its caption."""


class Result(StrEnum):
    ACCEPTED = "accepted"
    NOT_SENT = "not_sent"
    """Certain: another attempt cannot duplicate it."""
    MAYBE_SENT = "maybe_sent"
    """Never tried again by the system's own decision."""


class Fault(StrEnum):
    UNREACHABLE = "provider_unreachable"
    UNAVAILABLE = "provider_unavailable"
    NO_ANSWER = "provider_no_answer"
    UNCLEAR_ANSWER = "provider_unclear_answer"
    NOT_ON_WHATSAPP = "not_on_whatsapp"
    REJECTED = "provider_rejected"
    NOT_CONFIGURED = "provider_not_configured"
    BAD_CREDENTIALS = "bad_credentials"
    DISCONNECTED = "sender_disconnected"
    RESTRICTED = "sender_restricted"
    ACCOUNT_INCOMPLETE = "account_incomplete"
    RATE_LIMITED = "rate_limited"
    RECIPIENT_RATE_LIMITED = "recipient_rate_limited"
    WINDOW_CLOSED = "window_closed"
    WITHHELD = "withheld"
    OPTED_OUT = "opted_out"
    BAD_PARAMETERS = "bad_parameters"
    TEMPLATE_UNAVAILABLE = "template_unavailable"
    COUNTRY_REFUSED = "country_refused"
    MARKETING_OFF = "marketing_off"
    FAILING_RECEIPTS = "failing_receipts"
    RECONNECTING = "sender_reconnecting"
    UNSUPPORTED_INSTANCE = "unsupported_instance"

    @property
    def is_temporary(self) -> bool:
        return self in (
            Fault.UNREACHABLE,
            Fault.UNAVAILABLE,
            Fault.RATE_LIMITED,
            Fault.RECIPIENT_RATE_LIMITED,
            Fault.RECONNECTING,
        )

    @property
    def stops_sender(self) -> bool:
        """Whether no message will go through this sender until somebody mends it."""
        return self in (
            Fault.NOT_CONFIGURED,
            Fault.BAD_CREDENTIALS,
            Fault.DISCONNECTED,
            Fault.RESTRICTED,
            Fault.ACCOUNT_INCOMPLETE,
            Fault.UNSUPPORTED_INSTANCE,
        )


class ProviderError(Exception):
    """A call that sends no message has failed."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault)
        self.fault = fault


class MediaTooLargeError(Exception):
    """A customer's file is over `MAX_MEDIA_BYTES`."""


class TemplateFlaw(StrEnum):
    TOO_LONG = "too_long"
    BAD_FORMAT = "bad_format"
    TOO_MANY_VARIABLES = "too_many_variables"
    VARIABLE_AT_AN_END = "variable_at_an_end"
    NAME_TAKEN = "name_taken"
    QUOTA = "quota"
    BAD_PICTURE = "bad_picture"
    OTHER = "other"


class TemplateRefusedError(Exception):
    """The provider would not take a template for review."""

    def __init__(self, flaw: TemplateFlaw, code: int) -> None:
        super().__init__(flaw, code)
        self.flaw, self.code = flaw, code


@dataclass(frozen=True)
class Outcome:
    result: Result
    message_id: str | None = None
    fault: Fault | None = None
    detail: str | None = None
    """A status or error code. Never the provider's own text, which may quote a token or a customer."""
    is_under_review: bool = False
    """Whether the provider accepted it, but holds it back while it judges the template."""


class Transport(Protocol):
    def send(self, message: Message) -> Outcome:
        """Makes at most one attempt, and reports a failure as an outcome instead of raising."""

    def check(self) -> Fault | None:
        """Asks the provider whether this sender could send now."""

    def connect_webhook(self, url: str) -> None:
        """Has the provider report receipts and replies there. Raises ProviderError."""
