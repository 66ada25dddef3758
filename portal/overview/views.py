from flask import Blueprint, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Select, func, select

from portal.accounts.guards import actor, allow, may_open, organization_id, signed_in
from portal.accounts.rules import MEMBERS, STAFF
from portal.automations.queries import automations_of
from portal.automations.variables import money
from portal.connections.queries import connection_of, shops_of
from portal.core import clock
from portal.core.database import among, get_owned
from portal.core.i18n import _
from portal.core.settings import settings
from portal.journeys.models import Order, Send
from portal.journeys.reasons import SendState
from portal.overview import activity, calls, queries, results
from portal.overview.attention import concerns_of
from portal.overview.checklist import checklist_of
from portal.web.pages import done
from portal.web.paging import PAGE_SIZE, Page, by_time, newest_first
from portal.web.period import LENGTHS, recent_period
from portal.web.requests import db, id_argument, local_path, text_argument

blueprint = Blueprint("overview", __name__)
CHARTED = (SendState.READ, SendState.DELIVERED, SendState.SENT, SendState.FAILED)
SHOWN_TODAY, COUNTED_TODAY = 5, 1000


def _going_today(shop: str) -> Select[Send]:
    return queries.sends_going_today(organization_id(), shop, clock.now(), automations_of(db(), organization_id()))


@blueprint.get("/")
@signed_in
def home() -> ResponseReturnValue:
    if g.affiliation is None:
        return redirect(url_for("accounts.choose_affiliation"))
    if g.affiliation.organization is None:
        return redirect(url_for("system.organizations"))
    period, shop, today = recent_period(), text_argument("shop"), clock.day_of(clock.now())
    coming = _going_today(shop)
    connection = connection_of(db(), organization_id())
    counted = coming.with_only_columns(Send.id).limit(COUNTED_TODAY + 1).subquery()
    leads = may_open("senders.index") and not settings().demo
    return render_template(
        "overview/home.html",
        concerns=concerns_of(db(), organization_id(), clock.now()),
        is_paused=connection and connection.last_received_at and not (connection.enabled and connection.active),
        checklist=checklist_of(db(), organization_id()) if leads else [],
        coming=db().scalars(coming.order_by(Send.next_try_at, Send.id).limit(SHOWN_TODAY)).all(),
        coming_count=db().scalar(select(func.count()).select_from(counted)),
        counts=activity.by_day(db(), organization_id(), period, shop),
        shops=shops_of(db(), organization_id()),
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
    page = by_time(_going_today(text_argument("shop")), Send, Send.next_try_at, looks_ahead=True)
    return render_template("overview/going_today.html", page=page, shops=shops_of(db(), organization_id()))


@blueprint.get("/messages/unsettled")
@allow(MEMBERS)
def unsettled() -> ResponseReturnValue:
    page = newest_first(queries.sends_to_settle(organization_id()), Send)
    return render_template("overview/unsettled.html", page=page)


def _to_call(model: type[calls.Subject], query: Select[calls.Subject]) -> Page[calls.Subject]:
    ids = calls.callable_ids(db(), model, query, PAGE_SIZE + 1, id_argument("before"))
    return newest_first(query.where(among(model.id, ids)), model)


def _days_argument(name: str, usual: int) -> int:
    days = id_argument(name)
    return usual if days is None else min(days, 3650)


@blueprint.get("/calls")
@allow(MEMBERS)
def uncollected() -> ResponseReturnValue:
    days = _days_argument("after", calls.USUAL_DAYS)
    page = _to_call(Order, calls.uncollected_orders(organization_id(), days, text_argument("shop")))
    return render_template("overview/uncollected.html", page=page, days=days, shops=shops_of(db(), organization_id()))


@blueprint.get("/calls/messages")
@allow(MEMBERS)
def undelivered() -> ResponseReturnValue:
    page = _to_call(Send, calls.undelivered_messages(organization_id(), text_argument("shop")))
    return render_template("overview/undelivered.html", page=page, shops=shops_of(db(), organization_id()))


@blueprint.post("/calls/orders/<id:order_id>")
@allow(STAFF)
def called_about_order(order_id: int) -> ResponseReturnValue:
    return _called(get_owned(db(), Order, organization_id(), order_id))


@blueprint.post("/calls/messages/<id:send_id>")
@allow(STAFF)
def called_about_message(send_id: int) -> ResponseReturnValue:
    return _called(get_owned(db(), Send, organization_id(), send_id))


def _called(subject: Order | Send) -> ResponseReturnValue:
    calls.mark_called(db(), actor(), subject)
    message = _("%(name)s is off the list.", name=subject.contact.name if subject.contact else "—")
    return done(message, local_path(request.form.get("next")) or url_for(".uncollected"))


@blueprint.get("/results")
@allow(MEMBERS)
def outcome() -> ResponseReturnValue:
    period, shop, days = recent_period(), text_argument("shop"), _days_argument("within", results.USUAL_DAYS)
    found = results.results_of(db(), organization_id(), period, shop, days)
    archived = [each for each in automations_of(db(), organization_id(), archived=True) if each.id in found]
    return render_template(
        "overview/results.html",
        rows=[
            (each, found.get(each.id, results.Result())) for each in automations_of(db(), organization_id()) + archived
        ],
        shops=shops_of(db(), organization_id()),
        period=period,
        shop=shop or None,
        days=days,
        lengths=LENGTHS,
        money=money,
    )
