"""What a WhatsApp provider declares: its settings, its abilities, its transport and its webhook."""

import hmac
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar

from portal.core.registry import Member
from portal.providers.events import ProviderEvent
from portal.providers.whatsapp import Fault, Outcome, Result, Transport

Values = Mapping[str, str]
"""One sender's settings, secrets included."""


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
    number_setting: ClassVar[str | None] = None
    """The setting that identifies a number. An event addressed to the URL's own number goes to no other sender."""
    has_handshake: ClassVar[bool] = False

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
    settings: ClassVar[tuple[Setting, ...]] = ()
    webhook: ClassVar[Webhook | None] = None

    delivers: ClassVar[bool] = True
    """Whether its messages reach real phones."""
    has_templates: ClassVar[bool] = False
    window: ClassVar[timedelta | None] = None
    """If set, free text is delivered only this long after the customer's last message."""
    pace: ClassVar[Pace | None] = None
    usual_gap_seconds: ClassVar[int] = 0
    """What the form proposes for a new sender."""

    def transport(self, values: Values) -> Transport:
        raise NotImplementedError

    def templates(self, values: Values) -> list[dict[str, Any]]:
        """Fetches a sender's templates, in the Cloud API's format. Raises ProviderError."""
        return []

    def outcome_of_failure(self, code: int | None) -> Outcome:
        """What a `failed` receipt with that error code means."""
        return Outcome(Result.NOT_SENT, fault=Fault.REJECTED)
