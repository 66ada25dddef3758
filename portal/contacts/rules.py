"""What a contact's consent ledger adds up to, and when two records may be one person."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from typing import Protocol, TypeVar

from portal.core.codes import Labelled
from portal.core.i18n import lazy
from portal.core.text import fold

MAX_NAME_LENGTH = 200
_TITLE = re.compile(r"^(sr|sra|srta|senhora?|dr|dra|d|dona|seu|profa?)(\.\s*|\s+)(?=\w)", re.IGNORECASE)
PLACEHOLDER_BIRTH_DATE = date(1900, 1, 1)
"""The earliest date accepted, and what systems store when they do not know: kept, but never greeted."""


def is_greeted(birth_date: date | None) -> bool:
    return birth_date not in (None, PLACEHOLDER_BIRTH_DATE)


class Kind(StrEnum):
    GRANT = "grant"
    REVOCATION = "revocation"
    WITHDRAWAL = "withdrawal"
    """Takes back one earlier grant, as if it had never been recorded."""
    LIFTING = "lifting"
    """Restates, for an erased person, that a refusal had been lifted. It grants nothing."""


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


def consent_from(entries: Iterable[Observation]) -> Consent:
    """The latest observation wins and a revocation wins a tie, whatever the order of arrival."""
    entries = _not_withdrawn(entries)
    in_force, dates = set(), []
    for revocation, lifted_by in revocations_in(entries):
        if not lifted_by:
            in_force.add(revocation.source)
        # One that arrived after its own lifting stops no journey that began in between.
        dates.append(min(entry.observed_at for entry in (revocation, *lifted_by) if entry.observed_at))
    if in_force:
        standing = Standing.OPTED_OUT if Source.CUSTOMER in in_force else Standing.REVOKED
    else:
        is_granted = any(entry.kind is Kind.GRANT and entry.source in _RECORDS for entry in entries)
        standing = Standing.GRANTED if is_granted else Standing.UNKNOWN
    return Consent(standing, max(dates, default=None))


def revocations_in(entries: Collection[Entry]) -> list[tuple[Entry, list[Entry]]]:
    """Each revocation, with the entries that lift it. It is in force if there are none."""
    revocations = [entry for entry in entries if entry.kind is Kind.REVOCATION and entry.observed_at]
    grants = (
        [each for each in _not_withdrawn(entries) if each.kind in (Kind.GRANT, Kind.LIFTING)] if revocations else []
    )
    return [(each, [grant for grant in grants if _lifts(grant, each)]) for each in revocations]


def _not_withdrawn(entries: Iterable[Entry]) -> Sequence[Entry]:
    entries = list(entries)
    withdrawn = {entry.refers_to_id for entry in entries if entry.kind is Kind.WITHDRAWAL}
    return [entry for entry in entries if entry.id not in withdrawn] if withdrawn else entries


def _lifts(grant: Observation, revocation: Observation) -> bool:
    """An undated grant, such as a spreadsheet's `S`, lifts nothing."""
    granted_at, revoked_at = (getattr(entry, "written_at", None) for entry in (grant, revocation))
    if not (granted_at and revoked_at):  # The customer's own words count in the order in which they were written.
        granted_at, revoked_at = grant.observed_at, revocation.observed_at
    return grant.source in LIFTED_BY[revocation.source] and bool(granted_at and revoked_at and granted_at > revoked_at)


def first_name(name: str) -> str:
    """Copes with what ERPs store: "Prado, Lívia" and "MARIA SILVA"."""
    words = name.partition(",")[2].split() or name.replace(",", " ").split() or [name]
    return words[0].title() if name.isupper() else words[0]


def first_names_differ(name: str, other: str) -> bool:
    return name != other and fold(first_name(_TITLE.sub("", name))) != fold(first_name(_TITLE.sub("", other)))


@dataclass(frozen=True)
class Profile:
    """What a source says about a person. None is "not said", and erases nothing."""

    name: str
    phone: str
    email: str | None = None
    birth_date: date | None = None
    company_id: str | None = None
