"""Events and messages by day, in the same time for ten thousand rows or ten million."""

from collections import Counter, defaultdict
from datetime import date

from sqlalchemy import func, select, text
from sqlalchemy.orm import Session

from portal.core import clock
from portal.core.clock import Period
from portal.core.database import during, use_case
from portal.dashboard.models import Tally
from portal.rb_events.models import Event
from portal.rb_events.rules import QUEUED

EVENTS = "event"

_FOLD = text("""
    WITH taken AS (
        DELETE FROM tallies
        WHERE (organization_id, day) IN (SELECT organization_id, day FROM tallies WHERE NOT folded)
        RETURNING *)
    INSERT INTO tallies (organization_id, day, company_id, subject, count, folded)
    SELECT organization_id, day, company_id, subject, sum(count), true FROM taken
    GROUP BY organization_id, day, company_id, subject HAVING sum(count) <> 0
""")


def by_day(session: Session, organization_id: int, period: Period, company_id: str = "") -> dict[str, Counter[date]]:
    tallies = select(Tally.subject, Tally.day, func.sum(Tally.count)).group_by(Tally.subject, Tally.day)
    tallies = tallies.where(Tally.organization_id == organization_id, Tally.day.between(period.first, period.last))
    # An event is tallied when it leaves the queue, which keeps the trigger off the webhook's path.
    hour = func.date_trunc("hour", Event.received_at)
    queued = select(hour, func.count()).group_by(hour)
    queued = queued.where(
        Event.organization_id == organization_id, Event.state.in_(QUEUED), during(Event.received_at, period)
    )
    if company_id:
        tallies, queued = tallies.where(Tally.company_id == company_id), queued.where(Event.company_id == company_id)
    counts: dict[str, Counter[date]] = defaultdict(Counter)
    for subject, day, count in session.execute(tallies):
        counts[subject][day] = int(count)
    for instant, count in session.execute(queued):
        counts[EVENTS][clock.day_of(instant)] += count
    return counts


@use_case
def fold_tallies(session: Session) -> None:
    if session.scalar(select(func.pg_try_advisory_xact_lock(3, 0))):  # Two workers' folds could deadlock.
        session.execute(_FOLD)
