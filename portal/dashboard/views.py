from flask import Blueprint, abort, g, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Select, func, select

from portal.accounts.guards import allow, may_open, organization_id, signed_in
from portal.accounts.rules import ADMINISTRATORS, MEMBERS, Role
from portal.automations.queries import automations_of
from portal.calls.counter import counter_work
from portal.connections.queries import connection_of
from portal.core import clock
from portal.core.database import owned
from portal.core.i18n import lazy
from portal.core.settings import settings
from portal.dashboard import activity, queries
from portal.dashboard.attention import concerns_of
from portal.dashboard.checklist import checklist_of
from portal.dashboard.troubles import TROUBLES
from portal.journeys.models import BulkChange
from portal.journeys.queries import changes_under_way
from portal.messages.models import Send
from portal.messages.queries import sends
from portal.messages.states import SendState
from portal.privacy import history
from portal.privacy.models import UnfinishedErasure
from portal.shops.views.filter import filter_by_shop
from portal.web.paging import by_time, newest_first
from portal.web.period import LENGTHS, recent_period
from portal.web.requests import db

blueprint = Blueprint("dashboard", __name__)
CHARTED = (SendState.READ, SendState.DELIVERED, SendState.SENT, SendState.FAILED)
SHOWN_TODAY, COUNTED_TODAY = 5, 1000
ERASING = lazy("Emptying an erased contact's history")


def _going_today() -> Select[Send]:
    return queries.sends_going_today(
        organization_id(), "", clock.now(), automations_of(db(), organization_id(), with_campaigns=True)
    )


@blueprint.get("/")
@signed_in
def home() -> ResponseReturnValue:
    if g.affiliation is None:
        return redirect(url_for("accounts.choose_affiliation"))
    if g.affiliation.organization is None:
        return redirect(url_for("system.organizations"))
    return _counter() if g.affiliation.role is Role.STAFF else _overview()


def _counter() -> str:
    shop = filter_by_shop()
    return render_template("dashboard/counter.html", work=counter_work(db(), organization_id()), shop=shop or None)


def _overview() -> str:
    """An administrator also gets what needs attention; one of the whole chain, the set-up too."""
    sets_up = may_open("connections.journeys")
    checklist = checklist_of(db(), organization_id()) if sets_up and not settings().demo else []  # Before the filter.
    period, shop, today = recent_period(), filter_by_shop(), clock.day_of(clock.now())
    coming = _going_today()
    connection = connection_of(db(), organization_id()) if sets_up else None
    counted = coming.with_only_columns(Send.id).limit(COUNTED_TODAY + 1).subquery()
    return render_template(
        "dashboard/home.html",
        concerns=concerns_of(db(), organization_id(), clock.now()) if g.affiliation.role in ADMINISTRATORS else None,
        is_paused=connection and connection.last_received_at and not (connection.enabled and connection.active),
        checklist=checklist,
        coming=db().scalars(coming.order_by(Send.next_try_at, Send.id).limit(SHOWN_TODAY)).all(),
        coming_count=db().scalar(select(func.count()).select_from(counted)),
        counts=activity.by_day(db(), organization_id(), period),
        period=period,
        shop=shop or None,
        today=today,
        lengths=LENGTHS,
        charted=CHARTED,
        most_counted=COUNTED_TODAY,
    )


@blueprint.get("/messages/today")
@allow(MEMBERS)
def going_today() -> ResponseReturnValue:
    filter_by_shop()
    page = by_time(_going_today(), Send, Send.next_try_at, looks_ahead=True)
    return render_template("dashboard/going_today.html", page=page)


@blueprint.get("/messages/unsettled")
@allow(MEMBERS)
def unsettled() -> ResponseReturnValue:
    filter_by_shop()
    page = newest_first(queries.sends_to_settle(organization_id()), Send)
    return render_template("dashboard/unsettled.html", page=page)


@blueprint.get("/messages/attention/<code>")
@allow(MEMBERS)
def troubled(code: str) -> ResponseReturnValue:
    if (trouble := next((each for each in TROUBLES if each.code == code and not each.path), None)) is None:
        abort(404)
    filter_by_shop()
    counted = Send.id.in_(trouble.rows(organization_id(), clock.now()).correlate(None))
    page = newest_first(sends(organization_id()).where(counted), Send)
    return render_template("dashboard/troubled.html", page=page, trouble=trouble)


@blueprint.app_template_global()
def change_in_progress() -> str | None:
    """The title of the first change under way. It takes one statement, since every page asks."""
    kinds = owned(BulkChange, organization_id()).with_only_columns(BulkChange.kind).order_by(BulkChange.id)
    erasures = owned(UnfinishedErasure, organization_id())
    kind, is_erasing = db().execute(select(kinds.limit(1).scalar_subquery(), erasures.exists())).one()
    if kind:
        return str(kind.label)
    return str(ERASING) if is_erasing else None


@blueprint.get("/changes")
@allow(MEMBERS)
def changes() -> ResponseReturnValue:
    unfinished = db().scalars(owned(UnfinishedErasure, organization_id()).order_by(UnfinishedErasure.id)).all()
    erasures = [history.progress_of(db(), erasure) for erasure in unfinished]
    under_way = changes_under_way(db(), organization_id())
    return render_template("dashboard/changes.html", changes=under_way, erasures=erasures, erasure_title=ERASING)
