"""What a contact's consent ledger adds up to, and when two records may be one person."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from typing import Protocol, TypeVar

from portal.contacts import names
from portal.core.codes import Labelled
from portal.core.i18n import lazy
from portal.core.text import fold

MAX_NAME_LENGTH = 200
MAX_TAGS, MAX_TAG_LENGTH = 30, 40
PLACEHOLDER_BIRTH_DATE = date(1900, 1, 1)
"""The earliest date accepted, and what systems store when they do not know: kept, but never greeted."""


def is_possible_birth_date(day: date, today: date) -> bool:
    return PLACEHOLDER_BIRTH_DATE <= day <= today


def is_greeted(birth_date: date | None) -> bool:
    return birth_date not in (None, PLACEHOLDER_BIRTH_DATE)


class Kind(StrEnum):
    GRANT = "grant"
    REVOCATION = "revocation"
    WITHDRAWAL = "withdrawal"
    """Takes back one earlier grant, as if it had never been recorded."""
    LIFTING = "lifting"
    """Restates, for an erased or merged person, that a refusal had been lifted. It grants nothing."""
    OFFERS_REFUSAL = "offers_refusal"
    """The customer wrote or tapped that they want no offers."""
    OFFERS_OFF = "offers_off"
    """They turned offers off in WhatsApp's settings."""
    OFFERS_ON = "offers_on"
    """They turned them on again there. It lifts only `OFFERS_OFF`."""


OFFER_REFUSALS = (Kind.OFFERS_REFUSAL, Kind.OFFERS_OFF)
REFUSALS = (Kind.REVOCATION, *OFFER_REFUSALS)


class Purpose(Labelled):
    """What a message is for. Service needs consent; marketing also needs that offers were not refused."""

    SERVICE = "service", lazy("Service")
    MARKETING = "marketing", lazy("Marketing")


class Source(StrEnum):
    RB = "rb"
    IMPORT = "import"
    STAFF = "staff"
    CUSTOMER = "customer"
    """Their own word on WhatsApp. A grant of this source lifts a refusal and grants nothing else."""


_RECORDS = frozenset({Source.RB, Source.IMPORT, Source.STAFF})
LIFTED_BY: Mapping[Source, frozenset[Source]] = {
    # RB sets its flag on every sale, so that says nothing of a refusal which RB never heard.
    Source.CUSTOMER: frozenset({Source.CUSTOMER, Source.STAFF}),
    Source.STAFF: frozenset({Source.CUSTOMER, Source.STAFF, Source.IMPORT}),
    Source.RB: _RECORDS,
    Source.IMPORT: _RECORDS,
}
"""For a revocation of each source, the sources whose later, dated grant lifts it."""


class Standing(Labelled):
    GRANTED = "granted", lazy("Consented")
    UNKNOWN = "unknown", lazy("No consent recorded")
    REVOKED = "revoked", lazy("Revoked")
    OPTED_OUT = "opted_out", lazy("Opted out")


class Observation(Protocol):
    @property
    def id(self) -> int: ...
    @property
    def kind(self) -> Kind: ...
    @property
    def source(self) -> Source: ...
    @property
    def observed_at(self) -> datetime | None: ...
    @property
    def refers_to_id(self) -> int | None: ...


Entry = TypeVar("Entry", bound=Observation)


@dataclass(frozen=True)
class Consent:
    standing: Standing
    last_revoked_at: datetime | None = None
    refuses_offers: bool = False
    offers_refused_at: datetime | None = None

    @property
    def stands(self) -> bool:
        return self.standing is Standing.GRANTED

    @property
    def is_refused(self) -> bool:
        return self.standing in (Standing.REVOKED, Standing.OPTED_OUT)

    def covers(self, occurred_at: datetime | None) -> bool:
        """Whether a journey begun then may go on. A new consent never revives what a revocation stopped."""
        revoked = self.last_revoked_at
        return self.stands and (occurred_at is None or revoked is None or revoked < occurred_at)

    def stops_offers(self, occurred_at: datetime | None) -> bool:
        """Whether a refusal of offers, in force or since lifted, stops the marketing of a journey begun then."""
        refused = self.offers_refused_at
        return self.refuses_offers or (occurred_at is not None and refused is not None and refused >= occurred_at)


def consent_from(entries: Iterable[Observation]) -> Consent:
    """What the entries add up to. The latest wins and a refusal wins a tie, whatever the order of arrival."""
    entries = _not_withdrawn(entries)
    revocations, of_offers = revocations_in(entries), revocations_in(entries, OFFER_REFUSALS)
    if in_force := {revocation.source for revocation, lifted_by in revocations if not lifted_by}:
        standing = Standing.OPTED_OUT if Source.CUSTOMER in in_force else Standing.REVOKED
    else:
        is_granted = any(entry.kind is Kind.GRANT and entry.source in _RECORDS for entry in entries)
        standing = Standing.GRANTED if is_granted else Standing.UNKNOWN
    if not (revocations or of_offers):
        return Consent(standing)
    refuses_offers = any(not lifted_by for _, lifted_by in of_offers)
    return Consent(standing, _latest(revocations), refuses_offers, _latest(of_offers))


def _latest(refusals: Iterable[tuple[Entry, list[Entry]]]) -> datetime | None:
    """When the latest refusal counts from. One that arrived after its own lifting dates from that lifting."""
    dates = (min(each.observed_at for each in (own, *lifted_by) if each.observed_at) for own, lifted_by in refusals)
    return max(dates, default=None)


def revocations_in(
    entries: Collection[Entry], kinds: Collection[Kind] = (Kind.REVOCATION,)
) -> list[tuple[Entry, list[Entry]]]:
    """Each refusal of those kinds, with the entries that lift it. It is in force if there are none."""
    refusals = [entry for entry in entries if entry.kind in kinds and entry.observed_at]
    others = _not_withdrawn(entries) if refusals else []
    return [(each, [other for other in others if _lifts(other, each)]) for each in refusals]


def deciding_entry(entries: Collection[Entry], purpose: Purpose) -> Entry | None:
    """Why a person does or does not get such messages: a refusal in force, else a lifting, else the latest consent."""
    revocations = revocations_in(entries)
    of_offers = revocations_in(entries, OFFER_REFUSALS) if purpose is Purpose.MARKETING else []
    for refusals in (revocations, of_offers):
        if in_force := [refusal for refusal, lifted_by in refusals if not lifted_by]:
            return max(in_force, key=lambda entry: entry.id)
    grants = [each for each in _not_withdrawn(entries) if each.kind is Kind.GRANT and each.source in _RECORDS]
    liftings = [each for _, lifted_by in (*revocations, *of_offers) for each in lifted_by]
    return max(liftings or grants, key=lambda entry: entry.id) if grants else None


def _not_withdrawn(entries: Iterable[Entry]) -> Sequence[Entry]:
    entries = list(entries)
    withdrawn = {entry.refers_to_id for entry in entries if entry.kind is Kind.WITHDRAWAL}
    return [entry for entry in entries if entry.id not in withdrawn] if withdrawn else entries


def _lifts(grant: Observation, revocation: Observation) -> bool:
    """Whether the entry lifts the refusal. An undated grant, such as a spreadsheet's `S`, lifts nothing."""
    is_switch = grant.kind is Kind.OFFERS_ON and revocation.kind is Kind.OFFERS_OFF
    if not (is_switch or grant.kind in (Kind.GRANT, Kind.LIFTING)):
        return False
    granted_at, revoked_at = (getattr(entry, "written_at", None) for entry in (grant, revocation))
    if not (granted_at and revoked_at):  # The customer's own words count in the order in which they were written.
        granted_at, revoked_at = grant.observed_at, revocation.observed_at
    return grant.source in LIFTED_BY[revocation.source] and bool(granted_at and revoked_at and granted_at > revoked_at)


def first_name(name: str) -> str:
    return names.given_name(name)


def first_names_differ(name: str, other: str) -> bool:
    return name != other and fold(first_name(name)) != fold(first_name(other))


@dataclass(frozen=True)
class Profile:
    """What a source says about a person. None is "not said", and erases nothing."""

    name: str
    phone: str
    email: str | None = None
    birth_date: date | None = None
    company_id: str | None = None
