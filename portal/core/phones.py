"""A phone is stored as `+` and digits."""

import re
from collections.abc import Iterable

_WRITTEN = re.compile(r"[0-9\s().\-–/+]+")
_NOT_DIGITS = re.compile(r"[^0-9]")


def normalize(written: str) -> str | None:
    """The stored form of a phone of 10 to 15 digits with any punctuation, or None if it is no such thing."""
    digits = _NOT_DIGITS.sub("", written)
    if not _WRITTEN.fullmatch(written) or not 10 <= len(digits) <= 15:
        return None
    if written.lstrip(" (").startswith("+"):
        return f"+{digits}"
    # No country or area code starts with 0: it is the prefix of a long-distance call, as in (041) 99999-0000.
    if len(digits.lstrip("0")) >= 10:
        digits = digits.lstrip("0")
    return f"+55{digits}" if len(digits) <= 11 else f"+{digits}"


def match_key(phone: str) -> str:
    """One key for a Brazilian mobile with and without its ninth digit. Landlines start with 2 to 5."""
    if len(phone) == 13 and phone.startswith("+55") and phone[5] in "6789":
        return f"{phone[:5]}9{phone[5:]}"
    return phone


def spellings(phone_keys: Iterable[str]) -> set[str]:
    """The stored phones that have these keys: a Brazilian mobile may lack its ninth digit."""
    return {phone for key in phone_keys for phone in (key, key[:5] + key[6:]) if match_key(phone) == key}
