"""What a spreadsheet's rows mean for the contacts that share their phone. Pure, and run once per row."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from operator import attrgetter

from portal.contacts.rules import (
    MAX_TAGS,
    PLACEHOLDER_BIRTH_DATE,
    Consent,
    Kind,
    Standing,
    first_name,
    first_names_differ,
)
from portal.core.codes import Explained, Labelled
from portal.core.i18n import lazy
from portal.core.text import entries_in, fold
from portal.imports.reading import History

_fold_word = functools.lru_cache(50_000)(fold)  # Whole names seldom repeat, but their words do.
_TYPES: dict[str, Callable[[str], object]] = {"birth_date": date.fromisoformat, "tags": lambda text: text.split(";")}
MAX_VALIDITY_MONTHS = 60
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


class Refusal(Explained):
    """Why rows that read well do not go in."""

    AMBIGUOUS = (
        "ambiguous",
        lazy(
            "Several contacts have this phone, and the name does not single one out. Write the name "
            "exactly as it is in the portal, or edit the contact there."
        ),
    )
    CODE_REPEATED = (
        "code_repeated",
        lazy("An earlier row gives this RB code to another name or phone. Make them agree, or empty the code."),
    )
    CODE_OF_ANOTHER = (
        "code_of_another",
        lazy("In the portal, this RB code is somebody else's. Check that the column holds RB's CLIE_ID, or empty it."),
    )
    MERGED = (
        "merged",
        lazy("The contact with this name and phone was merged with another. Use the name and phone that stayed."),
    )
    TOO_MANY_TAGS = "too_many_tags", lazy("With these tags the contact would have too many. Remove some.")


@dataclass(slots=True)
class Person:
    """The rows with one phone, and one RB code or else one name. With line 0, all of them were refused.

    A blank cell is empty text.
    """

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
    code: str = ""
    histories: dict[int, History] | None = None
    """Of each row that has any, by line."""

    @property
    def name_key(self) -> str:
        return " ".join(filter(None, map(_fold_word, self.name.split())))

    def absorb(self, later: "Person") -> None:
        """Merges in a later row: its values win, a blank changes nothing, and `N` beats `S`."""
        self.birth_date, self.email = later.birth_date or self.birth_date, later.email or self.email
        if self.consent is None or later.consent is False:
            self.consent = later.consent
        self.code = self.code or later.code
        if self.histories is None:
            self.histories = later.histories
        elif later.histories:
            self.histories.update(later.histories)

    @property
    def tags(self) -> str:
        """Those of all its rows, joined by ";"."""
        listed = [row.tags for row in self.histories.values() if row.tags] if self.histories else ()
        return ";".join(entries_in(";".join(listed)) if len(listed) > 1 else listed)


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
    tags: str = ""
    """Joined by ";"."""


@dataclass(frozen=True)
class Destination:
    """Where a file's contacts are entered, and whose contacts it may change."""

    company_id: str | None = None
    limited_to: Sequence[str] | None = None

    def is_new_to(self, contact: Holder) -> bool:
        return self.company_id is not None and self.company_id not in (contact.company_ids or ())

    def shops_of(self, person: Person) -> list[str]:
        """Those that its rows name, the latest purchase's first. A row that names none is of the file's shop."""
        if not person.histories:
            return [self.company_id] if self.company_id else []
        rows = sorted(person.histories.values(), key=attrgetter("bought_on"), reverse=True)
        return [each for each in dict.fromkeys(row.company_id or self.company_id for row in rows) if each]

    def shops_new_to(self, contact: Holder, person: Person) -> list[str]:
        return [each for each in self.shops_of(person) if each not in (contact.company_ids or ())]

    def hides(self, company_ids: Sequence[str] | None) -> bool:
        """Whether the uploader cannot see a contact of those shops."""
        return self.limited_to is not None and set(self.limited_to).isdisjoint(company_ids or ())


NO_SHOP = Destination()


def name_keys(names: Sequence[str]) -> list[str]:
    """The `name_key` of each, worked out for all at once."""
    words = " \t ".join(names).split(" ")
    folded = {word: _fold_word(word) for word in set(words)} | {"\t": "\t"}
    keys = " ".join(filter(None, map(folded.__getitem__, words)))
    return keys.replace(" \t", "\t").replace("\t ", "\t").split("\t")


def merge(rows: Iterable[Person]) -> Iterator[Person]:
    """The people behind one phone's rows. A name with no letter or digit is its own key.

    A row with no code joins the one code that its name has. A code under another first name is not the same person.
    """
    rows = sorted(rows, key=lambda row: (not row.line, row.line))
    codes = defaultdict(set)
    for row in (each for each in rows if each.code):
        codes[row.name_key or row.name].add(row.code)
    family = defaultdict(list)
    for row in rows:
        name = row.name_key or row.name
        code = row.code or (min(codes[name]) if len(codes.get(name, ())) == 1 else "")
        family[code, fold(first_name(row.name)) if code else name].append(row)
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
    changes = {}
    if person.name != contact.name:
        changes["name"] = person.name
    if person.birth_date and person.birth_date != contact.birth_date:
        changes["birth_date"] = person.birth_date
    if person.email and person.email != contact.email:
        changes["email"] = person.email
    if person.histories and (added := _tags_added(contact.tags, person)):
        changes["tags"] = ";".join([contact.tags, *added] if contact.tags else added)
    return changes


def _tags_added(own: str, person: Person) -> list[str]:
    """A file adds tags, and removes none."""
    if (listed := person.tags) in ("", own):
        return []
    known = set(map(fold, own.split(";")))
    return [tag for tag in listed.split(";") if fold(tag) not in known]


def has_too_many_tags(own: str, person: Person) -> bool:
    return len(added := _tags_added(own, person)) > 0 and len(added) + bool(own) + own.count(";") > MAX_TAGS


def typed(values: Mapping[str, str | None]) -> dict[str, object]:
    """Converts cells to the types that a contact holds."""
    return {name: _TYPES.get(name, str)(text) if text else text for name, text in values.items()}


def as_cell(value: object) -> str | None:
    """The reverse of `typed`."""
    return None if value is None else ";".join(value) if isinstance(value, list) else str(value)


def entry_for(said: bool | None, consent: Consent, renewed_at: datetime | None) -> Kind | None:
    """What a consent cell adds to the ledger. No import lifts a customer's own opt-out."""
    standing, revoked_at = consent.standing, consent.last_revoked_at
    if said is False:
        return Kind.REVOCATION if standing in (Standing.GRANTED, Standing.UNKNOWN) else None
    renews = renewed_at and revoked_at and renewed_at > revoked_at and standing is Standing.REVOKED
    if said and (standing is Standing.UNKNOWN or renews):
        return Kind.GRANT
    return None
