"""Reading rows, once the columns are known."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import partial
from typing import NamedTuple

from portal.imports.reading import dates, identity
from portal.imports.reading.block import Block
from portal.imports.reading.fields import Column
from portal.imports.reading.history import History, HistoryReader
from portal.imports.reading.values import Remembered, read_consent, read_email


class Row(NamedTuple):
    line: int
    name: str
    phone: str
    birth_date: str | None
    consent: bool | None
    email: str | None
    history: History | None = None


class RowReader:
    def __init__(
        self, today: date, shops: Mapping[str, str], validity_months: int | None, month_first: Callable[[Column], bool]
    ) -> None:
        self._birth_dates = dates.reader_of(Column.BIRTH_DATE, today, partial(month_first, Column.BIRTH_DATE))
        self._consents = Remembered(read_consent).__getitem__
        self._history = HistoryReader(today, shops, validity_months, month_first)

    def read(self, lines: Sequence[int], block: Block) -> list[Row]:
        """A row for each line. Those among the block's faults lack values, and must not be used."""
        values = (
            identity.names_in(block),
            identity.phones_in(block),
            self._born_in(block),
            block.column(Column.CONSENT, self._consents),
            block.column(Column.EMAIL, read_email),
            self._history.read(block),
        )
        return list(map(tuple.__new__, itertools.repeat(Row), zip(lines, *values, strict=True)))  # As Row(...) would.

    def _born_in(self, block: Block) -> Sequence[str | None]:
        if "--" in "".join(cells := block.cells(Column.BIRTH_DATE)):
            block.notes["birthdays_without_year"] = [
                place for place, cell in enumerate(cells) if dates.NO_YEAR.fullmatch(cell)
            ]
        return block.read(self._birth_dates, cells)
