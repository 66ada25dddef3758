"""When an automation may send, in São Paulo time."""

import functools
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import holidays

from portal.core import clock

EVERY_DAY = frozenset(range(7))


@functools.cache
def _national_holidays(year: int) -> frozenset[date]:
    return frozenset(holidays.country_holidays("BR", years=year))


@dataclass(frozen=True)
class SendingHours:
    opens_at: time | None = None
    closes_at: time | None = None
    weekdays: frozenset[int] = EVERY_DAY
    """Monday is 0. Never empty."""
    skip_holidays: bool = False

    def opens_on(self, day: date) -> bool:
        return day.weekday() in self.weekdays and not (self.skip_holidays and day in _national_holidays(day.year))

    def closing_today(self, now: datetime) -> datetime | None:
        """When today's hours end. None if they are over, or the day is closed."""
        day = clock.day_of(now)
        closing = clock.at(day, self.closes_at) if self.closes_at else clock.end_of_day(now)
        return closing if self.next_opening(now) < closing else None

    def next_opening(self, now: datetime) -> datetime:
        """When sending is next allowed, which is `now` while open."""
        day = clock.day_of(now)
        if self.closes_at and now >= clock.at(day, self.closes_at):
            day += timedelta(days=1)
        while not self.opens_on(day):
            day += timedelta(days=1)
        return max(now, clock.at(day, self.opens_at or time.min))
