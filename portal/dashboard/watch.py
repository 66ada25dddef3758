"""Looks for incidents and tells each organization's administrators, once per incident."""

from collections.abc import Callable
from datetime import time, timedelta
from functools import partial
from typing import Any

from sqlalchemy import Select, exists, func, select
from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import count_rows, use_case
from portal.core.i18n import lazy
from portal.dashboard.attention import concerns_of
from portal.dashboard.troubles import TROUBLES, Trouble
from portal.going_live.queries import is_being_set_up
from portal.messages.models import Send
from portal.notifications.in_shops import announce_in_shops, end_absent
from portal.notifications.models import Occasion
from portal.notifications.queries import keys_going_on, limited_administrators
from portal.notifications.service import (
    Notice,
    announce,
    begin_occasion,
    end_occasions,
    keep_occasions,
)
from portal.pairing.rules import needs_pairing
from portal.providers.whatsapp import Fault
from portal.rb_events.models import Event
from portal.rb_events.rules import QUEUED, EventState
from portal.reasons import FAULT_SENTENCES
from portal.senders.health import senders_down
from portal.senders.models import Sender

BLOCKED = "events_blocked"
SUMMARY_HOUR = time(8)
OVER_AFTER = timedelta(hours=2)
"""A trouble that returns sooner, as a refused template does after each sync, is the same incident."""


def report_blocked_events(session: Session) -> None:
    """Tells administrators of blocked events, once until all the organization's events are processed."""
    is_blocked = Event.state == EventState.BLOCKED
    blocked = func.count().filter(is_blocked)
    unfinished = select(Event.organization_id, blocked).where(Event.state.in_([*QUEUED, EventState.BLOCKED]))
    counts = dict(session.execute(unfinished.group_by(Event.organization_id)).all())
    end_occasions(session, BLOCKED, unless_in=counts)
    for organization_id, count in counts.items():
        if notice := _of_blocked(count):
            announce(session, Actor(organization_id), BLOCKED, notice)
            theirs = select(Event.company_id).where(Event.organization_id == organization_id, is_blocked)
            _tell_shops(session, organization_id, BLOCKED, theirs, _of_blocked)


def _of_blocked(count: int) -> Notice | None:
    text = lazy(
        "Events from RB that wait for a person: %(count)d so far. None is lost, but their messages "
        "do not go until the cause is mended.",
        count=count,
    )
    return Notice(BLOCKED, lazy("Blocked events"), (text,), "/events?state=blocked") if count else None


def _tell_shops(
    session: Session, organization_id: int, key: str, shops: Select[Any], notice_of: Callable[[int], Notice | None]
) -> None:
    """Tells limited administrators how much of an incident is theirs. `shops` gives the shop of each of its rows."""
    if limited_administrators(session, organization_id):
        concerned = set(session.scalars(shops.distinct()))
        announce_in_shops(session, organization_id, key, lambda: notice_of(count_rows(session, shops)), concerned)


def report_senders_down(session: Session) -> None:
    for sender in senders_down(session, ~is_being_set_up(clock.now())):
        if sender.fault and (key := sender.down_occasion):
            announce(session, Actor(sender.organization_id), key, _of_sender_down(sender, sender.fault))


def _of_sender_down(sender: Sender, fault: Fault) -> Notice:
    paragraphs = [FAULT_SENTENCES[fault], lazy("Its messages are kept, and go by themselves once this is mended.")]
    path = f"/senders/{sender.id}"
    if needs_pairing(sender):
        path += "/pair"
        paragraphs.append(lazy("Pair the phone again in the portal."))
        paragraphs.append(lazy("This loss is simulated.") if sender.is_sandbox else sender.provider.risk)
    return Notice("sender_down", lazy("The sender %(name)s is down", name=sender.name), tuple(paragraphs), path)


def report_troubles(session: Session) -> None:
    now = clock.now()
    end_absent(session, OVER_AFTER)
    going_on = keys_going_on(session, [trouble.code for trouble in TROUBLES])
    for trouble in TROUBLES:
        troubled = trouble.organizations(session, now)
        if not troubled and trouble.code not in going_on:
            continue
        known = keep_occasions(session, trouble.code, troubled, OVER_AFTER)
        for organization_id in troubled:
            rows = trouble.rows(organization_id, now)
            is_news = organization_id not in known and not trouble.for_limited_alone
            if is_news and (notice := _of_trouble(trouble, trouble.count(session, organization_id, now))):
                announce(session, Actor(organization_id), trouble.code, notice)
            if trouble.counts_sends:
                shops = select(Send.company_id).where(Send.id.in_(rows.correlate(None)))
                _tell_shops(session, organization_id, trouble.code, shops, partial(_of_trouble, trouble))


def _of_trouble(trouble: Trouble, count: int) -> Notice | None:
    so_far = lazy("So far: %(count)d.", count=count)
    return Notice(trouble.code, trouble.label, (so_far, trouble.remedy), trouble.page) if count else None


def send_daily_summaries(session: Session) -> None:
    today = clock.day_of(clock.now())
    if clock.now() >= clock.at(today, SUMMARY_HOUR):
        key = f"summary:{today}"
        done = exists().where(
            Occasion.organization_id == Organization.id, Occasion.key == key, Occasion.ended_at.is_(None)
        )
        for organization_id in session.scalars(select(Organization.id).where(~done)).all():
            # The chain's goes last, since it marks the organization as done for the day.
            announce_in_shops(session, organization_id, key, partial(_summary, session, organization_id))
            _summarise(session, organization_id, key)


def _summary(session: Session, organization_id: int) -> Notice | None:
    concerns = concerns_of(session, organization_id, clock.now())
    lines = tuple(lazy("%(label)s: %(count)d.", label=each.label, count=each.count) for each in concerns)
    return Notice("daily_summary", lazy("What needs attention today"), lines, "/", by_email=False) if lines else None


@use_case
def _summarise(session: Session, organization_id: int, key: str) -> None:
    if notice := _summary(session, organization_id):
        announce(session, Actor(organization_id), key, notice)
    else:
        begin_occasion(session, organization_id, key)  # Skipped for the day, not put off to the afternoon.
