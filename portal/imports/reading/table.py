"""A file of contacts, row by row."""

import itertools
import statistics
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from functools import lru_cache
from operator import itemgetter
from typing import IO, NamedTuple

from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.text import clean
from portal.imports.formulas import unguard
from portal.imports.reading import dates, files, limits, workbooks
from portal.imports.reading.columns import Column, Layout, is_header, recognise, survey
from portal.imports.reading.values import CellError, read_consent, read_email, read_name, read_phone

DATES_REMEMBERED = 50_000


class Row(NamedTuple):
    line: int
    name: str
    phone: str
    birth_date: str | None
    consent: bool | None
    email: str | None


class RowError(NamedTuple):
    line: int
    message: str
    cells: list[str]


class Table:
    """Raises `RefusedError`, here or from `rows`, for a fault of the whole file. `columns` overrides the header."""

    def __init__(self, file: IO[bytes], today: date, columns: Mapping[Column, int] | None = None) -> None:
        self._today = today
        self._layout = layout = _layout_of(file)
        self.headers = layout.headers
        self.columns = layout.columns(columns)
        self.ignored = layout.ignored(self.columns)
        if layout.sheet.most_rows > limits.MAX_ROWS and any(itertools.islice(self._body(), limits.MAX_ROWS, None)):
            raise limits.too_many_rows()
        self._usual_width = statistics.mode(len(cells) for line, cells in reversed(layout.top))

    def rows(self) -> Iterator[Row | RowError]:
        yield from self._rows_above_header()
        width = len(self.headers)
        padding = [""] * (width + 1)
        # An absent column reads the last cell of the padding.
        pick = itemgetter(*(self.columns.get(column, -1) for column in Column))
        read_date = self._date_reader()
        for line, cells in self._body():
            name, phone, born, consent, email = picked = pick(cells + padding)
            if (len(cells) > width or type(cells) is not list) and (fault := self._fault_of_shape(cells)):
                yield _refusal(line, fault, cells)
                continue
            try:
                yield Row(
                    line, read_name(name), read_phone(phone), read_date(born), read_consent(consent), read_email(email)
                )
            except CellError:
                if not self._repeats_header(line, cells):
                    readers = (read_name, read_phone, read_date, read_consent, read_email)
                    yield _refusal(line, " ".join(filter(None, map(_fault_of_cell, readers, picked))), cells)

    def _body(self) -> Iterator[files.Record]:
        header_line = self._layout.header_line
        return itertools.dropwhile(lambda record: record[0] <= header_line, self._layout.sheet.records())

    def _rows_above_header(self) -> Iterator[RowError]:
        """Titles are passed over, but sorting a sheet can put contacts up there."""
        index = self.columns[Column.PHONE]
        for line, cells in self._layout.top:
            if line < self._layout.header_line and index < len(cells) and not _fault_of_cell(read_phone, cells[index]):
                yield _refusal(line, _("This row is above the header. If it is a contact, move it below."), cells)

    def _date_reader(self) -> Callable[[str], str | None]:
        index = self.columns.get(Column.BIRTH_DATE)
        month_first = index is not None and dates.month_comes_first(
            cells[index] for _line, cells in self._body() if index < len(cells)
        )
        return lru_cache(DATES_REMEMBERED)(lambda cell: dates.read_birth_date(cell, self._today, month_first))

    def _fault_of_shape(self, cells: list[str]) -> str | None:
        if isinstance(cells, files.MisquotedCells):
            return _("A quotation mark in this row is unclosed or out of place. Remove it.")
        # Spare separators at the end do no harm, unless a name may have been cut in two with no phone after it to tell.
        may_hide_a_cut = len(cells) != self._usual_width and self.columns[Column.NAME] > self.columns[Column.PHONE]
        if may_hide_a_cut or "".join(cells[len(self.headers) :]).strip():
            return _(
                "This row has more cells than the header. Remove the extra separator, or put the text that "
                "holds it in quotes."
            )
        return None

    def _repeats_header(self, line: int, cells: list[str]) -> bool:
        """Reports print their header on every page. Another header would make the rows below it mean other things."""
        if not is_header(cells):
            return False
        if recognise(cells) != self._layout.candidates:
            raise RefusedError(
                _("Row %(line)s starts a second table with other columns. Put each table in its own file.", line=line)
            )
        return True


def _layout_of(file: IO[bytes]) -> Layout:
    if files.start_of(file, len(workbooks.ZIP_SIGNATURE)) == workbooks.ZIP_SIGNATURE:
        layouts = _worksheets_with_contacts(file)
    else:
        layouts = [survey(sheet) for sheet in files.text_sheets(file)]
    layout = max(layouts, key=lambda layout: layout.fit, default=None)
    if layout and layout.fault:
        raise layout.fault
    if layout is None or not all(each.top or each.fault for each in layouts):
        raise RefusedError(_("The file is empty. Fill in the contacts and save it again."))
    return layout


def _worksheets_with_contacts(file: IO[bytes]) -> list[Layout]:
    """Sheets of notes or instructions are passed over. Of two lists, neither is: a choice would drop people unseen."""
    layouts = {name: survey(sheet) for name, sheet in workbooks.worksheets(file).items()}
    lists = {name: layout for name, layout in layouts.items() if layout.may_hold_contacts or layout.fault}
    if len(lists) > 1:
        raise RefusedError(
            _(
                "More than one sheet holds contacts: %(sheets)s. Save each sheet as its own file.",
                sheets=clean(", ".join(list(lists)[:12])),
            )
        )
    return [layout for layout in (lists or layouts).values() if layout.top or layout.fault]


def _fault_of_cell(read: Callable[[str], object], cell: str) -> str | None:
    try:
        read(cell)
    except CellError as error:
        return str(error)
    return None


def _refusal(line: int, message: str, cells: list[str]) -> RowError:
    return RowError(line, message, [unguard(clean(cell)) for cell in cells])
