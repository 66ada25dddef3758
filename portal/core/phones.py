"""The one rule for reading a phone, on every way in. A phone is stored as `+` and digits."""

import re
import unicodedata
from collections.abc import Iterable

import phonenumbers

MIN_DIGITS, MAX_DIGITS = 10, 15
PUNCTUATION = r"().\-/+"
"""What may stand among the digits, besides spaces, as part of a character class."""
_BRAZILIAN_MOBILE = re.compile(r"\+55([1-9]{2})(9[0-9]{4})([0-9]{4})")
_NATIONAL = r"[1-9]{2}(?:9[0-9]{8}|[2-9][0-9]{7})"
_ORDINARY = re.compile(rf"(?:\+?55)?({_NATIONAL})")
_WRITTEN = re.compile(rf"[0-9\s{PUNCTUATION}]+")
_NOT_DIGITS = re.compile(r"[^0-9]")
# In (0XX41), the letters stand for whichever carrier the caller picks.
_ANY_CARRIER = re.compile(r"^([\s(+]*(?:55[\s(.-]*)?)(?:0[\s(.-]*)?(?:[xX]{2}|\*\*)")
_DECIMAL_ZEROS = re.compile(rf"([0-9]{{{MIN_DIGITS},{MAX_DIGITS}}})\.0+")
# What is dialled before a Brazilian number. After 00 a carrier counts only where no country could be meant.
_DIALLED = re.compile(rf"(?:0+|0[1-9]{{2}}0?|0+1[1-9]|(?:0*|0+[1-9]{{2}})55(?:0+|0[1-9]{{2}}|55)?)({_NATIONAL})")
# Whatever follows these is Brazilian, even if it is mistyped.
_TRUNK_AND_CARRIER = re.compile(r"0[1-9][0-9]([0-9]{10,11})")
FILLER = re.compile(
    r"\+55[0-9]{2,3}(?:([0-9])\1{7}|12345678)|\+55[0-9]{2}123456789|\+(?:55)?0?123456789[0-9]*|\+[0-9]*([0-9])\2{8}"
)


def normalize(written: str) -> str | None:
    """The stored form of a phone as people write it, or None if it is no phone.

    Any 10 to 15 digits are one, as RB's contract says. They are Brazilian unless they name another country.
    """
    if match := _ORDINARY.fullmatch(written):
        return f"+55{match[1]}"
    text = _without_notation(written)
    if not _WRITTEN.fullmatch(text):
        return None
    digits = _NOT_DIGITS.sub("", text)
    # No country code starts with 0.
    has_country = text.lstrip(" (").startswith("+") and not digits.startswith("0")
    if (has_country or len(digits) > 11 or digits.startswith("0")) and (match := _DIALLED.fullmatch(digits)):
        return f"+55{match[1]}"
    if not MIN_DIGITS <= len(digits) <= MAX_DIGITS:
        return None
    if has_country:
        return f"+{digits}"
    if match := _TRUNK_AND_CARRIER.fullmatch(digits):
        return f"+55{match[1]}"
    if len(digits.lstrip("0")) >= MIN_DIGITS:
        digits = digits.lstrip("0")
    return f"+55{digits}" if len(digits) <= 11 else f"+{digits}"


def _without_notation(written: str) -> str:
    """Leaves ASCII digits and punctuation of what pasting, a phone book or a spreadsheet made of a phone."""
    text = " ".join(written.split())
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = text.translate({ord(character): _plain(character) for character in set(text)}).strip()
    if match := _DECIMAL_ZEROS.fullmatch(text):
        return match[1]
    return _ANY_CARRIER.sub(r"\g<1>0", text)


def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Pd" or character in "\N{MINUS SIGN}\N{HYPHEN BULLET}\N{MIDDLE DOT}":
        return "-"
    return "" if category in ("Cf", "Mn", "Me") else character


def is_filler(phone: str) -> bool:
    """Whether a stored phone is what people type to get past a required field: one digit repeated, or 1234-5678.

    Round and memorable numbers, such as 3333-0000 or 99999-9998, have owners.
    """
    return FILLER.fullmatch(phone) is not None


def match_key(phone: str) -> str:
    """One key for a Brazilian mobile with and without its ninth digit. Landlines start with 2 to 5."""
    if len(phone) == 13 and phone.startswith("+55") and phone[5] in "6789":
        return f"{phone[:5]}9{phone[5:]}"
    return phone


def spellings(phone_keys: Iterable[str]) -> set[str]:
    """The stored phones that have these keys: a Brazilian mobile may lack its ninth digit."""
    return {phone for key in phone_keys for phone in (key, key[:5] + key[6:]) if match_key(phone) == key}


def display(stored: str | None) -> str:
    if mobile := _BRAZILIAN_MOBILE.fullmatch(stored or ""):  # Nearly every row's, and the library is slow.
        return "({}) {}-{}".format(*mobile.groups())
    try:
        number = phonenumbers.parse(stored or "")
    except phonenumbers.NumberParseException:
        return stored or "—"
    styles = phonenumbers.PhoneNumberFormat
    return phonenumbers.format_number(number, styles.NATIONAL if number.country_code == 55 else styles.INTERNATIONAL)
