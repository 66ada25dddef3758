"""Tells one person's data from a relative's, where no id says whose it is."""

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

    def name_is_in(self, text: str, least_words: int = 1) -> bool:
        words = f" {fold(text)} "
        return any(f" {name} " in words for name in self.names if len(name.split()) >= least_words)

    def phone_is_in(self, text: str) -> bool:
        compact = _PHONE_PUNCTUATION.sub("", text)
        return any(key[-LOCAL_DIGITS:] in compact for key in self.phone_keys)

    def email_is_in(self, text: str) -> bool:
        return "@" in text and not self.emails.isdisjoint(_ADDRESS.findall(text.lower()))


def mentions(texts: Iterable[str], person: Marks, relatives: Marks) -> bool:
    """Whether free text names the person. A shared phone or e-mail next to a relative's name is the relative's."""
    text = " ; ".join(texts)
    if person.name_is_in(text, least_words=2):
        return True
    return (person.phone_is_in(text) or person.email_is_in(text)) and not relatives.name_is_in(text)
