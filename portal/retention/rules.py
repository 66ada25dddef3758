from datetime import datetime, time, timedelta

from portal.core import clock

MAX_MONTHS = 120
DAILY_AT = time(3)


def cutoff(months: int, now: datetime) -> datetime:
    """What is from before this midnight is emptied."""
    return clock.at(clock.add_months(clock.day_of(now), -months))


def next_pass(now: datetime) -> datetime:
    return clock.at(clock.day_of(now) + timedelta(days=1), DAILY_AT)
