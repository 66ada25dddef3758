"""Reading one cell. Each reader tries the ordinary spelling first, because it runs a million times."""

import re
import unicodedata
from collections.abc import Callable
from typing import TypeVar

import phonenumbers

from portal.contacts.rules import MAX_NAME_LENGTH
from portal.core import phones
from portal.core.i18n import _
from portal.core.text import is_email, one_line
from portal.imports.formulas import unguard

T = TypeVar("T")
CELLS_REMEMBERED = 50_000
LONGEST_REMEMBERED = 100
GOOGLE_SEPARATOR = ":::"
"""Google Contacts puts it between the values of one cell."""

_NOTHING = re.compile(r"[-–—]*|NULL|null|#?N/[AD]|n/[ad]")
_NOT_A_NAME = re.compile(r"[0-9][0-9\s.,/-]*|#(N/[AD]|REF!|VALOR!|VALUE!|NOME\?|NAME\?|DIV/0!|#+)|NULL")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')

_ORDINARY_PHONE = re.compile(r"(?:'?\+?55 ?)?\(?([1-9]{2})\)? ?(9[0-9]{4}|[2-9][0-9]{3})[ -]?(?!0000)([0-9]{4})")
_BRAZILIAN_PHONE = re.compile(r"\+55[1-9]{2}(9[0-9]{8}|[2-9][0-9]{7})")
_WHOLE_NUMBER = re.compile(r"([0-9]{8,}|[0-9]{1,3}(?:[., ][0-9]{3}){3,})(?:[.,]0{1,2})?")
_SCIENTIFIC = re.compile(r"([0-9])(?:[.,]([0-9]+))?E\+?([0-9]{1,3})", re.IGNORECASE)
# Excel keeps six digits of 5,54199E+12, and fills in zeros when the column is formatted again.
_ROUNDED = re.compile(r"55[0-9]{3}[1-9]0{6,7}")

_CONSENT_WORDS = {
    "": None,
    **dict.fromkeys(("s", "sim", "y", "yes", "true", "verdadeiro", "1"), True),
    **dict.fromkeys(("n", "não", "nao", "no", "false", "falso", "0"), False),
}


class CellError(Exception):
    """The message names the cause and the remedy."""


class LostDigitsError(CellError):
    """A spreadsheet took the phone for a number, and rounded it."""


class Remembered(dict[str, T]):
    """What a reader made of each cell, since a column repeats itself. Its size is bounded."""

    def __init__(self, read: Callable[[str], T]) -> None:
        self._read = read

    def __missing__(self, cell: str) -> T:
        value = self._read(cell)
        if len(self) < CELLS_REMEMBERED and len(cell) <= LONGEST_REMEMBERED:
            self[cell] = value
        return value


def plain(cell: str) -> str:
    """The cell without what a person does not see, or a program added to keep it as text."""
    text = match[1] if (match := _TEXT_FORMULA.fullmatch(cell)) else unguard(cell)
    return one_line(_INVISIBLE.sub("", text))


def optional(cell: str) -> str:
    """The plain cell, or "" where a report printed a dash or NULL for nothing."""
    text = unicodedata.normalize("NFC", plain(cell))
    return "" if _NOTHING.fullmatch(text) else text


def shown(text: str) -> str:
    return text if len(text) <= 40 else f"{text[:40]}…"


def read_name(cell: str) -> str:
    name = " ".join(cell.split())
    if not (name[:1].isalpha() and name.isprintable()):
        name = plain(cell)
    if not name:
        raise CellError(_("The name is empty. Type it, or delete the row."))
    if len(name) > MAX_NAME_LENGTH:
        raise CellError(_("The name has more than %(limit)s characters. Shorten it.", limit=MAX_NAME_LENGTH))
    if _NOT_A_NAME.fullmatch(name):
        raise CellError(_("“%(value)s” is not a name. Type the person's name in that column.", value=shown(name)))
    return unicodedata.normalize("NFC", name)


def read_phone(cell: str) -> str:
    if match := _ORDINARY_PHONE.fullmatch(cell):
        return "+55" + "".join(match.groups())
    text = _DASHES.sub("-", plain(cell).lstrip("'"))
    if not text:
        raise CellError(_("The phone is empty. Type it with its area code, or delete the row."))
    written = _without_number_format(text)
    if written is None or _ROUNDED.fullmatch(written):
        raise LostDigitsError(
            _(
                "The spreadsheet turned the phone into “%(value)s” and lost digits. Type it again as (41) 99999-0000.",
                value=shown(text),
            )
        )
    phone = phones.normalize(written)
    if phone and _can_exist(phone, written):
        return phone
    digits = sum(map(str.isdigit, written))
    if digits in (8, 9):
        raise CellError(
            _(
                "The phone “%(value)s” lacks its area code or some digits. Type it as (41) 99999-0000.",
                value=shown(text),
            )
        )
    if digits > 15:
        raise CellError(
            _("“%(value)s” has too many digits for one phone. Keep only the WhatsApp number.", value=shown(text))
        )
    raise CellError(
        _(
            "“%(value)s” is not a phone. Type it as (41) 99999-0000, or with + and the country code if it is foreign.",
            value=shown(text),
        )
    )


def _without_number_format(text: str) -> str | None:
    """The digits of a cell that was formatted as a number. None when scientific notation has dropped some."""
    if match := _SCIENTIFIC.fullmatch(text):
        digits = match[1] + (match[2] or "")
        return digits if len(digits) == int(match[3]) + 1 else None
    if match := _WHOLE_NUMBER.fullmatch(text):
        return re.sub("[., ]", "", match[1])
    return text


def _can_exist(phone: str, written: str) -> bool:
    if phone.startswith("+55"):
        return _BRAZILIAN_PHONE.fullmatch(phone) is not None
    if written.lstrip("(").startswith("+"):
        return not phone.startswith("+0")
    # Without its +, a foreign number looks just like a Brazilian one with a digit too many.
    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(phone))
    except phonenumbers.NumberParseException:
        return False


def read_consent(cell: str) -> bool | None:
    word = cell.lower()
    if word not in _CONSENT_WORDS:
        word = unicodedata.normalize("NFC", plain(word)).removesuffix(".")
    if word not in _CONSENT_WORDS:
        raise CellError(_("“%(value)s” is not a consent. Type S or N, or leave it empty.", value=shown(plain(cell))))
    return _CONSENT_WORDS[word]


def read_email(cell: str) -> str | None:
    if not cell or (cell[0].isalnum() and is_email(cell)):
        return cell or None
    text = optional(cell.partition(GOOGLE_SEPARATOR)[0])
    if text and not is_email(text):
        raise CellError(
            _("“%(value)s” is not an e-mail address. Type one address, or leave it empty.", value=shown(text))
        )
    return text or None
