"""What each party saw. It is all that the judge is given."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

CANCELLATION, REVOCATION, SAIR, VOLTAR = "pedido_cancelado", "consentimento_revogado", "SAIR", "VOLTAR"
STOPS = (CANCELLATION, REVOCATION, SAIR)


class Key(NamedTuple):
    """Names a message. Its text repeats this, so a provider's record can be read without the database."""

    organization: str
    automation: str
    minutes: int
    subject: str
    """An order's number or a person's name."""

    def __str__(self) -> str:
        return f"{self.organization} {self.automation}+{self.minutes} {self.subject}"

    @property
    def entry(self) -> tuple[str, str, str]:
        return self.organization, self.automation, self.subject


@dataclass(frozen=True, slots=True)
class Message:
    key: Key
    shop: str
    phone: str
    due_at: float
    withheld_for: str | None = None
    """If the story made its person unfit for it: the reason that the portal must give."""
    lapses_at: float = math.inf
    holdout_percent: int = 0
    """Only a campaign's has one."""


@dataclass(frozen=True, slots=True)
class Event:
    """Something that RB, a provider or an administrator tells the portal."""

    id: str
    kind: str
    organization: str
    body: bytes = b""
    number: str | None = None
    """The WhatsApp number whose webhook takes it. RB's have none."""
    calls_for: tuple[Message, ...] = ()
    stops: tuple[Key, ...] = ()
    """What must not begin once this is acknowledged."""
    receipt_of: Key | None = None
    names_its_call: bool = False
    """Whether that receipt can be matched to a call whose answer was lost."""
    phone: str | None = None
    """Of the customer who wrote it."""

    @property
    def is_from_rb(self) -> bool:
        return bool(self.body) and self.number is None


@dataclass(slots=True)
class Posting:
    event: Event
    first_posted_at: float
    acknowledged_at: float | None = None
    statuses: list[int | None] = field(default_factory=list)
    """None stands for no answer."""
    times_forgotten: int = 0
    """How many restores took the portal back to before it."""


class Conduct(Enum):
    ACCEPT = auto()
    DAWDLE = auto()
    HANG = auto()
    DELIVER_AND_DROP = auto()
    DELIVER_AND_FAIL = auto()
    DROP = auto()
    NO_SUCH_NUMBER = auto()
    ACCEPT_AND_FAIL = auto()
    """The failure comes in a receipt."""
    DISCONNECTED = auto()
    OUT_OF_SERVICE = auto()

    @property
    def delivers(self) -> bool:
        return self in (self.ACCEPT, self.DAWDLE, self.HANG, self.DELIVER_AND_DROP, self.DELIVER_AND_FAIL)

    @property
    def refuses(self) -> bool:
        return self in (self.NO_SUCH_NUMBER, self.ACCEPT_AND_FAIL)


@dataclass(slots=True)
class Call:
    number: str
    phone: str
    edition: int | None
    """Of its wording. A campaign's has none."""
    conduct: Conduct
    arrived_at: float
    answered_at: float | None = None
    """Noted before the answer is written, so whatever the answer causes comes later."""
    met: str | None = None
    """The kind of stop that was acknowledged while the provider held it."""


@dataclass(frozen=True)
class Edition:
    """An organization's set-up, as first provisioned or as edited while it ran."""

    began_at: float
    acknowledged_at: float
    numbers: Mapping[str, str]
    """By shop."""
    removed_steps: Collection[tuple[str, int]] = ()


class Restore(NamedTuple):
    settled_at: float
    """Before the backup: when all earlier work had ended."""
    backed_up_at: float
    ended_at: float


@dataclass(frozen=True)
class Outage:
    keys: Collection[Key] = ()
    """Of the messages that came due during it. Once back, the provider accepted every call."""
    notices: Mapping[str, int] = field(default_factory=dict)
    """By number."""


class Send(NamedTuple):
    state: str
    reason: str


class Person(NamedTuple):
    """One row of a spreadsheet, or one contact made of it."""

    organization: str
    name: str
    phone: str
    purchases: int
    prescriptions: int
    consents: int


@dataclass(frozen=True)
class Records:
    """What the database holds at the end."""

    events: Mapping[str, bytes]
    """By id, the body of each processed event."""
    sends: Mapping[Key, Sequence[Send]]
    decisions: Mapping[tuple[str, str, str], Sequence[str]]
    """By `Key.entry`, each reason given for entering or not."""
    imported: Collection[Person] = ()


@dataclass(frozen=True)
class Evidence:
    postings: Collection[Posting]
    calls: Mapping[Key, Sequence[Call]]
    editions: Mapping[str, Sequence[Edition]]
    """By organization."""
    records: Records
    ended_at: float
    drains: Sequence[float] = ()
    """Moments at which no worker ran, and the provider had read every call."""
    restores: Sequence[Restore] = ()
    outage: Outage = Outage()
    rows: Collection[Person] = ()
    """Of the spreadsheets whose import was confirmed."""
