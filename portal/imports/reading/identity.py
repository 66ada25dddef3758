"""Reading who a row is: a name that may come in parts, and one phone out of several."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import phonenumbers
from phonenumbers import PhoneNumberType

from portal.core.phones import match_key
from portal.core.text import fold
from portal.imports.reading.fields import NAME_COLUMNS, PHONE_COLUMNS, Column
from portal.imports.reading.values import CellError, LostDigitsError, optional, plain, read_name, read_phone

AREA_CODE = re.compile(r"\(?(?:0 ?(?:xx)? ?)?([1-9]{2})\)?(?:[.,]00?)?", re.IGNORECASE)
MAX_PHONES_LENGTH = 300
_LOCAL_NUMBER = re.compile(r"(?:9[ .-]?)?[2-9][0-9]{3}[ .-]?[0-9]{4}")
_NUMBER = re.compile(r"[+(]*[0-9](?:[0-9 ().\u2010-\u2015-]|(?<=0)xx)*", re.IGNORECASE)
_END_OF_PHONE = re.compile(r"(?:(?<=[0-9]{4}[ .-][0-9]{4})|(?<=[0-9]{8}))[ -]+(?=[0-9(])")


def identity_in(cells: Sequence[str], columns: Mapping[Column, int]) -> tuple[str | None, str | None]:
    """The whole name and the phone of a refused row, as far as each can be read."""
    reader = IdentityReader(columns, Counter())
    padded = [*cells, *[""] * (max(columns.values(), default=0) + 1)]
    name = phone = None
    with contextlib.suppress(CellError):
        name = reader.name(padded)
    with contextlib.suppress(CellError):
        phone = reader.phone(padded)
    return name, phone


class IdentityReader:
    def __init__(self, columns: Mapping[Column, int], notes: Counter[str]) -> None:
        self._notes = notes
        self._names = [columns[column] for column in NAME_COLUMNS if column in columns]
        shared = columns.get(Column.AREA_CODE)
        own = {Column.PHONE: shared, Column.PHONE_2: columns.get(Column.AREA_CODE_2)}
        self._phones = [
            (columns[column], own.get(column) if Column.AREA_CODE_2 in columns else shared)
            for column in PHONE_COLUMNS
            if column in columns
        ]

    def name(self, cells: Sequence[str]) -> str:
        if len(self._names) == 1:
            return read_name(cells[self._names[0]])
        name = ""
        for part in filter(None, (optional(cells[index]) for index in self._names)):
            # Some lists have the whole name, and the surname again to sort by.
            if " " not in name or f" {fold(part)} " not in f"{fold(name)} ":
                name = f"{name} {part}".lstrip()
        return read_name(name)

    def phone(self, cells: Sequence[str]) -> str:
        """The first mobile, or else the first good phone. With none, raises the likeliest phone's fault."""
        found: list[str] = []
        faults: list[CellError] = []
        for index, area_index in self._phones:
            if cell := cells[index]:
                try:
                    found.append(read_phone(cell))
                except CellError as fault:
                    _read_several(cell, "" if area_index is None else cells[area_index], fault, found, faults)
        if len(found) == 1 and not faults:
            return found[0]
        phone = next(filter(_is_mobile, found), None)
        if phone is None:
            # Digits that a spreadsheet lost were a mobile's, as a rule, which a landline does not replace.
            lost = [fault for fault in faults if isinstance(fault, LostDigitsError)]
            if lost or (faults and not found):
                raise (lost or faults)[0]
            phone = found[0] if found else read_phone(next((cells[i] for i, _ in self._phones if plain(cells[i])), ""))
        if len(set(map(match_key, found))) + len(faults) > 1:
            self._notes["several_phones"] += 1
        return phone


def _read_several(cell: str, area_cell: str, fault: CellError, found: list[str], faults: list[CellError]) -> None:
    """Adds what a cell holds that is not just one phone. A number with no area code has that of the one before it."""
    numbers = list(_numbers_in(cell)) if len(cell) <= MAX_PHONES_LENGTH else []
    if isinstance(fault, LostDigitsError) or not numbers:
        faults.extend([fault] * any(map(str.isdigit, cell)))
        return
    area_code = match[1] if (match := AREA_CODE.fullmatch(plain(area_cell))) else ""
    for number in numbers:
        try:
            phone = read_phone(f"({area_code}) {number}" if area_code and _LOCAL_NUMBER.fullmatch(number) else number)
        except CellError as error:
            faults.append(error if len(numbers) > 1 or area_code else fault)
        else:
            found.append(phone)
            area_code = phone[3:5] if phone.startswith("+55") else ""


def _numbers_in(cell: str) -> Iterator[str]:
    """The runs of digits long enough for a phone, without the words and separators around them."""
    for run in _NUMBER.findall(plain(" / ".join(cell.splitlines()))):
        for number in _END_OF_PHONE.split(run):
            if sum(map(str.isdigit, number)) >= 8:
                yield re.sub(r"[^0-9]+$", "", number)


def _is_mobile(phone: str) -> bool:
    if phone.startswith("+55"):
        return phone[5] in "6789"
    try:
        kind = phonenumbers.number_type(phonenumbers.parse(phone))
    except phonenumbers.NumberParseException:
        return False
    return kind in (PhoneNumberType.MOBILE, PhoneNumberType.FIXED_LINE_OR_MOBILE)
