"""Keeps each contact's next birthday scheduled: one run per contact, automation and year."""

from collections import defaultdict
from datetime import date, datetime

from sqlalchemy import select, update
from sqlalchemy.orm import Session, selectinload

from portal.automations.models import Automation, single_sender
from portal.automations.rules import Trigger
from portal.contacts.models import Contact
from portal.contacts.queries import contacts_by_id
from portal.contacts.rules import PLACEHOLDER_BIRTH_DATE
from portal.core import clock
from portal.core.database import among, lock_organization, owned, use_case
from portal.journeys import scheduling
from portal.journeys.facts import Facts, is_of_removed_shop, reason_to_pass_over
from portal.journeys.models import Decision
from portal.journeys.rules import StopFacts, birthday_in, next_birthday
from portal.messages.models import Run
from portal.messages.states import MAY_HAVE_GONE, SendKind, SendState
from portal.reasons import Reason

BATCH = 500
REVIVED = scheduling.CONSENT_REASONS | {
    Reason.ALREADY_GREETED,  # The other sender's call may yet fail.
    Reason.BIRTH_DATE_CORRECTED,
    Reason.NO_SENDER,
    Reason.OTHER_SENDER,
    Reason.OTHER_SHOP,
    Reason.SHOP_REMOVED,
}


def plan(facts: Facts) -> None:
    """Makes the birthday runs of these contacts agree with what is known now. Repeating it changes nothing."""
    automations = [each for each in facts.automations if each.trigger is Trigger.BIRTHDAY]
    if not automations:
        return
    session, contact_ids = facts.session, [contact.id for contact in facts.contacts]
    runs: dict[tuple[int, int], dict[int, Run]] = defaultdict(dict)
    stored = select(Run).where(among(Run.contact_id, contact_ids), Run.order_id.is_(None))
    for run in session.scalars(stored.options(selectinload(Run.sends))):
        runs[run.contact_id, run.automation_id][clock.day_of(run.anchor_at).year] = run
    decided = select(Decision.contact_id, Decision.automation_id, Decision.reason).order_by(Decision.id)
    decided = decided.where(among(Decision.contact_id, contact_ids), Decision.event_id.is_(None))
    last_reasons = {(row.contact_id, row.automation_id): row.reason for row in session.execute(decided)}
    consents, batch = facts.consents, scheduling.RunBatch(session)

    for contact in facts.contacts:
        if contact.sender_id is None and contact.birth_date:
            contact.sender_id = single_sender(facts.automations, contact.company_id)
        for automation in automations:
            key = contact.id, automation.id
            stop = reason_to_pass_over(automation, contact, contact.company_id)
            shop_removed = is_of_removed_shop(automation, contact.company_id, facts.shops, has_order=False)
            stop = stop or StopFacts(consents[contact.id], shop_removed=shop_removed).reason_to_stop
            reason = _plan_one(batch, automation, contact, runs[key], stop, facts.now)
            # A run speaks for itself; a refusal is written down once, and again only if it changes or ends.
            if reason and reason is not last_reasons.get(key, Reason.ENROLLED):
                batch.note(contact, automation, reason)
        its_runs = [run for automation in automations for run in runs[contact.id, automation.id].values()]
        _drop_second_greetings(contact, its_runs, facts.now)
    batch.store()


def _drop_second_greetings(contact: Contact, runs: list[Run], now: datetime) -> None:
    """After a move, the new sender leaves out the days on which the old one has already written."""
    greeted_on = {
        clock.day_of(send.due_at)
        for run in runs
        for send in run.sends
        if send.state in MAY_HAVE_GONE and contact.sender_id not in (send.sender_id, run.automation.sender_id)
    }
    for send in (send for run in runs for send in run.sends if send.kind is SendKind.JOURNEY):
        if send.state is SendState.SCHEDULED and clock.day_of(send.due_at) in greeted_on:
            send.close(SendState.CANCELLED, Reason.ALREADY_GREETED, now)


def _plan_one(
    batch: scheduling.RunBatch,
    automation: Automation,
    contact: Contact,
    runs: dict[int, Run],
    stop: Reason | None,
    now: datetime,
) -> Reason | None:
    born = contact.birth_date if contact.birth_date != PLACEHOLDER_BIRTH_DATE else None
    upcoming = None if born is None or stop else _upcoming(born, runs, clock.day_of(now))
    for year, run in runs.items():
        if upcoming and year == upcoming.year:
            _move(run, upcoming)
        # A past birthday whose date is still right keeps the steps that follow it.
        elif stop or born is None or clock.at(birthday_in(year, born)) != run.anchor_at:
            scheduling.cancel_run(run, stop or Reason.BIRTH_DATE_CORRECTED, now)
    if born is None or not automation.active:
        return None
    if upcoming is None:
        return stop

    run = runs[upcoming.year] = runs.get(upcoming.year) or Run(
        organization_id=contact.organization_id,
        automation=automation,
        identity=run_identity(contact, upcoming),
        contact=contact,
        data={},
    )
    run.anchor_at = clock.at(upcoming)
    run.renew_at = clock.end_of_day(run.anchor_at)
    if _was_greeted(run):  # A step that replaces the greeting on the day must not greet again.
        ahead = [step for step in automation.steps if run.anchor_at + step.offset > now]
        batch.schedule(run, ahead)
    else:
        batch.schedule(run, automation.steps, REVIVED)
    return Reason.ENROLLED


def run_identity(contact: Contact, birthday: date) -> str:
    return f"birthday:{contact.id}:{birthday.year}"


def _upcoming(born: date, runs: dict[int, Run], today: date) -> date:
    """The next birthday, unless that year's greeting already went on a date since corrected."""
    birthday = next_birthday(born, today)
    run = runs.get(birthday.year)
    if run and _was_greeted(run) and all(send.state is not SendState.SCHEDULED for send in run.sends):
        return birthday if run.anchor_at == clock.at(birthday) else birthday_in(birthday.year + 1, born)
    return birthday


def _was_greeted(run: Run) -> bool:
    return any(send.state in MAY_HAVE_GONE for send in run.sends)


def _move(run: Run, birthday: date) -> None:
    if shift := clock.at(birthday) - run.anchor_at:
        run.anchor_at += shift
        for send in run.sends:
            lapsed_on_the_wrong_date = send.state is SendState.EXPIRED and not _was_greeted(run)
            if send.step and not send.step.removed and (send.state is SendState.SCHEDULED or lapsed_on_the_wrong_date):
                send.schedule(run.anchor_at + send.step.offset)


def organizations_with_work(session: Session) -> list[int]:
    renewing = select(Run.organization_id).where(Run.renew_at <= clock.now())
    planning = select(Automation.organization_id).where(Automation.planning_after.is_not(None))
    return list(session.scalars(renewing.union(planning)))


@use_case
def plan_batch(session: Session, organization_id: int) -> None:
    """One batch of the background work: birthdays that have passed, and contacts that an activation awaits."""
    lock_organization(session, organization_id)
    passed = select(Run.id).where(Run.organization_id == organization_id, Run.renew_at <= clock.now()).limit(BATCH)
    renewed = update(Run).where(Run.id.in_(passed)).values(renew_at=None).returning(Run.contact_id)
    contacts = set(contacts_by_id(session, organization_id, session.scalars(renewed)))

    awaiting = owned(Automation, organization_id).where(Automation.planning_after.is_not(None))
    if automation := session.scalar(awaiting.limit(1)):
        following = owned(Contact, organization_id).where(Contact.id > automation.planning_after)
        batch = session.scalars(
            following.where(Contact.birth_date.is_not(None)).order_by(Contact.id).limit(BATCH)
        ).all()
        automation.planning_after = batch[-1].id if len(batch) == BATCH else None
        contacts.update(batch)
    plan(Facts(session, organization_id, contacts))
