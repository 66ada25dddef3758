"""A campaign's plan and stages, and when it pauses itself."""

from dataclasses import dataclass
from datetime import datetime

from portal.core.codes import Explained, Labelled
from portal.core.i18n import lazy
from portal.journeys.audience import Audience

MAX_PER_DAY = 1_000_000


@dataclass(frozen=True)
class Threshold:
    """A share of the people written to. A handful proves nothing, so it also takes a least number."""

    percent: int
    least: int

    def is_passed(self, count: int, out_of: int) -> bool:
        return count >= self.least and count * 100 > self.percent * out_of


OPT_OUTS, FAILURES = Threshold(percent=3, least=5), Threshold(percent=25, least=10)


@dataclass(frozen=True)
class Plan:
    """What a campaign has beyond its automation."""

    audience: Audience
    starts_at: datetime | None = None
    """Absent for at once."""
    ends_at: datetime | None = None
    per_day: int | None = None


class Stage(Labelled):
    DRAFT = "draft", lazy("Draft")
    SCHEDULED = "scheduled", lazy("Waiting to start")
    UNDER_WAY = "active", lazy("Under way")
    PAUSED = "paused", lazy("Paused")
    FINISHED = "finished", lazy("Finished")
    STOPPED = "stopped", lazy("Stopped")


class Alarm(Explained):
    """Why a campaign paused itself."""

    OPT_OUTS = "opt_outs", lazy("Too many of those who got it asked to stop.")
    FAILURES = "failures", lazy("Too many of its messages failed.")
    QUALITY = "quality", lazy("Meta rates one of its numbers as low quality.")
    RESTORED = (
        "restored",
        lazy("The portal was restored from a backup. If its start was brought forward in between, it has gone."),
    )


def alarm_for(tried: int, opted_out: int, failed: int) -> Alarm | None:
    """Each argument counts people."""
    if OPT_OUTS.is_passed(opted_out, tried):
        return Alarm.OPT_OUTS
    return Alarm.FAILURES if FAILURES.is_passed(failed, tried) else None
