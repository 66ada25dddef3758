"""A file of contacts, row by row."""

import itertools
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from functools import cache, partial
from typing import IO, NamedTuple

from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.text import clean
from portal.imports.formulas import unguard
from portal.imports.reading import dates, files, limits, workbooks
from portal.imports.reading.block import Block
from portal.imports.reading.columns import Layout, is_header, survey
from portal.imports.reading.decoration import is_decoration
from portal.imports.reading.fields import DATE_COLUMNS, PHONE_COLUMNS, Column
from portal.imports.reading.history import Shops
from portal.imports.reading.resemblance import resemble
from portal.imports.reading.rows import Row, RowReader
from portal.imports.reading.synonyms import recognise
from portal.imports.reading.values import CELLS_REMEMBERED, passes, read_phone

BLOCK_ROWS = 128
DATES_REMEMBERED = CELLS_REMEMBERED
Choice = Mapping[Column, int]


class RowError(NamedTuple):
    line: int
    message: str
    cells: list[str]


class Table:
    """Raises `RefusedError`, here or from `rows`, for a fault of the whole file.

    `columns` overrides the header. A function is asked with the headers, if the file has a header, and may answer None.
    `shops` has the names, by id, of those that a row may name; without it, no column is taken for the shop.
    `validity_months` gives an expiry to a prescription that has only its date.
    """

    def __init__(
        self,
        file: IO[bytes],
        today: date,
        columns: Choice | Callable[[list[str]], Choice | None] | None = None,
        shops: Mapping[str, str] | None = None,
        validity_months: int | None = None,
    ) -> None:
        self._today, self._shops, self._validity_months = today, shops or {}, validity_months
        self._layout = layout = _layout_of(file)
        self.headers = layout.headers
        self.has_header = bool(layout.header_line)
        """Without one, `headers` are made up: Column A, Column B."""
        self.samples = layout.samples
        """For each header, the first few cells under it that hold anything."""
        self.notes: Counter[str] = Counter()
        """Filled by `rows`: good rows with "several_phones" or "birthdays_without_year", and "skipped_rows"."""
        if callable(columns):
            columns = columns(self.headers) if self.has_header else None
        self.columns = layout.columns(columns, partial(resemble, Shops(self._shops)))
        if shops is None and columns is None:
            self.columns.pop(Column.SHOP, None)
        self.ignored = layout.ignored(self.columns)
        if layout.sheet.most_rows > limits.MAX_ROWS and any(itertools.islice(self._body(), limits.MAX_ROWS, None)):
            raise limits.too_many_rows()
        self._usual_width = statistics.mode(len(cells) for line, cells in reversed(layout.top))
        self._month_first_lead = cache(self._count_month_first)

    def rows(self) -> Iterator[Row | RowError]:
        self.notes.clear()
        yield from self._rows_above_header()
        reader = RowReader(self._today, self._shops, self._validity_months, self._month_first)
        body = self._body()
        while records := list(itertools.islice(body, BLOCK_ROWS)):
            lines, cells = zip(*records, strict=True)
            block = Block(cells, self.columns)
            rows = reader.read(lines, block)
            misshapen = self._misshapen(cells)
            for note, places in block.notes.items():
                self.notes.update(note for place in places if place not in block.faults and place not in misshapen)
            if not (block.faults or misshapen):
                yield from rows
                continue
            for place, (row, record) in enumerate(zip(rows, records, strict=True)):
                if place in misshapen:
                    yield _refusal(row.line, misshapen[place], record[1])
                elif place not in block.faults:
                    yield row
                elif is_decoration(record[1], row.name, row.phone):
                    self.notes["skipped_rows"] += 1
                elif not self._repeats_header(*record):
                    yield _refusal(row.line, " ".join(dict.fromkeys(block.faults[place])), record[1])

    def _body(self) -> Iterator[files.Record]:
        header_line = self._layout.header_line
        return itertools.dropwhile(lambda record: record[0] <= header_line, self._layout.sheet.records())

    def _rows_above_header(self) -> Iterator[RowError]:
        """Titles are passed over, but sorting a sheet can put contacts up there."""
        phones = [self.columns[column] for column in PHONE_COLUMNS if column in self.columns]
        for line, cells in self._layout.top:
            is_above = line < self._layout.header_line
            if is_above and any(passes(read_phone, cells[index]) for index in phones if index < len(cells)):
                yield _refusal(line, _("This row is above the header. If it is a contact, move it below."), cells)

    def _month_first(self, column: Column) -> bool:
        """A column whose own dates do not tell follows the file's other dates."""
        return (self._month_first_lead(column) or sum(map(self._month_first_lead, DATE_COLUMNS))) > 0

    def _count_month_first(self, column: Column) -> int:
        if (index := self.columns.get(column)) is None:
            return 0
        return dates.month_first_lead(cells[index] for _line, cells in self._body() if index < len(cells))

    def _misshapen(self, rows: Sequence[list[str]]) -> dict[int, str]:
        """The faults of the rows whose cells may be in the wrong columns, by place."""
        width = len(self.headers)
        odd = [(place, cells) for place, cells in enumerate(rows) if len(cells) > width or type(cells) is not list]
        return {place: fault for place, cells in odd if (fault := self._fault_of_shape(cells))}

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
    if files.start_of(file, 4) in workbooks.SIGNATURES:
        layouts = _worksheets_with_contacts(file)
    elif (sheets := files.text_sheets(file))[0].is_markup:
        layouts = [survey(sheet) for sheet in workbooks.worksheets(file, sheets[0].encoding).values()]
    else:
        layouts = [survey(sheet) for sheet in sheets]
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


def _refusal(line: int, message: str, cells: list[str]) -> RowError:
    return RowError(line, message, [unguard(clean(cell)) for cell in cells])
