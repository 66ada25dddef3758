"""Reading one row's cells, once the columns are known."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from portal.imports.reading import dates
from portal.imports.reading.fields import HISTORY_COLUMNS, Column
from portal.imports.reading.history import History, HistoryReader
from portal.imports.reading.identity import IdentityReader
from portal.imports.reading.values import CellError, Remembered, read_consent, read_email


class Row(NamedTuple):
    line: int
    name: str
    phone: str
    birth_date: str | None
    consent: bool | None
    email: str | None
    history: History | None = None


class RowReader:
    """Takes cells padded with blanks past the header's width: an absent column reads the last."""

    def __init__(
        self,
        columns: Mapping[Column, int],
        today: date,
        shops: Mapping[str, str],
        validity_months: int | None,
        month_first: Callable[[Column], bool],
        notes: Counter[str],
    ) -> None:
        born_month_first = partial(month_first, Column.BIRTH_DATE)
        self._notes = notes
        self._identity = IdentityReader(columns, notes)
        self._birth_dates = Remembered(lambda cell: dates.read_date(cell, Column.BIRTH_DATE, today, born_month_first))
        self._consents = Remembered(read_consent)
        self._history = HistoryReader(today, shops, validity_months, month_first)
        self._has_history = any(column in columns for column in HISTORY_COLUMNS)
        self._details_in = itemgetter(*(columns.get(c, -1) for c in (Column.BIRTH_DATE, Column.CONSENT, Column.EMAIL)))
        self._history_in = itemgetter(*(columns.get(column, -1) for column in HISTORY_COLUMNS))

    def read(self, line: int, cells: list[str]) -> Row:
        """Raises `CellError` at the first fault."""
        born, consent, email = self._details_in(cells)
        name, birth_date, consent = self._identity.name(cells), self._birth_dates[born], self._consents[consent]
        email = read_email(email) if email else None
        history = self._history.read(self._history_in(cells)) if self._has_history else None
        phone = self._identity.phone(cells)  # Last, so that only good rows are noted.
        if born and not birth_date and dates.NO_YEAR.fullmatch(born):
            self._notes["birthdays_without_year"] += 1
        # Half the cost of Row(...).
        return tuple.__new__(Row, (line, name, phone, birth_date, consent, email, history))

    def faults(self, cells: list[str]) -> list[str]:
        """Every fault of a row that `read` refused."""
        noted = self._notes.copy()
        past = self._history_in(cells)
        details = (self._birth_dates.__getitem__, self._consents.__getitem__, read_email)
        found = [
            *_faults(partial(self._identity.name, cells), partial(self._identity.phone, cells)),
            *_faults(*map(partial, details, self._details_in(cells))),
            *(list(_faults(*map(partial, self._history.readers, past))) or _faults(partial(self._history.read, past))),
        ]
        self._notes &= noted
        return list(dict.fromkeys(found))


def _faults(*readings: Callable[[], object]) -> Iterator[str]:
    for read in readings:
        try:
            read()
        except CellError as error:
            yield str(error)
