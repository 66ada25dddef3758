"""Finding a table's header, and which column holds what."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.text import one_line
from portal.imports.reading.fields import REQUIRED, Column
from portal.imports.reading.files import PHONE_CELL, Record, Sheet
from portal.imports.reading.synonyms import MAX_HEADER_LENGTH, names_a_phone, recognise
from portal.imports.reading.values import plain, shown

ROWS_SEARCHED = 50
SAMPLES = 3


class ColumnsError(RefusedError):
    """The user can mend this by saying which column is which. `columns` is the best guess; the rest is `Table`'s."""

    def __init__(
        self,
        message: str,
        headers: list[str],
        columns: dict[Column, int],
        samples: list[list[str]] | None = None,
        has_header: bool = True,
    ) -> None:
        super().__init__(message)
        self.headers = headers
        self.columns = columns
        self.samples = samples or [[] for _header in headers]
        self.has_header = has_header


@dataclass(frozen=True)
class Layout:
    sheet: Sheet
    top: list[Record]
    """The first rows that hold anything."""
    header_line: int
    """0 when the table has no header."""
    titles: list[str]
    candidates: dict[Column, list[int]]
    fault: RefusedError | None
    """What cut the reading of `top` short."""

    @property
    def headers(self) -> list[str]:
        return [
            one_line(title)[:MAX_HEADER_LENGTH] or _("Column %(letter)s", letter=_letter(index))
            for index, title in enumerate(self.titles)
        ]

    @property
    def fit(self) -> tuple[int, int, int]:
        """Orders the ways to cut one file, the likeliest last."""
        width = len(self.titles)
        return len(self.candidates), sum(len(cells) == width > 1 for _line, cells in self.top), width

    @property
    def may_hold_contacts(self) -> bool:
        return _has_required(self.candidates) or any(_has_phone(cells) for _line, cells in self.top)

    def ignored(self, columns: Mapping[Column, int]) -> list[str]:
        filled = {index for line, cells in self.top if line >= self.header_line for index in _filled(cells)}
        return [header for index, header in enumerate(self.headers) if index in filled - set(columns.values())]

    @property
    def samples(self) -> list[list[str]]:
        return [list(map(shown, self._cells_at(index)[:SAMPLES])) for index in range(len(self.titles))]

    def columns(
        self, by_hand: Mapping[Column, int] | None, resemble: Callable[[Column, list[str]], bool] | None = None
    ) -> dict[Column, int]:
        """`resemble` says whether some cells look like a column's, which settles a doubtful header."""
        headers = self.headers
        if by_hand is None:
            found = recognise(self.titles, resemble and (lambda column, at: resemble(column, self._cells_at(at))))
            columns = {column: indexes[0] for column, indexes in found.items()}
            problem = _ambiguous(found, headers)
        else:
            columns = {column: index for column, index in by_hand.items() if 0 <= index < len(headers)}
            problem = _shared(columns, headers) or _undated(columns)
        if problem := self._missing(columns) or problem:
            raise ColumnsError(problem, headers, columns, self.samples, bool(self.header_line))
        return columns

    def _cells_at(self, index: int) -> list[str]:
        """The column's first cells that hold anything."""
        rows = (cells for line, cells in self.top if line > self.header_line and cells != self.titles)
        return list(filter(None, (plain(cells[index]) for cells in rows if index < len(cells))))

    def _missing(self, columns: Mapping[Column, int]) -> str | None:
        missing = ", ".join(column for column in REQUIRED if column not in columns)
        if not missing:
            return None
        if not self.header_line:
            return _("The table has no header. Add a first row that names the columns: %(missing)s.", missing=missing)
        return _(
            "Required column not found: %(missing)s. Row %(line)s has: %(headers)s. Rename or add the column.",
            missing=missing,
            line=self.header_line,
            headers=", ".join(self.headers[:12]),
        )


def survey(sheet: Sheet) -> Layout:
    """Finds the header: the first row that names both required columns, or else the row most like one."""
    top: list[Record] = []
    fault = None
    try:
        top.extend(itertools.islice(sheet.records(), ROWS_SEARCHED))
    except RefusedError as error:  # It may only mean that this is the wrong separator.
        fault = error
    for line, cells in top:
        if is_header(cells):
            return Layout(sheet, top, line, cells, recognise(cells), fault)

    above_data = list(itertools.takewhile(lambda record: not _has_phone(record[1]), top))
    likely = [record for record in above_data if len(_filled(record[1])) > 1 or recognise(record[1])]
    if not likely and len(above_data) < len(top):
        return Layout(sheet, top, 0, [""] * max(len(cells) for _line, cells in top), {}, fault)
    line, cells = max(
        likely or top, key=lambda record: (len(recognise(record[1])), len(_filled(record[1]))), default=(0, [])
    )
    return Layout(sheet, top, line, cells, recognise(cells), fault)


def is_header(cells: list[str]) -> bool:
    return not _has_phone(cells) and names_a_phone(cells) and _has_required(recognise(cells))


def _ambiguous(candidates: Mapping[Column, list[int]], headers: list[str]) -> str | None:
    for column, indexes in candidates.items():
        if len(indexes) > 1:
            return _(
                "More than one column could be %(column)s: %(headers)s. Keep one, and rename or delete the others.",
                column=column,
                headers=", ".join(headers[index] for index in indexes[:12]),
            )
    return None


def _undated(columns: Mapping[Column, int]) -> str | None:
    if Column.BOUGHT_ON not in columns and (Column.TOTAL in columns or Column.PRODUCT in columns):
        return _("A purchase needs its date. Choose that column too, or leave out the amount and the product.")
    return None


def _shared(columns: Mapping[Column, int], headers: list[str]) -> str | None:
    indexes = list(columns.values())
    for index in indexes:
        if indexes.count(index) > 1:
            return _(
                "The column “%(header)s” was chosen twice. Choose a different column for each field.",
                header=headers[index],
            )
    return None


def _has_required(found: Mapping[Column, object]) -> bool:
    return all(column in found for column in REQUIRED)


def _has_phone(cells: list[str]) -> bool:
    return any(map(PHONE_CELL.fullmatch, cells))


def _filled(cells: list[str]) -> list[int]:
    return [index for index, cell in enumerate(cells) if cell.strip()]


def _letter(index: int) -> str:
    rest, last = divmod(index, 26)
    return (_letter(rest - 1) if rest else "") + chr(ord("A") + last)
