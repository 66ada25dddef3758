"""Text from outside, made safe to store and easy to compare."""

import re
import unicodedata
from collections.abc import Sequence

# PostgreSQL holds neither NUL nor lone surrogates; the other control characters only ever do harm.
_UNSTORABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_ACCENTS_AND_APOSTROPHES = re.compile(r"[\u0300-\u036f'’]")
_WORD = re.compile(r"[^\W_]+")
_EMAIL = re.compile(r"[^\s@,;:<>()\[\]\\\"]+@[\w-]+(\.[\w-]+)+")
_SEPARATOR = re.compile(r"[;\n]|(?<!\d),|,(?!\d)")
MAX_EMAIL_LENGTH = 254


def clean(text: str) -> str:
    return _UNSTORABLE.sub("", text)


def one_line(text: str) -> str:
    return " ".join(clean(" ".join(text.split())).split())


def fold(text: str) -> str:
    """Lower-case words without accents or punctuation: "D'Ávila, João" is "davila joao"."""
    plain = _ACCENTS_AND_APOSTROPHES.sub("", unicodedata.normalize("NFKD", text).casefold())
    return " ".join(_WORD.findall(plain))


def is_email(text: str) -> bool:
    return len(text) <= MAX_EMAIL_LENGTH and text.isprintable() and _EMAIL.fullmatch(text) is not None


def entries_in(typed: str) -> list[str]:
    """The entries of a typed list, each once whatever its case and accents. The comma in 1,67 separates nothing."""
    entries = filter(None, map(one_line, _SEPARATOR.split(typed)))
    found: dict[str, str] = {}
    for entry in entries:
        found.setdefault(fold(entry), entry)
    return list(found.values())


def as_one_entry(text: str) -> str:
    """Removes what would split the text in a typed list. It folds to the same words."""
    return one_line(_SEPARATOR.sub(" ", text))


def listed(words: Sequence[str], conjunction: str) -> str:
    """Joins words as in a sentence: a, b and c."""
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)
