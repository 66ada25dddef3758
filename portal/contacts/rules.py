"""What a contact's consent ledger adds up to."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from typing import Protocol

from portal.core.codes import Labelled
from portal.core.i18n import lazy

MAX_NAME_LENGTH = 200
PLACEHOLDER_BIRTH_DATE = date(1900, 1, 1)
"""The earliest date accepted, and what systems store when they do not know: kept, but never greeted."""


def is_greeted(birth_date: date | None) -> bool:
    return birth_date not in (None, PLACEHOLDER_BIRTH_DATE)


class Kind(StrEnum):
    GRANT = "grant"
    REVOCATION = "revocation"
    WITHDRAWAL = "withdrawal"
    """Takes back one earlier grant, as if it had never been recorded."""


class Source(StrEnum):
    RB = "rb"
    IMPORT = "import"
    STAFF = "staff"
    CUSTOMER = "customer"
    """Their own word on WhatsApp. A grant of this source lifts an opt-out and grants nothing else."""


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
    entries = list(entries)
    withdrawn = {entry.refers_to_id for entry in entries if entry.kind is Kind.WITHDRAWAL}
    grants = [entry for entry in entries if entry.kind is Kind.GRANT and entry.id not in withdrawn]
    revocations = [entry for entry in entries if entry.kind is Kind.REVOCATION]
    last_revoked_at = _latest(revocations)

    # RB sets its flag on every sale, so it says nothing about a customer who asked us to stop.
    opted_out_at = _latest(entry for entry in revocations if entry.source is Source.CUSTOMER)
    lifted_at = _latest(entry for entry in grants if entry.source in (Source.CUSTOMER, Source.STAFF))
    if _prevails(opted_out_at, over=lifted_at):
        return Consent(Standing.OPTED_OUT, last_revoked_at)

    grants = [entry for entry in grants if entry.source is not Source.CUSTOMER]
    revoked_at = _latest(entry for entry in revocations if entry.source is not Source.CUSTOMER)
    if _prevails(revoked_at, over=_latest(grants)):
        return Consent(Standing.REVOKED, last_revoked_at)
    return Consent(Standing.GRANTED if grants else Standing.UNKNOWN, last_revoked_at)


def _latest(entries: Iterable[Observation]) -> datetime | None:
    """An undated grant, such as a spreadsheet's `S`, is no candidate: it ranks below every revocation."""
    return max((entry.observed_at for entry in entries if entry.observed_at), default=None)


def _prevails(revoked_at: datetime | None, *, over: datetime | None) -> bool:
    return revoked_at is not None and (over is None or revoked_at >= over)


@dataclass(frozen=True)
class Profile:
    """What a source says about a person. None is "not said", and erases nothing."""

    name: str
    phone: str
    email: str | None = None
    birth_date: date | None = None
    company_id: str | None = None
