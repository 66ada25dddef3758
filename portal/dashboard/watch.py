"""Looks for incidents and tells each organization's administrators, once per incident."""

from datetime import time, timedelta

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import use_case
from portal.core.i18n import lazy
from portal.dashboard.attention import concerns_of
from portal.dashboard.troubles import TROUBLES
from portal.notifications.models import Occasion
from portal.notifications.service import Notice, announce, begin_occasion, end_occasions, keep_occasions
from portal.rb_events.models import Event
from portal.rb_events.rules import QUEUED, EventState
from portal.reasons import FAULT_SENTENCES
from portal.senders.health import senders_down

BLOCKED = "events_blocked"
SUMMARY_HOUR = time(8)
OVER_AFTER = timedelta(hours=2)
"""A trouble that returns sooner, as a refused template does after each sync, is the same incident."""


def report_blocked_events(session: Session) -> None:
    """Tells administrators of blocked events, once until all the organization's events are processed."""
    blocked = func.count().filter(Event.state == EventState.BLOCKED)
    unfinished = select(Event.organization_id, blocked).where(Event.state.in_([*QUEUED, EventState.BLOCKED]))
    counts = dict(session.execute(unfinished.group_by(Event.organization_id)).all())
    end_occasions(session, BLOCKED, unless_in=counts)
    for organization_id, count in counts.items():
        if count:
            text = lazy(
                "Events from RB that wait for a person: %(count)d so far. None is lost, but their messages "
                "do not go until the cause is mended.",
                count=count,
            )
            announce(
                session,
                Actor(organization_id),
                BLOCKED,
                Notice(BLOCKED, lazy("Blocked events"), (text,), "/events?state=blocked"),
            )


def report_senders_down(session: Session) -> None:
    for sender in senders_down(session):
        if sender.fault and sender.down_since:
            paragraphs = (
                FAULT_SENTENCES[sender.fault],
                lazy("Its messages are kept, and go by themselves once this is mended."),
            )
            notice = Notice(
                "sender_down",
                lazy("The sender %(name)s is down", name=sender.name),
                paragraphs,
                f"/senders/{sender.id}",
            )
            announce(
                session,
                Actor(sender.organization_id),
                f"sender_down:{sender.id}:{sender.down_since.timestamp()}",
                notice,
            )


def report_troubles(session: Session) -> None:
    now = clock.now()
    for trouble in TROUBLES:
        has_it = trouble.rows(Organization.id, now).limit(1).correlate(Organization).scalar_subquery().is_not(None)
        troubled = set(session.scalars(select(Organization.id).where(has_it)))
        for organization_id in troubled - keep_occasions(session, trouble.code, troubled, OVER_AFTER):
            count = session.scalar(select(func.count()).select_from(trouble.rows(organization_id, now).subquery()))
            so_far = lazy("So far: %(count)d.", count=count or 0)
            notice = Notice(trouble.code, trouble.label, (so_far, trouble.remedy), trouble.page)
            announce(session, Actor(organization_id), trouble.code, notice)


def send_daily_summaries(session: Session) -> None:
    today = clock.day_of(clock.now())
    if clock.now() >= clock.at(today, SUMMARY_HOUR):
        key = f"summary:{today}"
        done = exists().where(
            Occasion.organization_id == Organization.id, Occasion.key == key, Occasion.ended_at.is_(None)
        )
        for organization_id in session.scalars(select(Organization.id).where(~done)).all():
            _summarise(session, organization_id, key)


@use_case
def _summarise(session: Session, organization_id: int, key: str) -> None:
    concerns = concerns_of(session, organization_id, clock.now())
    if not concerns:
        begin_occasion(session, organization_id, key)  # Skipped for the day, not put off to the afternoon.
        return
    lines = tuple(lazy("%(label)s: %(count)d.", label=each.label, count=each.count) for each in concerns)
    notice = Notice("daily_summary", lazy("What needs attention today"), lines, "/", by_email=False)
    announce(session, Actor(organization_id), key, notice)
