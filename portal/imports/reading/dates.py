"""Reading birth dates. The day comes before the month, unless the year comes first or the month is a word."""

import re
from collections.abc import Iterable
from datetime import date

from portal.contacts.rules import is_possible_birth_date
from portal.core.i18n import _
from portal.core.text import fold
from portal.imports.reading.values import CellError, plain, shown

_ORDINARY = re.compile(r"[0-9][0-9/-]*")
_TIME = re.compile(r",?[ T][0-9]{1,2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)? ?([AP]M|Z|UTC|[+-][0-9:]{2,5})?$", re.IGNORECASE)
_EMPTY_MASK = re.compile(r"[\s/_.-]*|00/00/0000|0000-00-00")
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
    lead = 0
    for cell in cells:
        if cell[4:5] != "-" or cell[1:2] == "-":  # Spares the commonest spelling, 1971-03-05, the work below.
            if match := _YEAR_LAST.match(cell.strip()):
                lead += (int(match[2]) > 12) - (int(match[1]) > 12)
            if abs(lead) == _CONVINCING_LEAD:
                break
    return lead > 0


def read_birth_date(cell: str, today: date, month_first: bool) -> str | None:
    text = cell if _ORDINARY.fullmatch(cell) else _TIME.sub("", plain(cell))
    if _EMPTY_MASK.fullmatch(text):
        return None
    year, month, day = _parts(text, month_first)
    if len(year) < 4:
        raise CellError(
            _("The year in “%(value)s” is incomplete. Type all four digits, as in 25/03/1971.", value=shown(text))
        )
    try:
        born = date(int(year), month, day)
    except ValueError:
        raise CellError(
            _("The date “%(value)s” does not exist. Type day/month/year, as in 25/03/1971.", value=shown(text))
        ) from None
    if not is_possible_birth_date(born, today):
        raise CellError(
            _("The birth date “%(value)s” is not between 1900 and today. Correct the year.", value=shown(text))
        )
    return born.isoformat()


def _parts(text: str, month_first: bool) -> tuple[str, int, int]:
    if match := _YEAR_FIRST.fullmatch(text):
        return match[1], int(match[2]), int(match[3])
    if match := _YEAR_LAST.fullmatch(text):
        day, month = int(match[1]), int(match[2])
        if day <= 12 < month <= 31:
            raise CellError(
                _("“%(value)s” has the month before the day. Type day/month/year, as in 25/03/1971.", value=text)
            )
        if month_first and day <= 12 and day != month:
            raise CellError(
                _(
                    "Other dates in this file have the month before the day, so “%(value)s” could be either. "
                    "Write them all as day/month/year.",
                    value=text,
                )
            )
        return match[3], month, day
    words = fold(text[:60])
    if (match := _DAY_AND_WORD.fullmatch(words) or _WORD_AND_DAY.fullmatch(words)) and match["month"] in _MONTHS:
        return match["year"], _MONTHS[match["month"]], int(match["day"])
    if re.fullmatch(r"[0-9]+([.,][0-9]+)?", text):
        raise CellError(
            _(
                "The birth date is the number “%(value)s”. Format the column as a date, or type it as 25/03/1971.",
                value=shown(text),
            )
        )
    raise CellError(
        _(
            "“%(value)s” is not a whole date. Type day/month/year, as in 25/03/1971, or leave it empty.",
            value=shown(text),
        )
    )
