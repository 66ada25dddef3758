"""What a WhatsApp provider declares: its settings, its abilities, its transport and its webhook."""

import hmac
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from typing import Any, ClassVar

from portal.core.registry import Member
from portal.providers.events import ProviderEvent, WarningEvent
from portal.providers.whatsapp import Fault, Image, Outcome, ProviderError, Result, Transport

Values = Mapping[str, str]
"""One sender's settings, secrets included."""
REPLACED_SECRETS = "replaced_secrets"
"""Among the values: earlier webhook secrets that the provider may still be using, separated by spaces."""


@dataclass(frozen=True)
class Setting:
    name: str
    label: str
    secret: bool = True
    pattern: str = r"[\x21-\x7e]{1,2000}"
    """Secrets travel in HTTP headers, and the other settings in a URL's path."""


@dataclass(frozen=True)
class Pace:
    """The provider's own limit on one number."""

    per_second: int
    burst: int
    """How many unused turns may be saved up."""
    most_in_a_second: int


@dataclass(frozen=True)
class Address:
    """Whom an event is for: the senders whose setting has this value."""

    setting: str
    value: str | None


@dataclass(frozen=True)
class Registration:
    """The webhook that a provider holds for a sender."""

    url: str | None
    """Where the sender's messages and receipts go."""
    has_secret: bool = False
    """Whether it has the sender's current secret."""
    reports_everything: bool = False
    others: tuple[str, ...] = ()
    """Addresses that do not get them, but that connecting would replace too. The most widely shared is last."""

    @property
    def urls(self) -> tuple[str, ...]:
        return (self.url, *self.others) if self.url else self.others

    @property
    def host(self) -> str:
        """All that may be shown of the URL: the rest may hold another program's secret."""
        return re.split(r"[/?#]", (self.url or "").split("//", 1)[-1])[0].rpartition("@")[2][:100]


@dataclass(frozen=True)
class Submitted:
    """The provider's first word on a template that it took for review."""

    status: str
    category: str


@dataclass(frozen=True)
class NumberFacts:
    """What a provider says of a number. Each is None if it did not say."""

    phone: str | None = None
    display_name: str | None = None
    quality: str | None = None
    """`GREEN`, `YELLOW` or `RED`."""
    tier: str | None = None
    """Such as `TIER_250`, `TIER_2K` or `TIER_UNLIMITED`."""


@dataclass(frozen=True)
class Finding:
    """One thing that the portal relies on, tried against a real account."""

    assumption: str
    holds: bool | None
    """None if it could not be tried."""
    detail: str = ""
    """What came instead, or why it was not tried. Never a secret."""


class Stage(StrEnum):
    """How far a number is from being paired."""

    MISSING = "missing"
    """The provider has no such instance."""
    CLOSED = "closed"
    EXPIRED = "expired"
    """The provider stopped making codes, since none was scanned."""
    WAITING = "waiting"
    OPEN = "open"


@dataclass(frozen=True)
class Pairing:
    """Where a number's pairing stands. Its codes are secrets: never store or log them."""

    stage: Stage
    qr: str | None = field(default=None, repr=False)
    """What the QR code holds, once there is one."""
    typed_code: str | None = field(default=None, repr=False)
    """What may be typed into the phone instead."""
    phone: str | None = None
    """The paired number, if the provider says."""


def is_secret(secret: str, given: str) -> bool:
    """Compares in constant time. An empty secret matches nothing."""
    return bool(secret) and hmac.compare_digest(secret.encode(), given.encode())


class Webhook(ABC):
    """Authenticates and reads what a provider posts."""

    proof_header: ClassVar[str]
    """The header that proves who sent a request."""
    refusal: ClassVar[str]
    """The answer to a request whose proof is wrong."""
    advice: ClassVar[str] = ""
    """What an administrator must do at the provider before connecting it."""
    reach: ClassVar[str] = ""
    """Who else is affected when its address is replaced."""
    number_setting: ClassVar[str | None] = None
    """The setting that identifies a number. An event addressed to the URL's own number goes to no other sender."""
    registered_secret: ClassVar[str | None] = None
    """The setting that `connect_webhook` gives to the provider, which must therefore hear of a change."""
    has_handshake: ClassVar[bool] = False
    repeats_attempt_id: ClassVar[bool] = False
    """Whether a receipt carries the id that the portal gave to the call."""

    @abstractmethod
    def is_authentic(self, values: Values, body: bytes, proof: str) -> bool: ...

    @abstractmethod
    def read(self, payload: Any) -> Iterable[tuple[Address | None, ProviderEvent]]:
        """The events in a JSON body. One without an address is for the sender whose URL was called."""

    def handshake(self, values: Values, query: Mapping[str, str]) -> str | None:
        """The answer to the provider's check of the URL, or None to refuse it."""
        return None


class Provider(Member):
    label: ClassVar[str]
    about: ClassVar[str]
    """Helps an administrator choose it."""
    risk: ClassVar[str] = ""
    """What an administrator must know before giving it a number."""
    settings: ClassVar[tuple[Setting, ...]] = ()
    webhook: ClassVar[Webhook | None] = None

    delivers: ClassVar[bool] = True
    """Whether its messages reach real phones."""
    has_templates: ClassVar[bool] = False
    """Whether a conversation can start only with a template, which it keeps."""
    reviews_templates: ClassVar[bool] = False
    """Whether a step can be submitted to it for approval."""
    has_buttons: ClassVar[bool] = False
    """Whether buttons show on a message that is no template."""
    pairs: ClassVar[bool] = False
    """Whether a phone is linked to it by QR code. One that does not deliver only simulates that."""
    account_setting: ClassVar[str | None] = None
    """The setting that names the business account, whose numbers share their templates and their daily limit."""
    window: ClassVar[timedelta | None] = None
    """If set, free text is delivered only this long after the customer's last message."""
    pace: ClassVar[Pace | None] = None
    usual_gap_seconds: ClassVar[int] = 0
    """What the form proposes for a new sender."""
    cautious_per_day: ClassVar[int | None] = None
    """The pace to propose for a campaign, where starting many chats can cost the number."""

    def transport(self, values: Values) -> Transport:
        raise NotImplementedError

    def fetch_media(self, values: Values, reference: str) -> bytes:
        """Downloads a message's file. Raises MediaTooLargeError or ProviderError."""
        raise ProviderError(Fault.REJECTED)

    def mark_read(self, values: Values, phone: str | None, message_ids: Sequence[str]) -> None:
        """Shows a customer that these messages, the oldest first, were read. Raises ProviderError."""

    def templates(self, values: Values) -> list[dict[str, Any]]:
        """Fetches a sender's templates, in the Cloud API's format. Raises ProviderError."""
        return []

    def submit_template(self, values: Values, definition: Mapping[str, Any], sample: Image | None) -> Submitted:
        """Creates a template, given in the Cloud API's format. `sample` becomes the example of its image header.

        Raises TemplateRefusedError or ProviderError.
        """
        raise NotImplementedError

    def delete_template(self, values: Values, name: str) -> None:
        """Raises ProviderError."""

    def number_facts(self, values: Values) -> NumberFacts | None:
        """Asks for the number's quality and limit, if the provider has them. Raises ProviderError."""
        return None

    def try_assumptions(self, values: Values, webhook_url: str) -> Iterator[Finding]:
        """Makes each call that the portal relies on, but sends no message."""
        yield from ()

    def health(self, values: Values) -> WarningEvent | None:
        """Asks what limits a sender, if the provider can tell. Raises ProviderError."""
        return None

    def registered_webhook(self, values: Values) -> Registration | None:
        """Asks where the provider reports to, if it can tell. Raises ProviderError."""
        return None

    def join_webhook(self, values: Values, url: str) -> bool:
        """Has the provider report on this sender too at `url`, if that address works for others. Returns whether.

        Raises ProviderError.
        """
        return False

    def pairing(self, values: Values) -> Pairing:
        """Asks where the pairing stands, and starts none. Raises ProviderError."""
        raise NotImplementedError

    def start_pairing(self, values: Values, phone: str | None) -> None:
        """Has the provider make codes, unless it is paired. With a phone, one to type too. Raises ProviderError."""
        raise NotImplementedError

    def unpair(self, values: Values) -> None:
        """Unlinks the phone, if there is one. Raises ProviderError."""
        raise NotImplementedError

    @property
    def creates_instances(self) -> bool:
        """Whether the portal can set up a new sender at the provider, so that nobody types its settings."""
        return False

    def new_instance(self, public_id: uuid.UUID) -> Values:
        """Makes up the settings of the sender with that id."""
        raise NotImplementedError

    def is_own_instance(self, public_id: uuid.UUID, options: Values) -> bool:
        """Whether a sender's plain settings name the instance that `new_instance` gives it."""
        return False

    def create_instance(self, values: Values, webhook_url: str) -> None:
        """Creates the instance with its webhook, unless it is there already. Raises ProviderError."""
        raise NotImplementedError

    def is_operators_secret(self, typed: str) -> bool:
        """Whether it is a secret of the whole server, which no sender may hold."""
        return False

    def outcome_of_failure(self, code: int | None) -> Outcome:
        """What a `failed` receipt with that error code means."""
        return Outcome(Result.NOT_SENT, fault=Fault.REJECTED)
