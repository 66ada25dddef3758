"""The holidays for which a shop may close every year."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

import holidays

from portal.core.codes import Labelled
from portal.core.i18n import lazy

STATES = tuple(code for code in holidays.country_holidays("BR").subdivisions if len(code) == 2)


class Holiday(Labelled):
    NATIONAL = "national", lazy("National holidays")
    CARNAVAL = "carnaval", lazy("Carnaval (Monday and Tuesday)")
    CORPUS_CHRISTI = "corpus_christi", lazy("Corpus Christi")
    STATE = "state", lazy("The state's holidays")


@functools.cache
def days_of(holiday: Holiday, year: int, state: str = "") -> dict[date, str]:
    """Its days in that year, each with its name."""
    if holiday is Holiday.NATIONAL:
        return _listed(year)
    if holiday is Holiday.STATE:
        return {day: name for day, name in _listed(year, subdiv=state or None).items() if day not in _listed(year)}
    wanted = "Carnaval" if holiday is Holiday.CARNAVAL else "Corpus Christi"
    return {day: wanted for day, name in _listed(year, categories="optional").items() if wanted in name}


@functools.cache
def _listed(year: int, subdiv: str | None = None, categories: str = "public") -> dict[date, str]:
    return dict(holidays.country_holidays("BR", subdiv, year, language="pt_BR", categories=categories))


@dataclass(frozen=True)
class ClosedDays:
    dates: frozenset[date] = frozenset()
    holidays: frozenset[Holiday] = frozenset()
    state: str = ""

    def __contains__(self, day: date) -> bool:
        return day in self.dates or any(day in days_of(each, day.year, self.state) for each in self.holidays)

    def within(self, years: Collection[int]) -> dict[date, str]:
        """In order, each with its holiday's name, if it has one."""
        found = {day: "" for day in self.dates if day.year in years}
        for year in years:
            for holiday in self.holidays:
                found |= days_of(holiday, year, self.state)
        return dict(sorted(found.items()))
