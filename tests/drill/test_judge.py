"""The drill is worth only as much as its judge, so each verdict is tried on a record made by hand."""

import ast
import math
import re
from pathlib import Path

import pytest

from drill import evidence, judge
from drill.evidence import (
    CANCELLATION,
    SAIR,
    Call,
    Conduct,
    Edition,
    Event,
    Evidence,
    Key,
    Message,
    Outage,
    Person,
    Posting,
    Records,
    Restore,
    Send,
)

KEY, PHONE = Key("aurora", "venda", 0, "1"), "+5523900000001"
FIRST = Edition(0, 1, {"1": "own", "2": "neighbour"})
SWAPPED = [FIRST, Edition(14, 15, {"1": "neighbour", "2": "own"})]
REMOVED = [FIRST, Edition(14, 15, FIRST.numbers, [("venda", 0)])]
RESTORE, LATER_RESTORE = [Restore(5, 15, 50)], [Restore(40, 45, 50)]
ROW = Person("aurora", "Ana", PHONE, 1, 1, 1)


def call(arrived_at=20, conduct=Conduct.ACCEPT, phone=PHONE, number="own", edition=0):
    return Call(number, phone, edition, conduct, arrived_at, answered_at=arrived_at + 2)


def verdict(
    calls=(),
    send="sent accepted",
    *,
    copies=1,
    decided=("enrolled",),
    stop=None,
    receipt=None,
    editions=(FIRST,),
    stored=b"sale",
    statuses=(None, 202, 200),
    times_forgotten=0,
    imported=(),
    due_at=0,
    withheld_for=None,
    lapses_at=math.inf,
    holdout_percent=0,
    **more,
):
    """Of one sale, posted at 10, that calls for one message. The drill ends at 100."""
    message = Message(KEY, "1", PHONE, due_at, withheld_for, lapses_at, holdout_percent)
    sale = Event("sale", "sale", "aurora", b"sale", calls_for=(message,))
    postings = [Posting(sale, 10, 11 if statuses[-1] else None, list(statuses), times_forgotten)]
    if stop:
        kind, at = stop
        postings.append(Posting(Event("stop", kind, "aurora", stops=(KEY,)), at - 1, at))
    if receipt:
        status, can_be_matched = receipt
        told = Event("receipt", status, "aurora", b"{}", "own", receipt_of=KEY, names_its_call=can_be_matched)
        postings.append(Posting(told, 30, 31))
    sends = {KEY: [Send(*send.split())] * copies} if send else {}
    records = Records({"sale": stored}, sends, {KEY.entry: decided}, imported)
    made = {KEY: calls} if calls else {}
    return list(judge.Judge(Evidence(postings, made, {"aurora": editions}, records, 100, **more)).findings())


KEPT = [
    {"calls": [call()]},
    {"calls": [call(20, Conduct.DISCONNECTED), call(30)]},
    {"calls": [call(20, Conduct.DELIVER_AND_DROP)], "send": "unknown maybe_sent"},
    {"calls": [call(20, Conduct.DROP)], "send": "unknown maybe_sent"},
    {"send": "unknown worker_lost"},
    {"calls": [call(20, Conduct.NO_SUCH_NUMBER)], "send": "failed refused"},
    {"send": "cancelled order_cancelled", "stop": (CANCELLATION, 15)},
    {"send": None, "decided": ["opted_out"], "stop": (SAIR, 9)},
    {"calls": [call()], "stop": (SAIR, 15), "drains": [12, 25]},  # It may have been in flight.
    {"send": "cancelled step_skipped", "withheld_for": "step_skipped"},
    {"send": "scheduled not_due", "due_at": 200},
    {"send": "expired day_ended", "lapses_at": 90},
    {"calls": [call()], "send": "read read", "receipt": ("read", True)},
    {"calls": [call(20, Conduct.DELIVER_AND_DROP)], "send": "unknown maybe_sent", "receipt": ("read", False)},
    {"calls": [call()], "editions": SWAPPED},  # In flight, too.
    {"calls": [call(number="neighbour", edition=1)], "editions": SWAPPED},
    {"send": None, "editions": REMOVED, "due_at": 200},
    {"send": "cancelled held_out", "holdout_percent": 30},
    {"calls": [call()], "send": "unknown restored", "restores": RESTORE, "statuses": [202, 202], "times_forgotten": 1},
    {"calls": [call()], "send": None, "decided": ["opted_out"], "stop": (SAIR, 25), "restores": RESTORE},
    {"calls": [call()], "receipt": ("read", True), "restores": RESTORE},
    {"calls": [call(20, Conduct.ACCEPT_AND_FAIL)], "restores": RESTORE},
    {"calls": [call(15, Conduct.OUT_OF_SERVICE), call()], "outage": Outage([KEY], {"own": 1})},
    {"calls": [call()], "rows": [ROW], "imported": [ROW]},
]
BROKEN = {
    "never acknowledged": [{"calls": [call()], "statuses": [503, None]}],
    "lost": [{"calls": [call()], "stored": None}, {"calls": [call()], "stored": b"other"}],
    "accepted twice": [{"calls": [call()], "statuses": [202, 202]}],
    "sent twice": [
        {"calls": [call(20, Conduct.DELIVER_AND_FAIL), call(30)]},
        {"calls": [call(), call(60)], "restores": RESTORE},
    ],
    "not called for": [{"calls": [call(phone="+5523900000002")]}],
    "sent to somebody with no consent, or who fails a condition": [{"calls": [call()], "withheld_for": "no_consent"}],
    "sent to somebody who is held out": [
        {"calls": [call(20, Conduct.DISCONNECTED)], "send": "cancelled held_out", "holdout_percent": 30}
    ],
    "begun after a stop": [
        {"calls": [call()], "stop": (SAIR, 9)},
        {"calls": [call()], "stop": (CANCELLATION, 15), "due_at": 16},
        {"calls": [call()], "stop": (CANCELLATION, 15), "drains": [16]},
        {"calls": [call(20, Conduct.DISCONNECTED), call(30)], "stop": (SAIR, 21)},
    ],
    "sent before its time": [{"calls": [call()], "due_at": 21}],
    "sent from another organization's number": [{"calls": [call(number="stranger")]}],
    "sent from another shop's number": [
        {"calls": [call(number="neighbour")]},
        {"calls": [call(12, number="neighbour")], "editions": SWAPPED},
        {"calls": [call(edition=1)], "editions": SWAPPED, "due_at": 16},
    ],
    "sent in a wording that was not in force": [
        {"calls": [call(number="neighbour")], "editions": SWAPPED, "due_at": 16}
    ],
    "sent after its step was removed": [{"calls": [call(edition=1)], "editions": REMOVED, "due_at": 16}],
    "scheduled twice": [{"calls": [call()], "copies": 2}],
    "shown as sent, but never delivered": [{"calls": [call(20, Conduct.ACCEPT_AND_FAIL)]}, {"restores": RESTORE}],
    "delivered, but shown as not sent": [
        {"calls": [call()], "send": "failed refused"},
        {"calls": [call()], "send": "cancelled opted_out", "stop": (SAIR, 25)},
    ],
    "shown with a receipt that never came": [{"calls": [call()], "send": "read read", "receipt": ("delivered", True)}],
    "a receipt was lost": [
        {"calls": [call()], "receipt": ("delivered", False)},
        {"calls": [call(20, Conduct.DELIVER_AND_DROP)], "send": "unknown maybe_sent", "receipt": ("read", True)},
    ],
    "missing with no account": [
        {"send": None},
        {"send": "scheduled not_due"},
        {"send": None, "due_at": 200},
        {"send": "scheduled not_due", "due_at": 200, "stop": (SAIR, 15)},
        {"send": "cancelled opted_out"},
        {"send": "cancelled opted_out", "stop": (CANCELLATION, 15)},
        {"send": "cancelled step_skipped"},
        {"send": "cancelled step_removed"},
        {"send": "cancelled held_out"},
        {"send": None, "withheld_for": "condition_unmet"},
        {"send": "failed refused"},
        {"send": "unknown maybe_sent"},
        {"send": "unknown restored", "restores": LATER_RESTORE},
        {"send": "unknown restored", "restores": RESTORE, "due_at": 60},
    ],
    "thrown away in the outage": [
        {"calls": [call(15, Conduct.OUT_OF_SERVICE)], "send": "unknown maybe_sent", "outage": Outage([KEY])}
    ],
    "not one notice of the outage": [{"calls": [call()], "outage": Outage([], {"own": count})} for count in (0, 2)],
    "a row was not imported whole": [{"calls": [call()], "rows": [ROW]}],
    "imported twice, or not as the file said": [{"calls": [call()], "rows": [ROW], "imported": [ROW, ROW]}],
    "a campaign's audience was not entered exactly once": [
        {"calls": [call()], "holdout_percent": 30, "decided": decided} for decided in ([], ["enrolled"] * 2)
    ],
    "a hold-out is far from its share": [{"send": "cancelled held_out", "holdout_percent": 1}],
}


def test_a_kept_promise_passes():
    assert [(record, found) for record in KEPT if (found := verdict(**record))] == []


@pytest.mark.parametrize("finding", BROKEN)
def test_a_broken_promise_is_named(finding):
    assert [verdict(**record) for record in BROKEN[finding]] == [[finding]] * len(BROKEN[finding])


def test_each_of_the_judge_s_findings_is_tried():
    assert set(re.findall(r'yield (?:from \(\()?"([^"]+)"', Path(judge.__file__).read_text())) == set(BROKEN)


def test_the_judge_imports_nothing_of_the_product():
    nodes = [node for module in (judge, evidence) for node in ast.walk(ast.parse(Path(module.__file__).read_text()))]
    names = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    names |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert {name for name in names if name.startswith(("portal", "jobs", "drill"))} == {"drill.evidence"}
