from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Select

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import MEMBERS, STAFF
from portal.calls import queries as calls
from portal.calls.service import mark_called
from portal.core.database import get_owned
from portal.core.i18n import _
from portal.messages.models import Send
from portal.orders.models import Order
from portal.shops.views.filter import filter_by_shop
from portal.web.pages import done
from portal.web.paging import PAGE_SIZE, Page, newest_first, page_of
from portal.web.period import days_argument
from portal.web.requests import db, id_argument, local_path

blueprint = Blueprint("calls", __name__)


def _to_call(model: type[calls.Subject], query: Select[calls.Subject]) -> Page[calls.Subject]:
    before = id_argument("before")
    return page_of(calls.to_call(db(), model, query, PAGE_SIZE + 1, before), before)


@blueprint.get("/calls")
@allow(MEMBERS)
def uncollected() -> ResponseReturnValue:
    filter_by_shop()
    days = days_argument("after", calls.USUAL_DAYS)
    page = _to_call(Order, calls.uncollected_orders(organization_id(), days))
    return render_template("calls/uncollected.html", page=page, days=days)


@blueprint.get("/calls/messages")
@allow(MEMBERS)
def undelivered() -> ResponseReturnValue:
    filter_by_shop()
    page = _to_call(Send, calls.undelivered_messages(organization_id()))
    return render_template("calls/undelivered.html", page=page)


@blueprint.get("/calls/ready")
@allow(MEMBERS)
def ready() -> ResponseReturnValue:
    filter_by_shop()
    return render_template("calls/ready.html", page=newest_first(calls.ready_orders(organization_id()), Order))


@blueprint.post("/calls/orders/<id:order_id>")
@allow(STAFF)
def called_about_order(order_id: int) -> ResponseReturnValue:
    return _called(get_owned(db(), Order, organization_id(), order_id))


@blueprint.post("/calls/messages/<id:send_id>")
@allow(STAFF)
def called_about_message(send_id: int) -> ResponseReturnValue:
    return _called(get_owned(db(), Send, organization_id(), send_id))


def _called(subject: Order | Send) -> ResponseReturnValue:
    mark_called(db(), actor(), subject)
    message = _("%(name)s is off the list.", name=subject.contact.name if subject.contact else "—")
    return done(message, local_path(request.form.get("next")) or url_for(".uncollected"))
