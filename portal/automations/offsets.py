"""Offsets in people's terms: "2 horas depois", "30 dias antes, às 09:00"."""

from datetime import time

from portal.automations.hours import SendingHours
from portal.automations.rules import MINUTES_PER_DAY
from portal.core.i18n import _, ngettext
from portal.triggers.base import Trigger

UNITS = (MINUTES_PER_DAY, 60, 1)
DAYLIGHT = range(8 * 60, 21 * 60 + 1)
SHOP_HOURS = (9 * 60, 18 * 60)


def in_largest_unit(minutes: int) -> tuple[int, int]:
    """The amount, and the unit's length in minutes."""
    unit = next(unit for unit in UNITS if minutes % unit == 0) if minutes else 1
    return minutes // unit, unit


def as_day_and_hour(minutes: int) -> tuple[int, time]:
    days, within_day = divmod(minutes, MINUTES_PER_DAY)
    return days, time(*divmod(within_day, 60))


def minute_of(hour: time) -> int:
    return hour.hour * 60 + hour.minute


def duration(minutes: int) -> str:
    amount, unit = in_largest_unit(minutes)
    if unit == 1:
        return ngettext("%(num)d minute", "%(num)d minutes", amount)
    if unit == 60:
        return ngettext("%(num)d hour", "%(num)d hours", amount)
    return ngettext("%(num)d day", "%(num)d days", amount)


def describe(trigger: Trigger, minutes: int) -> str:
    if not trigger.counts_from_a_date:
        return _("%(span)s after", span=duration(minutes)) if minutes else _("At once")
    days, hour = as_day_and_hour(minutes)
    values = {"span": duration(abs(days) * MINUTES_PER_DAY), "hour": f"{hour:%H:%M}"}
    if days < 0:
        return _("%(span)s before, at %(hour)s", **values)
    return _("%(span)s after, at %(hour)s", **values) if days else _("On the day, at %(hour)s", **values)


def may_go_at_night(trigger: Trigger, minutes: int, hours: SendingHours) -> bool:
    """Whether a step may go between 21:00 and 08:00. An order's event is taken to happen in shop hours."""
    opens = minute_of(hours.opens_at or time.min)
    closes = minute_of(hours.closes_at) if hours.closes_at else MINUTES_PER_DAY
    anchors = [0] if trigger.counts_from_a_date else SHOP_HOURS
    due = ((anchor + minutes) % MINUTES_PER_DAY for anchor in anchors)
    return any((minute if opens <= minute < closes else opens) not in DAYLIGHT for minute in due)
