"""Reading dates. The day comes before the month, unless the year comes first or the month is a word."""

import re
from collections.abc import Callable, Iterable
from datetime import date

from portal.contacts.rules import PLACEHOLDER_BIRTH_DATE, is_possible_birth_date
from portal.core.clock import add_months
from portal.core.i18n import _
from portal.core.text import fold
from portal.imports.reading.fields import Column
from portal.imports.reading.values import CellError, Remembered, numeric, shown

EARLIEST_HISTORY = date(1950, 1, 1)
MAX_VALIDITY_YEARS = 10
NO_YEAR = re.compile(r"\s*--[0-9]{2}-?[0-9]{2}\s*")
"""A birthday as Google Contacts writes it when the year is unknown."""
_ORDINARY = re.compile(r"[0-9][0-9/-]*")
_IN_EVERY_YEAR = re.compile(r"[0-9]{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])")
_TIME = re.compile(r",?[ T][0-9]{1,2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)? ?([AP]M|Z|UTC|[+-][0-9:]{2,5})?$", re.IGNORECASE)
_EMPTY_MASK = re.compile(r"[\s/_.-]*|00?/00?/00(00)?|0000-00-00")
# What databases and spreadsheets print for a date that was never filled in.
_ZERO_DATES = {date.min, date(1899, 12, 30), date(1899, 12, 31), date(1900, 1, 1)}
_YEAR_FIRST = re.compile(r"([0-9]{4}) ?[-/. ] ?([0-9]{1,2}) ?[-/. ] ?([0-9]{1,2})")
_YEAR_LAST = re.compile(r"([0-9]{1,2}) ?[-/. ] ?([0-9]{1,2}) ?[-/. ] ?([0-9]{4}|[0-9]{2})")
_DAY_AND_WORD = re.compile(r"(?:[a-z ]+ )?(?P<day>[0-9]{1,2})o? (?:de )?(?P<month>[a-z]+) (?:de )?(?P<year>[0-9]{2,4})")
_WORD_AND_DAY = re.compile(r"(?:[a-z]+ )?(?P<month>[a-z]+) (?P<day>[0-9]{1,2}) (?P<year>[0-9]{2,4})")
_MONTH_NAMES = (
    "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro",
    "january february march april may june july august september october november december",
)
_MONTHS = {
    spelling: number
    for names in _MONTH_NAMES
    for number, name in enumerate(names.split(), 1)
    for spelling in (name, name[:3])
}
_CONVINCING_LEAD = 20


def month_comes_first(cells: Iterable[str]) -> bool:
    """Whether dates such as 12/25/1990 outnumber dates such as 25/12/1990, so that 05/03/1971 cannot be trusted."""
    return month_first_lead(cells) > 0


def month_first_lead(cells: Iterable[str]) -> int:
    """By how many dates the month-first ones lead. Counts only until either side's lead is convincing."""
    lead = 0
    for cell in cells:
        if cell and (cell[4:5] != "-" or cell[1:2] == "-"):  # Spares blanks and 1971-03-05 the work below.
            if match := _YEAR_LAST.match(cell if cell.isascii() and cell[:1].isdigit() else numeric(cell)):
                lead += (int(match[2]) > 12) - (int(match[1]) > 12)
            if abs(lead) == _CONVINCING_LEAD:
                break
    return lead


def looks_like_date(cell: str) -> bool:
    text = _TIME.sub("", numeric(cell))
    return bool(_YEAR_FIRST.fullmatch(text) or _YEAR_LAST.fullmatch(text) or _in_words(text))


def months_after(day: str, months: int) -> str:
    """A month too short for the day gives its last."""
    return add_months(date.fromisoformat(day), months).isoformat()


def read_birth_date(cell: str, today: date, month_first: bool) -> str | None:
    return read_date(cell, Column.BIRTH_DATE, today, lambda: month_first)


def reader_of(column: Column, today: date, month_first: Callable[[], bool]) -> Callable[[str], str | None]:
    """`read_date` for a whole column: it remembers, and is quick with an ordinary past date."""
    first, last = EARLIEST_HISTORY.isoformat(), today.isoformat()
    if column is Column.BIRTH_DATE:
        first = PLACEHOLDER_BIRTH_DATE.isoformat()

    def read(cell: str) -> str | None:
        is_day_first = cell[2:6:3] == "//"
        day = f"{cell[6:]}-{cell[3:5]}-{cell[:2]}" if is_day_first else cell
        if (
            _IN_EVERY_YEAR.fullmatch(day)
            and first <= day <= last
            and not (is_day_first and cell < "13" and month_first())
        ):
            return day
        return read_date(cell, column, today, month_first)

    return Remembered(read).__getitem__


def read_date(cell: str, column: Column, today: date, month_first: Callable[[], bool]) -> str | None:
    """The date in ISO form. `month_first` is asked only about a date that reads both ways, as it reads the file."""
    text = cell if _ORDINARY.fullmatch(cell) else _TIME.sub("", numeric(cell))
    if _EMPTY_MASK.fullmatch(text) or (column is Column.BIRTH_DATE and NO_YEAR.fullmatch(text)):
        return None
    year, month, day = _parts(text, column, month_first)
    if len(year) < 4:
        raise CellError(
            _("The year in “%(value)s” is incomplete. Type all four digits, as in 25/03/1971.", value=shown(text))
        )
    try:
        found = date(int(year), month, day)
    except ValueError:
        raise CellError(
            _("The date “%(value)s” does not exist. Type day/month/year, as in 25/03/1971.", value=shown(text))
        ) from None
    if column is not Column.BIRTH_DATE and found in _ZERO_DATES:
        return None
    if fault := _out_of_range(found, column, today, shown(text)):
        raise CellError(fault)
    return found.isoformat()


def _out_of_range(day: date, column: Column, today: date, value: str) -> str | None:
    if column is Column.BIRTH_DATE:
        if not is_possible_birth_date(day, today):
            return _("The birth date “%(value)s” is not between 1900 and today. Correct the year.", value=value)
    elif day < EARLIEST_HISTORY:
        return _("The date “%(value)s” is before %(year)d. Correct the year.", value=value, year=EARLIEST_HISTORY.year)
    elif column is Column.BOUGHT_ON and day > today:
        return _("The purchase date “%(value)s” is in the future. Correct it.", value=value)
    elif column is Column.ISSUED_ON and day > today:
        return _(
            "The prescription date “%(value)s” is in the future. Correct it, or move it to the expiry's column.",
            value=value,
        )
    elif day.year > today.year + MAX_VALIDITY_YEARS:
        return _(
            "The expiry “%(value)s” is more than %(years)d years away. Correct the year, or leave it empty.",
            value=value,
            years=MAX_VALIDITY_YEARS,
        )
    return None


def _in_words(text: str) -> tuple[str, int, int] | None:
    words = fold(text[:60])
    if (match := _DAY_AND_WORD.fullmatch(words) or _WORD_AND_DAY.fullmatch(words)) and match["month"] in _MONTHS:
        return match["year"], _MONTHS[match["month"]], int(match["day"])
    return None


def _parts(text: str, column: Column, month_first: Callable[[], bool]) -> tuple[str, int, int]:
    if match := _YEAR_FIRST.fullmatch(text):
        return match[1], int(match[2]), int(match[3])
    if match := _YEAR_LAST.fullmatch(text):
        day, month = int(match[1]), int(match[2])
        if day <= 12 < month <= 31:
            raise CellError(
                _("“%(value)s” has the month before the day. Type day/month/year, as in 25/03/1971.", value=text)
            )
        if day <= 12 and month <= 12 and day != month and month_first():
            raise CellError(
                _(
                    "Other dates in this file have the month before the day, so “%(value)s” could be either. "
                    "Write them all as day/month/year.",
                    value=text,
                )
            )
        return match[3], month, day
    if parts := _in_words(text):
        return parts
    if re.fullmatch(r"[0-9]+([.,][0-9]+)?", text):
        raise CellError(
            _(
                "%(column)s is the number “%(value)s”. Format the column as a date, or type it as 25/03/1971.",
                column=column.label,
                value=shown(text),
            )
        )
    raise CellError(
        _(
            "“%(value)s” is not a whole date. Type day/month/year, as in 25/03/1971, or leave it empty.",
            value=shown(text),
        )
    )
