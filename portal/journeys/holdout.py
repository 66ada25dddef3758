"""The draw that puts a run in the group that gets its messages, or in the group that is held out."""

import hashlib

from portal.contacts.rules import Purpose
from portal.journeys.facts import Facts
from portal.journeys.rules import Verdict
from portal.messages.models import Run, Send
from portal.messages.states import MAY_HAVE_GONE


def lot_of(automation_id: int, phone_hash: bytes) -> int:
    """A number from 0 to 99. Those under the percent are held out, so a larger share contains a smaller."""
    return int.from_bytes(hashlib.sha256(phone_hash + b"holdout:%d" % automation_id).digest()) % 100


def is_held_out(facts: Facts, send: Send, run: Run) -> bool:
    """By the run's draw, or by the one that this send would bring about."""
    if _awaits_draw(send, run):
        return lot_of(run.automation.id, facts.phone_hash(run.contact.phone)) < run.automation.holdout_percent
    return stays_held_out(send, run)


def stays_held_out(send: Send, run: Run) -> bool:
    """A run keeps its group whatever the percent or the phone becomes. Service is never withheld."""
    return bool(run.is_held_out) and run.automation.purpose is Purpose.MARKETING and not send.is_hand_picked


def note_draw(facts: Facts, send: Send, verdict: Verdict) -> None:
    """Stores the run's group, if this verdict is the first to come as far as the draw. Call it before applying that."""
    if (run := send.run) and verdict.is_past_the_draw and _awaits_draw(send, run):
        run.is_held_out = is_held_out(facts, send, run)
        run.drawn_at, run.holdout_percent = facts.now, run.automation.holdout_percent


def _awaits_draw(send: Send, run: Run) -> bool:
    """A run that had a message before the hold-out began belongs to neither group."""
    if not run.automation.holdout_percent or run.drawn_at or send.is_hand_picked:
        return False
    return not any(each.started_at or each.state in MAY_HAVE_GONE for each in run.sends)
