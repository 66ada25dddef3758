"""Reading one cell. Each reader tries the ordinary spelling first, because it runs a million times."""

import re
import unicodedata
from collections.abc import Callable, Sequence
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
TOTALS = r"(?i:(sub-? ?)?tota(l|is)( geral)?(( d[eao]s? [^:]*)?:.*| de (client|registr|contat|vend).*| [0-9].*)?)"
# Its end rules out a filler, and a number that a spreadsheet has rounded.
_USUAL_MOBILE = re.compile(r"[1-9]{2}9[0-9]{5}(?!([0-9])\1\1|678|789)[0-9]{3}")
_ORDINARY_NAME = re.compile(r"(?!NULL|(?i:tota|sub))[A-Za-zÀ-ÖØ-öø-ÿ]{1,24}+(?: [A-Za-zÀ-ÖØ-öø-ÿ]{1,24}+){0,7}")
_NOT_A_NAME = re.compile(rf"[0-9][0-9\s.,/-]*|#(N/[AD]|REF!|VALOR!|VALUE!|NOME\?|NAME\?|DIV/0!|#+)|NULL|-+|{TOTALS}")
_INVISIBLE = re.compile(r"[\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]|\x1b\[[0-9;]*m")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')

_BRAZILIAN_PHONE = re.compile(r"\+55[1-9]{2}(9[0-9]{8}|[2-9][0-9]{7})")
_CPF = re.compile(r"[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}")
_WHOLE_NUMBER = re.compile(r"([0-9]+|[1-9][0-9]{0,2}(?:[., ][0-9]{3})+)(?:[.,]0{1,2})?")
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


def passes(read: Callable[[str], object], cell: str) -> bool:
    """Whether the reader finds a value in the cell."""
    try:
        return bool(read(cell))
    except CellError:
        return False


def plain(cell: str) -> str:
    """The cell without what a person does not see, or a program added to keep it as text."""
    text = match[1] if (match := _TEXT_FORMULA.fullmatch(cell)) else unguard(cell)
    return one_line(_INVISIBLE.sub("", text))


def optional(cell: str) -> str:
    """The plain cell, or "" where a report printed a dash or NULL for nothing."""
    text = unicodedata.normalize("NFC", plain(cell))
    return "" if _NOTHING.fullmatch(text) else text


def numeric(cell: str) -> str:
    """The optional cell, with ASCII in place of full-width digits and signs."""
    return unicodedata.normalize("NFKC", optional(cell))


def shown(text: str) -> str:
    return text if len(text) <= 40 else f"{text[:40]}…"


def read_name(cell: str) -> str:
    if _ORDINARY_NAME.fullmatch(cell):
        return cell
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
    # Without its usual punctuation, a phone takes the rule's quickest path. Dots and zeros may be a number format's.
    if "." not in cell and "000000" not in cell:
        phone = phones.normalize(cell.replace("(", "").replace(")", "").replace(" ", "").replace("-", "").lstrip("'"))
        if phone and _BRAZILIAN_PHONE.fullmatch(phone) and not phones.is_filler(phone):
            return phone
    text = unicodedata.normalize("NFKC", plain(cell)).lstrip("'")
    if not text:
        raise CellError(_("The phone is empty. Type it with its area code, or delete the row."))
    written = without_number_format(text)
    if written is None or _ROUNDED.fullmatch(written):
        raise LostDigitsError(
            _(
                "The spreadsheet turned the phone into “%(value)s” and lost digits. Type it again as (41) 99999-0000.",
                value=shown(text),
            )
        )
    phone = None if _CPF.fullmatch(written) else phones.normalize(written)
    if phone and phones.is_filler(phone):
        raise CellError(
            _("“%(value)s” is a filler, not anybody's phone. Type the real one, or delete the row.", value=shown(text))
        )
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


def read_phones(cells: Sequence[str]) -> list[str]:
    """`read_phone` of each, in a third of the time for mobiles as they are usually written."""
    stripped = "\t".join(cells).replace("(", "").replace(")", "").replace(" ", "").replace("-", "").split("\t")
    if len(stripped) != len(cells):
        return list(map(read_phone, cells))
    is_usual = _USUAL_MOBILE.fullmatch
    return [
        f"+55{digits}" if is_usual(digits) else read_phone(cell) for digits, cell in zip(stripped, cells, strict=True)
    ]


def without_number_format(text: str) -> str | None:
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
    # Without its +, a foreign number looks just like a Brazilian one with a digit too many, or with "/06" for a second.
    if re.match(r"\([0-9]{2}\)|.*/", written):
        return False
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
