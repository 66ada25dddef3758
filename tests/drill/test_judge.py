"""The drill is worth only as much as its judge, so each verdict is tried on a record made by hand."""

import pytest

from drill.judge import Evidence, Judge, Outage
from drill.provider import Call, Conduct
from drill.rb import Posting
from drill.story import Event, Message

PHONE = "+5500900000001"


def call(arrived_at, conduct=Conduct.ACCEPT, phone=PHONE):
    return Call(phone, conduct, arrived_at, answered_at=arrived_at + 2)


def verdict(
    calls=(), state="sent", due_at=0, stopped_at=None, drains=(), stored=b"sale", statuses=(None, 202, 200), outage=None
):
    """Of one sale, posted at 10, that calls for one message."""
    postings = [Posting(Event("sale", b"sale", (Message("hi", PHONE, due_at),)), 10, 11, list(statuses))]
    if stopped_at:
        postings.append(Posting(Event("stop", b"stop", stops=("hi",)), stopped_at - 1, stopped_at, [202]))
    evidence = Evidence(
        postings, {"hi": calls}, drains, {"sale": stored, "stop": b"stop"}, {"hi": state}, outage or Outage()
    )
    return list(Judge(evidence).findings())


@pytest.mark.parametrize(
    "record",
    [
        {"calls": [call(20)]},
        {"calls": [call(20, Conduct.DISCONNECTED), call(30)]},
        {"calls": [call(20, Conduct.DELIVER_AND_DROP)], "state": "unknown"},
        {"state": "unknown"},
        {"calls": [call(20, Conduct.NO_SUCH_NUMBER)], "state": "failed"},
        {"state": "cancelled", "stopped_at": 15},
        {"calls": [call(20)], "stopped_at": 15, "drains": [12, 25]},  # It may have been in flight.
    ],
)
def test_a_kept_promise_passes(record):
    assert verdict(**record) == []


@pytest.mark.parametrize(
    ("record", "finding"),
    [
        ({"calls": [call(20)], "stored": None}, "lost"),
        ({"calls": [call(20)], "stored": b"other"}, "lost"),
        ({"calls": [call(20)], "statuses": [202, 202]}, "accepted twice"),
        ({"calls": [call(20, Conduct.DELIVER_AND_FAIL), call(30)]}, "sent twice"),
        ({"calls": [call(20)], "stopped_at": 9}, "begun after a stop"),
        ({"calls": [call(20)], "stopped_at": 15, "due_at": 16}, "begun after a stop"),
        ({"calls": [call(20)], "stopped_at": 15, "drains": [16]}, "begun after a stop"),
        ({"calls": [call(20, Conduct.DISCONNECTED), call(30)], "stopped_at": 21}, "begun after a stop"),
        ({"state": "cancelled"}, "missing with no account"),
        ({"state": "scheduled"}, "missing with no account"),
        ({"calls": [call(20, Conduct.DROP)], "stopped_at": 30}, "shown as sent, but never delivered"),
        ({"calls": [call(20)], "state": "failed"}, "delivered, but shown as not sent"),
        ({"calls": [call(20, phone="+5500900000002")]}, "not called for"),
    ],
)
def test_a_broken_promise_is_named(record, finding):
    assert verdict(**record) == [finding]


@pytest.mark.parametrize(
    ("record", "findings"),
    [
        ({"calls": [call(15, Conduct.OUT_OF_SERVICE), call(20)], "outage": Outage(["hi"], 1)}, []),
        ({"state": "failed", "outage": Outage(["hi"], 1)}, ["thrown away in the outage"]),
        ({"calls": [call(20)], "outage": Outage(["hi"], 0)}, ["not one notice of the outage"]),
        ({"calls": [call(20)], "outage": Outage(["hi"], 2)}, ["not one notice of the outage"]),
    ],
)
def test_after_an_outage_everything_must_go_with_one_notice(record, findings):
    assert verdict(**record) == findings
