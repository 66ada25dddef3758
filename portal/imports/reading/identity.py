"""Reading who a row is: a name that may come in parts, and one phone out of several."""

import contextlib
import re
from collections.abc import Mapping, Sequence

import phonenumbers
from phonenumbers import PhoneNumberType

from portal.core.phones import match_key
from portal.core.text import fold
from portal.imports.reading.block import Block
from portal.imports.reading.fields import NAME_COLUMNS, PHONE_COLUMNS, Column
from portal.imports.reading.values import (
    CellError,
    LostDigitsError,
    numeric,
    optional,
    read_name,
    read_phone,
    read_phones,
)

AREA_CODE = re.compile(r"\(?(?:0 ?(?:xx)? ?)?([1-9]{2})\)?(?:[.,]00?)?", re.IGNORECASE)
MAX_PHONES_LENGTH = 300
_LOCAL_NUMBER = re.compile(r"(?:9[ .-]?)?[2-9][0-9]{3}[ .-]?[0-9]{4}")
_NUMBER = re.compile(r"[+(]*[0-9](?:[0-9 ().\u2010-\u2015-]|(?<=0)xx)*", re.IGNORECASE)
_AREA_CODE_AND_SLASH = re.compile(r"(?<![0-9/])(0?[1-9]{2})/(?=[0-9])")
# Any other word may say that the phone is somebody else's, or out of use.
_LABELS = re.compile(
    r"(( |^)(ou|e|or|and|cel(ular)?|tel(efone)?|fone|whats(app)?|wpp|zap|fixo|res(idencial)?|casa|com(ercial)?"
    r"|trab(alho)?|r|ramal|tim|vivo|claro|oi))*"
)
_END_OF_PHONE = re.compile(r"(?:(?<=[0-9]{4}[ .-][0-9]{4})|(?<=[0-9]{8}))[ -]+(?=[0-9(])")


def identity_in(cells: Sequence[str], columns: Mapping[Column, int]) -> tuple[str | None, str | None]:
    """The whole name and the phone of a refused row, as far as each can be read."""
    block = Block([cells], columns)
    return names_in(block)[0], phones_in(block)[0]


def names_in(block: Block) -> list[str | None]:
    parts = [block.cells(column) for column in NAME_COLUMNS if column in block.columns]
    return block.read(read_name, map(_whole_name, *parts) if len(parts) > 1 else block.cells(Column.NAME))


def _whole_name(*parts: str) -> str:
    name = ""
    for part in filter(None, (part if part.isalpha() and part != "NULL" else optional(part) for part in parts if part)):
        # Some lists have the whole name, and the surname again to sort by.
        if " " not in name or not f" {fold(name)}".endswith(f" {fold(part)}"):
            name = f"{name} {part}".lstrip()
    return name


def phones_in(block: Block) -> list[str | None]:
    columns = [column for column in PHONE_COLUMNS if column is Column.PHONE or column in block.columns]
    cells = list(map(block.cells, columns))
    if len(columns) == 1:
        with contextlib.suppress(CellError):
            return list(read_phones(cells[0]))
    second = Column.AREA_CODE_2 if Column.AREA_CODE_2 in block.columns else Column.AREA_CODE
    area_codes = [block.cells(second if column is Column.PHONE_2 else Column.AREA_CODE) for column in columns]
    chosen = block.read(_choose, zip(*map(zip, cells, area_codes), strict=True))
    block.notes["several_phones"] = [place for place, each in enumerate(chosen) if each and each[1]]
    return [each[0] if each else None for each in chosen]


def _choose(cells: Sequence[tuple[str, str]]) -> tuple[str, bool]:
    """The first mobile, or else the first good phone, and whether there were others. Each cell has its area code's."""
    found: list[str] = []
    faults: list[CellError] = []
    for cell, area_cell in cells:
        if area_cell and _LOCAL_NUMBER.fullmatch(cell):
            cell = _with_area_code(cell, _area_code_in(area_cell))
        if cell:
            try:
                found.append(read_phone(cell))
            except CellError as fault:
                _read_several(cell, _area_code_in(area_cell), fault, found, faults)
    phone = next(filter(_is_mobile, found), None)
    if phone is None:
        # Digits that a spreadsheet lost were a mobile's, as a rule, which a landline does not replace.
        lost = [fault for fault in faults if isinstance(fault, LostDigitsError)]
        if lost or (faults and not found):
            raise (lost or faults)[0]
        phone = found[0] if found else read_phone(next((cell for cell, _area in cells if optional(cell)), ""))
    return phone, bool(faults) or (len(found) > 1 and len(set(map(match_key, found))) > 1)


def _area_code_in(cell: str) -> str:
    match = AREA_CODE.fullmatch(cell) or AREA_CODE.fullmatch(numeric(cell))
    return match[1] if match else ""


def _with_area_code(number: str, area_code: str) -> str:
    return f"({area_code}) {number}" if area_code and _LOCAL_NUMBER.fullmatch(number) else number


def _read_several(cell: str, area_code: str, fault: CellError, found: list[str], faults: list[CellError]) -> None:
    """Adds what a cell holds that is not just one phone. A number with no area code has that of the one before it."""
    numbers = _numbers_in(cell) if len(cell) <= MAX_PHONES_LENGTH else []
    if isinstance(fault, LostDigitsError) or not numbers:
        faults.extend([fault] * any(map(str.isdigit, cell)))
        return
    for number in numbers:
        try:
            phone = read_phone(_with_area_code(number, area_code))
        except CellError as error:
            faults.append(error if len(numbers) > 1 or area_code else fault)
        else:
            found.append(phone)
            area_code = phone[3:5] if phone.startswith("+55") else ""


def _numbers_in(cell: str) -> list[str]:
    """The runs of digits long enough for a phone, if only separators and labels such as "cel." lie around them."""
    text = _AREA_CODE_AND_SLASH.sub(r"\1 ", " / ".join(map(numeric, cell.splitlines())))
    if not _LABELS.fullmatch(fold(_NUMBER.sub(" ", text))):
        return []
    numbers = []
    for run in _NUMBER.findall(text):
        whole = run.rstrip(" (.-")
        parts = _END_OF_PHONE.split(whole)
        numbers += parts if all(map(_is_long_enough, parts)) else [whole]
    return list(filter(_is_long_enough, numbers))


def _is_long_enough(number: str) -> bool:
    return sum(map(str.isdigit, number)) >= 8


def _is_mobile(phone: str) -> bool:
    if phone.startswith("+55"):
        return phone[5] in "6789"
    try:
        kind = phonenumbers.number_type(phonenumbers.parse(phone))
    except phonenumbers.NumberParseException:
        return False
    return kind in (PhoneNumberType.MOBILE, PhoneNumberType.FIXED_LINE_OR_MOBILE)
