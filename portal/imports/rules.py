"""What a spreadsheet's rows mean for the contacts that share their phone. Pure, and run once per row."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from portal.contacts.rules import PLACEHOLDER_BIRTH_DATE, Consent, Kind, Standing, first_names_differ
from portal.core.codes import Labelled
from portal.core.i18n import lazy
from portal.core.text import fold

_fold_word = functools.lru_cache(50_000)(fold)  # Whole names seldom repeat, but their words do.
UNCONFIRMED_LIFETIME = timedelta(hours=24)
UNDO_LIFETIME = timedelta(days=30)
"""How long refused rows and overwritten values are kept."""


class State(Labelled):
    CHECKING = "checking", lazy("Checking")
    NEEDS_COLUMNS = "needs_columns", lazy("Columns to choose")
    UNREADABLE = "unreadable", lazy("Unreadable file")
    CHECKED = "checked", lazy("Awaiting confirmation")
    APPLYING = "applying", lazy("Importing")
    APPLIED = "applied", lazy("Imported")
    UNDOING = "undoing", lazy("Undoing")
    UNDONE = "undone", lazy("Undone")


WORKING = (State.CHECKING, State.APPLYING, State.UNDOING)
UNCONFIRMED = (State.CHECKING, State.NEEDS_COLUMNS, State.UNREADABLE, State.CHECKED)


@dataclass(slots=True)
class Person:
    """The rows with one phone and one name. With line 0, all of them were refused. A blank cell is empty text."""

    line: int
    name: str
    phone: str
    phone_key: str
    birth_date: str
    consent: bool | None
    email: str
    later_lines: tuple[int, ...] = ()
    has_relatives: bool = False
    """The file, or the one that had refused this row, has another name with this phone."""

    @property
    def name_key(self) -> str:
        return " ".join(filter(None, map(_fold_word, self.name.split())))

    def absorb(self, later: "Person") -> None:
        """Merges in a later row: its values win, a blank changes nothing, and `N` beats `S`."""
        self.birth_date, self.email = later.birth_date or self.birth_date, later.email or self.email
        if self.consent is None or later.consent is False:
            self.consent = later.consent


@dataclass(slots=True)
class Holder:
    """A contact that has one of the file's phones."""

    id: int
    name: str
    name_key: str
    phone: str
    phone_key: str
    birth_date: str | None
    email: str | None
    company_ids: Sequence[str] | None = None


@dataclass(frozen=True)
class Destination:
    """Where a file's contacts are entered, and whose contacts it may change."""

    company_id: str | None = None
    limited_to: Sequence[str] | None = None

    def is_new_to(self, contact: Holder) -> bool:
        return self.company_id is not None and self.company_id not in (contact.company_ids or ())

    def hides(self, company_ids: Sequence[str] | None) -> bool:
        """Whether the uploader cannot see a contact of those shops."""
        return self.limited_to is not None and set(self.limited_to).isdisjoint(company_ids or ())


NO_SHOP = Destination()


def merge(rows: Iterable[Person]) -> Iterator[Person]:
    """The people behind one phone's rows. A name with no letter or digit is its own key."""
    family = defaultdict(list)
    for row in sorted(rows, key=lambda row: (not row.line, row.line)):
        family[row.name_key or row.name].append(row)
    for person, *later in family.values():
        for row in later:
            person.absorb(row)
        person.later_lines, person.has_relatives = tuple(row.line for row in later if row.line), len(family) > 1
        yield person


def matches_among(person: Person, by_name: Mapping[str, Sequence[Holder]]) -> Sequence[Holder]:
    """Which of the phone's contacts the person may be: none means new, and several an error."""
    named = by_name.get(person.name_key or person.name, ())
    if named or person.has_relatives:
        return named
    holders = [each for namesakes in by_name.values() for each in namesakes]
    return () if len(holders) == 1 and _is_somebody_else(holders[0], person) else holders


def _is_somebody_else(contact: Holder, person: Person) -> bool:
    known_births = {contact.birth_date, person.birth_date} - {None, "", PLACEHOLDER_BIRTH_DATE.isoformat()}
    return len(known_births) == 2 and first_names_differ(contact.name, person.name)


def changes_to(contact: Holder, person: Person) -> dict[str, str]:
    said = {"name": person.name, "birth_date": person.birth_date, "email": person.email}
    return {name: value for name, value in said.items() if value and value != getattr(contact, name)}


def typed(values: Mapping[str, str | None]) -> dict[str, object]:
    """Converts cells to the types that a contact holds."""
    return {name: date.fromisoformat(text) if text and name == "birth_date" else text for name, text in values.items()}


def entry_for(said: bool | None, consent: Consent, renewed_at: datetime | None) -> Kind | None:
    """What a consent cell adds to the ledger. No import lifts a customer's own opt-out."""
    standing, revoked_at = consent.standing, consent.last_revoked_at
    if said is False:
        return Kind.REVOCATION if standing in (Standing.GRANTED, Standing.UNKNOWN) else None
    renews = renewed_at and revoked_at and renewed_at > revoked_at and standing is Standing.REVOKED
    if said and (standing is Standing.UNKNOWN or renews):
        return Kind.GRANT
    return None
