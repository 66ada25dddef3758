"""The rules that count what a contact has already received today."""

from collections.abc import Iterable
from datetime import datetime

from portal.automations.models import Automation
from portal.core import clock
from portal.messages.models import Run, Send
from portal.messages.states import MAY_HAVE_GONE
from portal.reasons import Reason


def _gone_today(sends: Iterable[Send], now: datetime) -> list[Send]:
    midnight = clock.at(clock.day_of(now))
    return [each for each in sends if each.state in MAY_HAVE_GONE and each.happened_at >= midnight]


def count_today(sends: Iterable[Send], now: datetime) -> int:
    """How many of a contact's sends count toward the daily cap. A resend takes the place of the one that it repeats."""
    return sum(each.started_at is not None and each.reason is not Reason.RESENT for each in _gone_today(sends, now))


def was_greeted_today(run: Run, sends: Iterable[Send], now: datetime) -> bool:
    """Whether a yearly run's automation has taken over from one that wrote today. Two side by side both send."""
    automation, since = run.automation, run.automation.activated_at
    return any(
        other.run.automation.trigger == automation.trigger
        and ((since is not None and other.happened_at < since) or not _still_serves(other.run.automation, run))
        for other in _gone_today(sends, now)
        if other.run and other.run.automation.id != automation.id
    )


def _still_serves(automation: Automation, run: Run) -> bool:
    return automation.active and automation.covers(run.company_id)
