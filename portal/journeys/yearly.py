"""Keeps each contact's next run of a yearly trigger scheduled: one run per contact, automation and year."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session, selectinload

from portal.automations.models import Automation, first_sender
from portal.contacts.models import Contact
from portal.contacts.queries import contacts_by_id
from portal.core import clock
from portal.core.database import among, lock_organization, owned, use_case
from portal.journeys import scheduling
from portal.journeys.facts import Facts
from portal.journeys.judging import judge_entry
from portal.journeys.models import Decision
from portal.journeys.queries import events_are_held
from portal.journeys.rules import EntryVerdict
from portal.messages.models import IS_NOT_YEARLY, Run
from portal.messages.states import MAY_HAVE_GONE, SendState
from portal.reasons import Reason
from portal.triggers.base import Entrant, YearlyTrigger
from portal.triggers.dates import anniversary_in, next_anniversary

BATCH = 200
"""Contacts renewed, and contacts planned, in one turn of the lock. Together they take under 250 ms."""


def _by_trigger(automations: Iterable[Automation]) -> dict[YearlyTrigger, list[Automation]]:
    found = defaultdict(list)
    for automation in automations:
        if isinstance(automation.trigger, YearlyTrigger):
            found[automation.trigger].append(automation)
    return found


def having_a_date(automations: Iterable[Automation]) -> list[ColumnElement[bool]]:
    """For each yearly trigger among the active automations, the contacts that have its date."""
    return [trigger.has_date for trigger in _by_trigger(each for each in automations if each.active)]


def plan(facts: Facts) -> None:
    """Makes the yearly runs of these contacts agree with what is known now. Repeating it changes nothing."""
    if not (by_trigger := _by_trigger(facts.automations)):
        return
    session, contact_ids = facts.session, [contact.id for contact in facts.contacts]
    runs: dict[tuple[int, int], dict[int, Run]] = defaultdict(dict)
    stored = select(Run).where(among(Run.contact_id, contact_ids), ~IS_NOT_YEARLY)
    for run in session.scalars(stored.options(selectinload(Run.sends))):
        runs[run.contact_id, run.automation_id][clock.day_of(run.anchor_at).year] = run
    decided = select(Decision.contact_id, Decision.automation_id, Decision.reason, Decision.condition)
    decided = decided.where(among(Decision.contact_id, contact_ids), Decision.event_id.is_(None))
    decided = decided.where(Decision.prescription_id.is_(None)).order_by(Decision.id)
    noted = {(row.contact_id, row.automation_id): EntryVerdict(*row[2:]) for row in session.execute(decided)}
    batch, today = scheduling.RunBatch(session), clock.day_of(facts.now)

    for trigger, automations in by_trigger.items():
        for contact in facts.contacts:
            if contact.sender_id is None and trigger.date_of(contact):
                contact.sender_id = first_sender(facts.automations, contact.company_id)
            for automation in automations:
                key = contact.id, automation.id
                verdict = plan_contact(facts, batch, automation, contact, runs[key], today)
                # A run speaks for itself; a refusal is written down once, and again only if it changes or ends.
                if verdict and verdict != noted.get(key, EntryVerdict(Reason.ENROLLED)):
                    batch.note(contact, automation, verdict.reason, condition=verdict.condition)
            its_runs = [run for automation in automations for run in runs[contact.id, automation.id].values()]
            _drop_second_greetings(contact, its_runs, facts.now)
    batch.store()


def plan_contact(
    facts: Facts,
    batch: scheduling.RunBatch,
    automation: Automation,
    contact: Contact,
    runs: dict[int, Run],
    today: date,
) -> EntryVerdict | None:
    """Schedules the contact's first run from `today` on, and mends or ends their other `runs`, which are by year.

    Returns no verdict if the contact has no date, or the automation is inactive.
    """
    trigger = automation.trigger
    assert isinstance(trigger, YearlyTrigger)
    if (day := trigger.date_of(contact)) is None:
        verdict = judge_entry(facts, automation, Entrant(contact, "", lacks=trigger.corrected))
        for run in runs.values():
            scheduling.cancel_run(run, verdict.reason, facts.now, verdict.condition)
        return None
    upcoming = _upcoming(day, runs, today)
    entrant = Entrant(contact, trigger.identity(contact, upcoming.year), clock.at(upcoming))
    verdict = judge_entry(facts, automation, entrant)
    for year, run in runs.items():
        scheduling.follow_shop(run)
        has_begun = _was_greeted(run) or year < upcoming.year  # Conditions are judged on entry, and not again.
        if not verdict.enters and not (verdict.condition and has_begun):
            scheduling.cancel_run(run, verdict.reason, facts.now, verdict.condition)
        elif year == upcoming.year:
            _move(run, upcoming)
        elif clock.at(anniversary_in(year, day)) != run.anchor_at:  # One whose date is right keeps its later steps.
            scheduling.cancel_run(run, trigger.corrected, facts.now)
    if automation not in facts.active_automations:
        return None
    if verdict.enters:
        run = runs[upcoming.year] = runs.get(upcoming.year) or scheduling.new_run(automation, entrant)
        run.anchor_at, run.data = clock.at(upcoming), {}
        run.renew_at = clock.end_of_day(run.anchor_at)
        if _was_greeted(run):  # A step that replaces the greeting on the day must not greet again.
            batch.schedule(run, [step for step in automation.steps if run.anchor_at + step.offset > facts.now])
        else:
            # A step that is marketing by its template may stay refused while the rest come back.
            refused = (send for send in run.sends if send.reason is Reason.OFFERS_REFUSED)
            stay = [each.step for each in refused if facts.reason_to_stop(run, each.step, facts.sender(run.sender_id))]
            steps = [step for step in automation.steps if step not in stay]
            batch.schedule(run, steps, {*trigger.revived_by_entry, trigger.corrected})
        with facts.session.no_autoflush:
            scheduling.cancel_refused_offers(facts, run)
    return verdict


def _drop_second_greetings(contact: Contact, runs: list[Run], now: datetime) -> None:
    """Cancels a new sender's sends that repeat the old one's: on a day when it wrote, or in a year that it greeted."""
    written = [
        (run.anchor_at, clock.day_of(send.due_at))
        for run in runs
        for send in run.sends
        if send.state in MAY_HAVE_GONE and contact.sender_id not in (send.sender_id, run.automation.sender_id)
        if not run.automation.shop_sender  # It serves the contact under any sender.
    ]
    days = {day for _, day in written}
    for run in runs:
        year = clock.day_of(run.anchor_at).year
        on_another_date = any(anchor != run.anchor_at and clock.day_of(anchor).year == year for anchor, _ in written)
        is_repeated = on_another_date and not _was_greeted(run)
        for send in run.sends:
            is_waiting = send.state is SendState.SCHEDULED and not send.is_hand_picked
            if is_waiting and (is_repeated or clock.day_of(send.due_at) in days):
                send.close(SendState.CANCELLED, Reason.ALREADY_GREETED, now)


def _upcoming(day: date, runs: dict[int, Run], today: date) -> date:
    """The next anniversary, unless that year's greeting already went on a date since corrected."""
    upcoming = next_anniversary(day, today)
    run = runs.get(upcoming.year)
    if run and _was_greeted(run) and all(send.state is not SendState.SCHEDULED for send in run.sends):
        return upcoming if run.anchor_at == clock.at(upcoming) else anniversary_in(upcoming.year + 1, day)
    return upcoming


def _was_greeted(run: Run) -> bool:
    return any(send.state in MAY_HAVE_GONE for send in run.sends)


def _move(run: Run, day: date) -> None:
    if shift := clock.at(day) - run.anchor_at:
        run.anchor_at += shift
        for send in run.sends:
            lapsed_on_the_wrong_date = send.state is SendState.EXPIRED and not _was_greeted(run)
            if send.step and not send.step.removed and (send.state is SendState.SCHEDULED or lapsed_on_the_wrong_date):
                send.schedule(run.anchor_at + send.step.offset)


def organizations_with_work(session: Session) -> list[int]:
    renewing = select(Run.organization_id).where(Run.renew_at <= clock.now())
    planning = select(Automation.organization_id).where(Automation.planning_after.is_not(None))
    either = renewing.union(planning).subquery().c.organization_id
    return list(session.scalars(select(either).where(~events_are_held(either))))  # A move may be half done.


@use_case
def plan_batch(session: Session, organization_id: int) -> None:
    """Does one batch of the background work: runs whose day has passed, and contacts that an activation awaits."""
    lock_organization(session, organization_id)
    passed = select(Run.id).where(Run.organization_id == organization_id, Run.renew_at <= clock.now()).limit(BATCH)
    renewed = update(Run).where(Run.id.in_(passed)).values(renew_at=None).returning(Run.contact_id)
    contacts = set(contacts_by_id(session, organization_id, session.scalars(renewed)))

    awaiting = owned(Automation, organization_id).where(Automation.planning_after.is_not(None))
    if automation := session.scalar(awaiting.limit(1)):
        assert isinstance(automation.trigger, YearlyTrigger)
        following = owned(Contact, organization_id).where(Contact.id > automation.planning_after)
        following = following.where(automation.trigger.has_date)
        batch = session.scalars(following.order_by(Contact.id).limit(BATCH)).all()
        automation.planning_after = batch[-1].id if len(batch) == BATCH else None
        contacts.update(batch)
    plan(Facts(session, organization_id, contacts))
