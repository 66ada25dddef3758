"""The patterns and bounds of the contract's fields, for both the webhook and its OpenAPI description.

A pattern must mean the same in Python and in ECMA-262, so it spells out its classes: the two differ on which
characters are digits or spaces.
"""

from portal.contacts.rules import PLACEHOLDER_BIRTH_DATE
from portal.core import phones

MAX_SAFE_INTEGER = 2**53 - 1
MAX_AMOUNT_DIGITS = 15
DECIMALS = 2
FIRST_YEAR = PLACEHOLDER_BIRTH_DATE.year
LAST_YEAR = 2099
"""Stands in for today in a pattern, which must stay true in a client generated years ago."""
MAX_HOURS_AHEAD = 24
EDGE_YEARS = (1, 9999)
"""A time in these years may leave the calendar when its zone changes."""

_MONTH_AND_DAY = "(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31"
_MULTIPLE_OF_FOUR = "(?:0[48]|[2468][048]|[13579][26])"
_HOUR, _SIXTY = "(?:[01][0-9]|2[0-3])", "[0-5][0-9]"
_TIME_AND_ZONE = f"[Tt ]{_HOUR}:{_SIXTY}(?::{_SIXTY}(?:[.,][0-9]+)?)?(?:[Zz]|[+-]{_HOUR}(?::?{_SIXTY})?)"


def whole(pattern: str) -> str:
    """Makes a JSON Schema pattern match the whole text. Python's `$` alone would allow a final line break."""
    return rf"^(?:{pattern})$(?!\n)"


def _dates(century: str, leap_century: str) -> str:
    """The days that exist in these centuries, as YYYY-MM-DD."""
    leap_year = f"{century}{_MULTIPLE_OF_FOUR}|{leap_century}00"
    return f"(?:{century}[0-9]{{2}}-(?:{_MONTH_AND_DAY})|(?:{leap_year})-02-29)"


def _any_of(*choices: object) -> str:
    return f"(?:{'|'.join(map(str, choices))})"


_CENTURIES = range(FIRST_YEAR // 100, LAST_YEAR // 100 + 1)

UUID = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
AMOUNT = rf"0*(?:0|[1-9][0-9]{{0,{MAX_AMOUNT_DIGITS - 1}}})(?:\.[0-9]{{1,{DECIMALS}}})?"
DATE = "(?!0000)" + _dates("[0-9]{2}", _MULTIPLE_OF_FOUR)
RECENT_DATE = _dates(_any_of(*_CENTURIES), _any_of(*(century for century in _CENTURIES if century % 4 == 0)))

# The webhook reads more than the next three: other ISO 8601 forms, and phones as `phones.normalize` mends them.
INSTANT = f"(?!{_any_of(*(f'{year:04}' for year in EDGE_YEARS))}){DATE}{_TIME_AND_ZONE}"
RECENT_INSTANT = RECENT_DATE + _TIME_AND_ZONE
PHONE = f"[ {phones.PUNCTUATION}]*(?:[0-9][ {phones.PUNCTUATION}]*){{{phones.MIN_DIGITS},{phones.MAX_DIGITS}}}"

VISIBLE = r"[^\u0000-\u0020\u007f\u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
"""A character that `one_line` keeps."""
