"""Tells one person's data from a relative's, where no id says whose it is."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from portal.core import phones
from portal.core.phones import spellings as spellings  # Released under this module's name.
from portal.core.text import fold

_PHONE_PUNCTUATION = re.compile(r"[\s().\-–]")
_ADDRESS = re.compile(r"[\w.+%-]{1,64}@[\w-]+(?:\.[\w-]+)+")
LOCAL_DIGITS = 8
"""The end of a phone, which is there however the rest was written."""
_LOCAL_NUMBER = re.compile(rf"(?=(\d{{{LOCAL_DIGITS}}}))")


@dataclass
class Marks:
    """The names, phones and e-mails by which somebody has been known, in the form in which they compare."""

    names: set[str] = field(default_factory=set)
    phone_keys: set[str] = field(default_factory=set)
    emails: set[str] = field(default_factory=set)

    def learn(self, name: str | None = None, phone: str | None = None, email: str | None = None) -> None:
        self.names.update(filter(None, [fold(name or "")]))
        if phone and not phones.is_filler(phone):  # Strangers share one.
            self.phone_keys.add(phones.match_key(phone))
        self.emails.update(filter(None, [(email or "").lower()]))

    @property
    def clues(self) -> list[set[str]]:
        """A text that `mentions` the person has all of one of these sets among its `clues_in`."""
        of_names = filter(None, map(_pairs_of_words, self.names))
        of_phones = (_local_numbers(key[-LOCAL_DIGITS:]) for key in self.phone_keys)
        return [*of_names, *of_phones, *({email} for email in self.emails)]

    def name_is_in(self, text: str, least_words: int = 1) -> bool:
        words = f" {fold(text)} "
        return any(f" {name} " in words for name in self.names if len(name.split()) >= least_words)

    def phone_is_in(self, text: str) -> bool:
        compact = _PHONE_PUNCTUATION.sub("", text)
        return any(key[-LOCAL_DIGITS:] in compact for key in self.phone_keys)

    def email_is_in(self, text: str) -> bool:
        return "@" in text and not self.emails.isdisjoint(_ADDRESS.findall(text.lower()))


def clues_in(texts: Iterable[str]) -> set[str]:
    """All that could be part of a full name, the end of a phone, or an e-mail."""
    text = " ; ".join(texts)
    addresses = _ADDRESS.findall(text.lower()) if "@" in text else ()
    return {*_pairs_of_words(fold(text)), *_local_numbers(_PHONE_PUNCTUATION.sub("", text)), *addresses}


def _pairs_of_words(folded: str) -> set[str]:
    return set(map(" ".join, itertools.pairwise(folded.split())))


def _local_numbers(compact: str) -> set[str]:
    return set(_LOCAL_NUMBER.findall(compact))


def mentions(texts: Iterable[str], person: Marks, relatives: Marks) -> bool:
    """Whether free text names the person. A shared phone or e-mail next to a relative's name is the relative's."""
    text = " ; ".join(texts)
    if person.name_is_in(text, least_words=2):
        return True
    return (person.phone_is_in(text) or person.email_is_in(text)) and not relatives.name_is_in(text)
