"""A campaign's plan and stages, when it pauses itself, and the pace to propose."""

from dataclasses import dataclass
from datetime import datetime

from portal.core.codes import Explained, Labelled
from portal.core.i18n import lazy
from portal.journeys.audience import Audience

MAX_PER_DAY = 1_000_000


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
