"""Turns a date into the day or the instant that a run counts from."""

import calendar
from datetime import date, datetime

from portal.core import clock


def anniversary_in(year: int, day: date) -> date:
    """The day's anniversary in that year. 29 February falls on the 28th in a common year."""
    return date(year, day.month, min(day.day, calendar.monthrange(year, day.month)[1]))


def next_anniversary(day: date, today: date) -> date:
    """The first one from today on."""
    this_year = anniversary_in(today.year, day)
    return this_year if this_year >= today else anniversary_in(today.year + 1, day)


def anchor_of(day: date) -> datetime:
    """The day's midnight. ERPs write 9999-12-31 for "never", so it is pulled in far enough to add any offset."""
    return clock.at(min(max(day, date(1900, 1, 1)), date(2999, 12, 31)))
