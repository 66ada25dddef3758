"""Tells administrators of the past month's results, once, in counts and a link."""

from datetime import time

from babel.support import LazyProxy
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from portal.accounts.models import Affiliation, Organization
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import use_case
from portal.core.i18n import lazy
from portal.figures.service import ask
from portal.notifications.models import Occasion
from portal.notifications.queries import limited_administrators
from portal.notifications.service import Notice, announce, begin_occasion
from portal.results.queries import USUAL_DAYS
from portal.results.questions import MonthInCounts, Report
from portal.results.rules import Figure, month_name, past_month
from portal.visibility.limits import limited_to

HOUR = time(8)
LAST_DAY = 7
"""A worker that was stopped on the first still sends it, but an upgrade in mid-month sends no stale news."""


def send_summaries(session: Session) -> None:
    """Does what can be done at once. A large organization's counts are left to the worker, and found next time."""
    today = clock.day_of(clock.now())
    if today.day > LAST_DAY or clock.now() < clock.at(today, HOUR):
        return
    span = past_month()
    key = f"results:{span}"
    is_done = exists().where(
        Occasion.organization_id == Organization.id, Occasion.key == key, Occasion.ended_at.is_(None)
    )
    for organization_id in session.scalars(select(Organization.id).where(~is_done)).all():
        limited = {f"{key}:{each.id}": each for each in limited_administrators(session, organization_id)}
        theirs = select(Occasion.key).where(Occasion.organization_id == organization_id, Occasion.ended_at.is_(None))
        untold = limited.keys() - set(session.scalars(theirs.where(Occasion.key.in_(limited))))
        settled = [_summarise(session, organization_id, span, each, limited[each]) for each in sorted(untold)]
        if all(settled):  # The chain's goes last, since it marks the organization as done.
            _summarise(session, organization_id, span, key)


def _summarise(session: Session, organization_id: int, span: str, key: str, limited: Affiliation | None = None) -> bool:
    """Returns whether the counts were ready."""
    with limited_to(session, limited.company_ids if limited else ()):
        report = ask(session, organization_id, MonthInCounts(span=span, days=USUAL_DAYS)).answer
    if report is None:
        return False
    if report.total(Figure.MESSAGES):
        announce(session, Actor(organization_id), key, _notice(span, report), [limited] if limited else None)
    else:
        _skip(session, organization_id, key)
    return True


@use_case
def _skip(session: Session, organization_id: int, key: str) -> None:
    begin_occasion(session, organization_id, key)


def _notice(span: str, report: Report) -> Notice:
    marketing = report.total(Figure.MARKETING_MESSAGES)
    lines = [
        lazy(
            "Messages that went: %(service)d of service and %(marketing)d of marketing.",
            service=report.total(Figure.MESSAGES) - marketing,
            marketing=marketing,
        )
    ]
    if marketing:
        lines += [
            lazy(
                "Purchases within %(days)d days of one of those marketing messages: %(count)d so far.",
                days=USUAL_DAYS,
                count=report.credited.orders,
            ),
            lazy("A purchase that came after a message was not necessarily caused by it."),
        ]
    title = lazy("Results of %(month)s", month=LazyProxy(month_name, span, enable_cache=False))
    return Notice("monthly_results", title, tuple(lines), f"/results?days={span}&shop=")
