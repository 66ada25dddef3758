"""The real worker with its last recheck cut out, to show that the drill notices."""

from datetime import datetime
from unittest import mock

from portal.cli import main
from portal.journeys import dispatch, rules
from portal.reasons import Reason


def _judge_ignoring_stops(stop: Reason | None, timing: rules.Timing, now: datetime) -> rules.Verdict:
    return rules.judge(None, timing, now)


if __name__ == "__main__":
    with mock.patch.object(dispatch, "judge", _judge_ignoring_stops):
        main(["worker"])
