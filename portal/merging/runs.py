"""Makes one run of two that would say the same: a year's greetings, a campaign, or one prescription's reminders."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session, selectinload

from portal.automations.queries import is_campaign
from portal.contacts.models import Contact
from portal.core import clock
from portal.messages.models import IS_NOT_YEARLY, Run, Send
from portal.messages.states import WENT, SendKind, SendState
from portal.orders.models import Prescription
from portal.reasons import Reason
from portal.triggers.base import YearlyTrigger
from portal.triggers.dates import anniversary_in

_STOPPED, _FAILED, _WAITING, _STARTED, _UNKNOWN, _WENT = range(6)
_PROGRESS = dict.fromkeys(WENT, _WENT) | {
    SendState.FAILED: _FAILED,
    SendState.SCHEDULED: _WAITING,
    SendState.SENDING: _STARTED,
    SendState.UNKNOWN: _UNKNOWN,
}


def join_yearly(session: Session, kept: Contact, gone: Contact) -> None:
    """Leaves one run for each automation and year. Call it once `kept` has its final dates."""
    by_year: dict[tuple[YearlyTrigger, int], list[Run]] = defaultdict(list)
    for run in _runs(session, Run.contact_id.in_([kept.id, gone.id]), ~IS_NOT_YEARLY):
        if isinstance(trigger := run.automation.trigger, YearlyTrigger):
            by_year[trigger, clock.day_of(run.anchor_at).year].append(run)
    for (trigger, year), runs in by_year.items():
        _cancel_other_automations(runs)
        anchor_at = clock.at(anniversary_in(year, day)) if (day := trigger.date_of(kept)) else None
        runs.sort(key=lambda run: (_has_begun(run), run.anchor_at == anchor_at, run.contact_id == kept.id))
        staying: dict[int, Run] = {}
        for run in reversed(runs):
            if (first := staying.setdefault(run.automation_id, run)) is not run:
                _fold(session, first, run, only_gone=_has_begun(first) and not _has_begun(run))
        for run in staying.values():
            run.identity = trigger.identity(kept, year)


def join_campaigns(session: Session, kept: Contact, gone: Contact) -> None:
    """Leaves one run for each campaign that both had entered: one that has begun, or else one that was drawn."""
    theirs = _runs(session, Run.contact_id.in_([kept.id, gone.id]), Run.automation.has(is_campaign()))
    staying: dict[int, Run] = {}
    for run in sorted(theirs, key=lambda run: (_has_begun(run), run.drawn_at is not None), reverse=True):
        if (first := staying.setdefault(run.automation_id, run)) is not run:
            _fold(session, first, run)


def _cancel_other_automations(runs: Sequence[Run]) -> None:
    """Where the two were served by different automations, the one that has greeted this year is the only one."""
    entered = {(run.contact_id, run.automation_id) for run in runs if not _gave_way(run)}
    for greeted in filter(_has_begun, runs):
        for run in runs:
            in_common = {(greeted.contact_id, run.automation_id), (run.contact_id, greeted.automation_id)} & entered
            if not in_common and not _has_begun(run):
                _cancel(run.sends)


def _gave_way(run: Run) -> bool:
    """Whether an earlier merge cancelled it for another automation's greeting."""
    counting = (send for send in run.sends if send.kind is SendKind.JOURNEY)
    return not _has_begun(run) and any(send.reason is Reason.MERGED for send in counting)


def join_reminders(session: Session, kept: Prescription, twin: Prescription) -> None:
    """Leaves one run for each automation, before an entered prescription gives way to another."""
    for run, other in _in_one_automation(session, kept, twin):
        run.occurred_at = min(filter(None, (run.occurred_at, other.occurred_at)), default=None)
        _fold(session, run, other)


def drop_second_reminders(session: Session, prescriptions: Collection[Prescription]) -> None:
    """For prescriptions with one expiry that all stay. Of each step, only the order that got furthest reminds."""
    rivals: dict[int | None, list[tuple[int, list[Send]]]] = defaultdict(list)
    for each in prescriptions:
        for run in _current_runs(session, each):
            for step_id, sends in _by_step(run).items():
                rivals[step_id].append((each.order_id or -each.id, sends))
    for of_step in rivals.values():
        leader, ahead = max(of_step, key=lambda rival: _progress(rival[1]))
        if _progress(ahead) > _STOPPED:
            _set_aside(send for source, sends in of_step if source != leader for send in sends)


def _runs(session: Session, *which: ColumnElement[bool]) -> Sequence[Run]:
    query = select(Run).where(*which).order_by(Run.id).options(selectinload(Run.sends))
    return session.scalars(query).all()


def _current_runs(session: Session, prescription: Prescription) -> Sequence[Run]:
    """Those for the expiry that it has now."""
    return _runs(session, Run.prescription_id == prescription.id, Run.identity == prescription.run_identity)


def _in_one_automation(session: Session, one: Prescription, other: Prescription) -> Iterator[tuple[Run, Run]]:
    first, second = ({run.automation_id: run for run in _current_runs(session, each)} for each in (one, other))
    return ((run, second[automation_id]) for automation_id, run in first.items() if automation_id in second)


def _fold(session: Session, run: Run, other: Run, *, only_gone: bool = False) -> None:
    """Moves the other's sends into the run, and deletes it. Of each step, the sends that got furthest count.

    The rest stay on the timeline as duplicates, which never start again.
    """
    ours, theirs = _by_step(run), _by_step(other)
    least = _STARTED if only_gone or run.anchor_at != other.anchor_at else _STOPPED
    for step_id, sends in theirs.items():
        is_ahead = _progress(sends) >= least and _progress(sends) > _progress(ours.get(step_id, ()))
        behind = ours.get(step_id, []) if is_ahead else sends
        if step_id in ours:
            _set_aside(behind)
        elif only_gone:  # It keeps the step's place, or the run would be given that step anew.
            _cancel(behind)
        else:
            _count_from(run, sends)
    session.flush()  # A step has one send of the journey's, so the kinds change first.
    for send in list(other.sends):
        send.run = run
    session.flush()
    session.delete(other)
    session.flush()


def _count_from(run: Run, sends: Iterable[Send]) -> None:
    for send in sends:
        if send.state is SendState.SCHEDULED and send.step and send.run and send.run.anchor_at != run.anchor_at:
            send.schedule(run.anchor_at + send.step.offset)


def _by_step(run: Run) -> dict[int | None, list[Send]]:
    found = defaultdict(list)
    for send in run.sends:
        if send.kind is not SendKind.DUPLICATE:
            found[send.step_id].append(send)
    return dict(found)


def _progress(sends: Iterable[Send]) -> int:
    return max((_PROGRESS.get(send.state, _STOPPED) for send in sends), default=_STOPPED)


def _has_begun(run: Run) -> bool:
    return _progress(run.sends) >= _STARTED


def _set_aside(sends: Iterable[Send]) -> None:
    """Makes them duplicates, which are neither retried nor sent again."""
    for send in sends:
        _cancel([send])
        send.kind = SendKind.DUPLICATE


def _cancel(sends: Iterable[Send]) -> None:
    for send in sends:
        if send.state is SendState.SCHEDULED:
            send.close(SendState.CANCELLED, Reason.MERGED, clock.now())
