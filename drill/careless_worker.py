"""The real worker with its last recheck cut out, to show that the drill notices."""

import dataclasses
from datetime import datetime
from unittest import mock

from portal.cli import main
from portal.journeys import dispatch, rules


def _decide_carelessly(facts: rules.SendFacts, now: datetime) -> rules.Verdict:
    """Ignores stops, a step's conditions, the hold-out and a restore."""
    return rules.decide_send(dataclasses.replace(facts, stop=None, unmet=None, held_out=False, restored_at=None), now)


if __name__ == "__main__":
    with mock.patch.object(dispatch, "decide_send", _decide_carelessly):
        main(["worker"])
