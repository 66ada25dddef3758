import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, time

from portal.core import clock
from portal.shops.calendar import ClosedDays

MAX_ADDRESS_LENGTH, MAX_URL_LENGTH, MAX_CLOSED_DATES = 200, 500, 400
REVIEW_URL = r"https?://[^\s/]+\.[^\s/]+(/\S*)?"
_WEEKDAYS = ("segunda", "terça", "quarta", "quinta", "sexta", "sábado", "domingo")

Week = Mapping[int, tuple[time, time]]
"""When a shop opens and closes, by weekday. Monday is 0, and a day that is left out is closed."""


@dataclass(frozen=True)
class ShopDraft:
    name: str
    sender_id: int | None = None
    address: str = ""
    review_url: str = ""
    week: Week = field(default_factory=dict)
    closed: ClosedDays = field(default_factory=ClosedDays)


def week_in_words(week: Week) -> str:
    """The hours as a customer reads them. It is one line, since a blank of Meta's template takes no more."""
    parts = []
    for span, group in itertools.groupby(range(7), week.get):
        if span and (days := [_WEEKDAYS[day] for day in group]):
            named = f"{days[0]} a {days[-1]}" if len(days) > 2 else " e ".join(days)
            parts.append(f"{'todos os dias' if len(days) == 7 else named}, das {_hour(span[0])} às {_hour(span[1])}")
    return "; ".join(parts)


def opening_in_words(opening: datetime, now: datetime) -> str:
    """When a shop opens next, as a customer reads it."""
    local = opening.astimezone(clock.SAO_PAULO)
    near = {0: "hoje", 1: "amanhã"}.get((local.date() - clock.day_of(now)).days)
    return f"{near or f'{_WEEKDAYS[local.weekday()]} ({local:%d/%m})'} às {_hour(local.time())}"


def _hour(hour: time) -> str:
    return f"{hour.hour}h{hour.minute:02}" if hour.minute else f"{hour.hour}h"
