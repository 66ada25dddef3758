"""When an automation may send, in São Paulo time."""

from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta

from portal.core import clock
from portal.shops.calendar import ClosedDays, Holiday, days_of
from portal.shops.rules import Week

EVERY_DAY = frozenset(range(7))


@dataclass(frozen=True)
class SendingHours:
    opens_at: time | None = None
    closes_at: time | None = None
    weekdays: frozenset[int] = EVERY_DAY
    """Monday is 0. Never empty."""
    skip_holidays: bool = False
    week: Week = field(default_factory=dict, hash=False)
    """A shop's hours. If there are any, they replace the first three."""
    closed: ClosedDays = field(default_factory=ClosedDays)

    def opens_on(self, day: date) -> bool:
        is_holiday = self.skip_holidays and day in days_of(Holiday.NATIONAL, day.year)
        return day.weekday() in (self.week or self.weekdays) and not is_holiday and day not in self.closed

    def closing_today(self, now: datetime) -> datetime | None:
        """When today's hours end. None if they are over, or the day is closed."""
        closing = self._span(clock.day_of(now))[1]
        return closing if self.next_opening(now) < closing else None

    def next_opening(self, now: datetime) -> datetime:
        """When sending is next allowed, which is `now` while open."""
        day = clock.day_of(now)
        while not self.opens_on(day) or now >= (span := self._span(day))[1]:
            day += timedelta(days=1)
        return max(now, span[0])

    def _span(self, day: date) -> tuple[datetime, datetime]:
        opens_at, closes_at = self.week.get(day.weekday()) or (self.opens_at, self.closes_at)
        closing = clock.at(day, closes_at) if closes_at else clock.at(day + timedelta(days=1))
        return clock.at(day, opens_at or time.min), closing
