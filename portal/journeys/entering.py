"""Enters triggers' entrants into automations, and writes down every decision on the way."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from portal.automations.models import Automation, Step
from portal.journeys import diagnostics, scheduling
from portal.journeys.facts import Facts
from portal.journeys.judging import judge_entry
from portal.journeys.rules import EntryVerdict
from portal.messages.models import Run
from portal.messages.states import SendKind
from portal.orders.events import OrderEvent
from portal.orders.models import Order, Prescription
from portal.reasons import Reason
from portal.triggers.base import Entrant


class Enroller:
    """Enters triggers' entrants into automations. `runs` are the existing ones that they could repeat."""

    def __init__(self, facts: Facts, runs: Iterable[Run], batch: scheduling.RunBatch | None = None) -> None:
        self._facts, self.batch = facts, batch or scheduling.RunBatch(facts.session)
        self._runs: dict[tuple[int, str | None], Run] = {(run.automation_id, run.identity): run for run in runs}
        self._runs_of_prescription: dict[int | None, list[Run]] = defaultdict(list)
        for run in self._runs.values():
            self._runs_of_prescription[run.prescription_id].append(run)
        self.lacking_expiry: set[Prescription] = set()

    def consider_event(self, event: OrderEvent, order: Order, prescriptions: Collection[Prescription]) -> None:
        """Puts the event to every active automation, and notes each decision."""
        self.drop_corrected(prescriptions)
        proposed = [
            (automation, entrant)
            for automation in self._facts.active_automations
            if event.type in automation.trigger.event_types
            for entrant in automation.trigger.entrants(event, order, prescriptions)
        ]
        for automation, entrant in proposed:
            verdict = self.enter(automation, entrant)
            self.batch.note(
                event.contact, automation, verdict.reason, event.id, entrant.prescription, verdict.condition
            )
        if not proposed:
            self.batch.note(event.contact, None, Reason.NO_AUTOMATION, event.id)

    def enter(self, automation: Automation, entrant: Entrant, only_ahead: bool = False) -> EntryVerdict:
        """Judges the entrant, and schedules its sends if it enters."""
        run = self._runs.get((automation.id, entrant.identity))
        steps: Sequence[Step] = automation.steps if run is None else _steps_to_revive(automation, run)
        if entrant.prescription and steps:
            steps = self._facts.twin_reminders.steps_left(automation, entrant, steps)
            entrant.lacks = entrant.lacks if steps else Reason.ALREADY_REMINDED
        verdict = judge_entry(self._facts, automation, entrant, steps, has_entered=bool(run), only_ahead=only_ahead)
        if entrant.prescription and diagnostics.is_owed_its_expiry(entrant, verdict):
            self.lacking_expiry.add(entrant.prescription)
        if verdict.enters and entrant.anchor_at:
            run = run or self._new_run(automation, entrant)
            run.anchor_at, run.data = entrant.anchor_at, dict(entrant.data)
            run.event_id, run.occurred_at = entrant.event_id, entrant.occurred_at
            steps = [step for step in steps if not only_ahead or run.anchor_at + step.offset > self._facts.now]
            with self._facts.session.no_autoflush:
                self.batch.schedule(run, steps, automation.trigger.revived_by_entry)
                scheduling.cancel_refused_offers(self._facts, run)
            if entrant.prescription:
                self._facts.twin_reminders.note(run, steps)
        return verdict

    def drop_corrected(self, prescriptions: Collection[Prescription]) -> None:
        """Cancels the runs of an expiry that has changed, those of inactive automations too."""
        for prescription in prescriptions:
            for run in self._runs_of_prescription[prescription.id]:
                if run.identity != prescription.run_identity:
                    scheduling.cancel_run(run, Reason.EXPIRY_CORRECTED, self._facts.now)

    def _new_run(self, automation: Automation, entrant: Entrant) -> Run:
        run = self._runs[automation.id, entrant.identity] = scheduling.new_run(automation, entrant)
        if entrant.prescription:
            self._runs_of_prescription[entrant.prescription.id].append(run)
        return run


def _steps_to_revive(automation: Automation, run: Run) -> list[Step]:
    reasons = () if run.contact.erased_at else automation.trigger.revived_by_entry
    stopped = {send.step_id for send in run.sends if send.kind is SendKind.JOURNEY and send.reason in reasons}
    return [step for step in automation.steps if step.id in stopped]
