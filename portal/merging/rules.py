"""When two contacts are likely one person, and what consent they have as one."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from portal.contacts import names
from portal.contacts.rules import Consent, Standing, is_greeted
from portal.core import phones
from portal.core.codes import Labelled
from portal.core.i18n import lazy
from portal.core.text import fold

CHOSEN_FIELDS = ("name", "phone", "email", "birth_date")
PARTICLES = frozenset({"da", "das", "de", "do", "dos"})
_GENERATIONS = frozenset({"junior", "filho", "filha", "neto", "neta", "sobrinho", "sobrinha", "ii", "iii"})
_STRICTEST_FIRST = (Standing.OPTED_OUT, Standing.REVOKED)


class Likeness(Labelled):
    PHONE = "phone", lazy("Same phone and a matching name")
    BIRTH = "birth", lazy("Same full name and birth date")
    EMAIL = "email", lazy("Same e-mail and first name")


class Person(NamedTuple):
    id: int
    name: str
    phone: str
    email: str | None = None
    birth_date: date | None = None


def likenesses(one: Person, other: Person) -> list[Likeness]:
    """Why the two may be one person. Two birth dates, or a "Filho" in one name alone, tell relatives apart."""
    births = [each.birth_date for each in (one, other) if is_greeted(each.birth_date)]
    if len(set(births)) > 1:
        return []
    shorter, longer = sorted(
        (_words(one.name), _words(other.name)), key=lambda words: (len(words), len("".join(words)))
    )
    if not shorter or shorter[0] != longer[0] or _GENERATIONS.intersection(set(shorter) ^ set(longer)):
        return []
    same_phone = phones.match_key(one.phone) == phones.match_key(other.phone) and not phones.is_filler(one.phone)
    found = {
        Likeness.PHONE: same_phone and _is_contained(shorter[1:], longer[1:]),
        Likeness.BIRTH: len(births) == 2 and len(shorter) > 1 and shorter == longer,
        Likeness.EMAIL: bool(one.email) and (one.email or "").lower() == (other.email or "").lower(),
    }
    return [likeness for likeness, holds in found.items() if holds]


def _words(name: str) -> list[str]:
    """The words that tell a name from another, the given name first."""
    words = fold(names.for_greeting(name)).split()
    given = fold(names.given_name(name)).split()[:1]
    start = words.index(given[0]) if given and given[0] in words else 0
    return ["junior" if word == "jr" else word for word in words[start:] + words[:start] if word not in PARTICLES]


def _is_contained(shorter: Sequence[str], longer: Sequence[str]) -> bool:
    """Whether the longer has each of the words, in order. An initial stands for any word that starts with it."""
    rest = iter(longer)
    return all(any(word in (other, other[0]) or word[0] == other for other in rest) for word in shorter)


def stricter(of_phone: Consent, other: Consent, is_same_phone: bool) -> Consent:
    """The standing of two contacts as one. Any refusal holds, and a consent holds only for its own phone."""
    both = (of_phone.standing, other.standing)
    unrefused = Standing.GRANTED if is_same_phone and other.stands else of_phone.standing
    standing = next((each for each in _STRICTEST_FIRST if each in both), unrefused)
    return Consent(standing, refuses_offers=of_phone.refuses_offers or other.refuses_offers)
