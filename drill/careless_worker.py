"""The real worker with its last recheck cut out, to show that the drill notices."""

import dataclasses
from datetime import datetime
from unittest import mock

from portal.cli import main
from portal.journeys import dispatch, rules


def _decide_ignoring_stops(facts: rules.SendFacts, now: datetime) -> rules.Verdict:
    return rules.decide_send(dataclasses.replace(facts, stop=None), now)


if __name__ == "__main__":
    with mock.patch.object(dispatch, "decide_send", _decide_ignoring_stops):
        main(["worker"])
