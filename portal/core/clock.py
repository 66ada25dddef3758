"""Instants are UTC; days, hours and birthdays are São Paulo's."""

import calendar
import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

SAO_PAULO = ZoneInfo("America/Sao_Paulo")

_simulated: ContextVar[datetime | None] = ContextVar("simulated_now", default=None)


def now() -> datetime:
    return _simulated.get() or datetime.now(UTC)


@contextlib.contextmanager
def stopped_at(instant: datetime) -> Iterator[None]:
    """Fixes the time for this thread alone, which lets the demo make its history."""
    token = _simulated.set(instant.astimezone(UTC))
    try:
        yield
    finally:
        _simulated.reset(token)


def day_of(instant: datetime) -> date:
    return instant.astimezone(SAO_PAULO).date()


def at(day: date, hour: time = time.min) -> datetime:
    """That São Paulo day's midnight, or the given hour of it."""
    return datetime.combine(day, hour, SAO_PAULO).astimezone(UTC)


def end_of_day(instant: datetime) -> datetime:
    return at(day_of(instant) + timedelta(days=1))


def add_months(day: date, months: int) -> date:
    """The same day of another month, or that month's last."""
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


@dataclass(frozen=True)
class Period:
    """Whole São Paulo days, both ends included."""

    first: date
    last: date

    @classmethod
    def ending(cls, last: date, days: int) -> "Period":
        return cls(last - timedelta(days=days - 1), last)

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(days=number) for number in range((self.last - self.first).days + 1)]

    @property
    def start(self) -> datetime:
        return at(self.first)

    @property
    def end(self) -> datetime:
        """The first instant after it."""
        return at(self.last + timedelta(days=1))
