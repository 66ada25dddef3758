from collections.abc import Iterable
from datetime import timedelta

from flask import Blueprint, abort, flash, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Select

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import MEMBERS, STAFF
from portal.calls import queries as calls
from portal.calls import service
from portal.calls.forms import CallForm
from portal.calls.models import Call
from portal.calls.rules import Outcome
from portal.core import clock, phones
from portal.core.database import get_owned, owned
from portal.core.i18n import _
from portal.messages.models import Send
from portal.orders.models import Order
from portal.scores.models import Score
from portal.shops.views.filter import filter_by_shop
from portal.web.fields import flashing_refusals
from portal.web.pages import done, form_page
from portal.web.paging import PAGE_SIZE, Page, newest_first, page_of
from portal.web.period import days_argument
from portal.web.requests import db, id_argument, local_path

blueprint = Blueprint("calls", __name__)
JUST_RECORDED = "call"
"""The session's key."""
JUST_NOW = timedelta(minutes=10)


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


@blueprint.get("/calls/scores")
@allow(MEMBERS)
def low_scores() -> ResponseReturnValue:
    filter_by_shop()
    return render_template("calls/low_scores.html", page=_to_call(Score, calls.low_scores(db(), organization_id())))


@blueprint.get("/calls/recorded")
@allow(MEMBERS)
def recorded() -> ResponseReturnValue:
    filter_by_shop()
    return render_template("calls/recorded.html", page=newest_first(calls.calls(organization_id()), Call))


@blueprint.app_template_global()
def latest_calls(subjects: Iterable[Order | Send | Score]) -> dict[Order | Send | Score, Call]:
    return calls.latest_calls(db(), list(subjects))


@blueprint.app_template_global()
def call_just_recorded() -> Call | None:
    """The last one recorded in this browser, for as long as a mistaken click is likely to be noticed."""
    if JUST_RECORDED not in session:
        return None
    its_own = calls.calls(organization_id()).where(Call.id == session[JUST_RECORDED])
    return db().scalar(its_own.where(Call.created_at > clock.now() - JUST_NOW))


@blueprint.route("/calls/orders/<id:order_id>", methods=["GET", "POST"])
@allow(STAFF)
def called_about_order(order_id: int) -> ResponseReturnValue:
    return _record(get_owned(db(), Order, organization_id(), order_id), ".uncollected")


@blueprint.route("/calls/messages/<id:send_id>", methods=["GET", "POST"])
@allow(STAFF)
def called_about_message(send_id: int) -> ResponseReturnValue:
    return _record(get_owned(db(), Send, organization_id(), send_id), ".undelivered")


@blueprint.route("/calls/scores/<id:score_id>", methods=["GET", "POST"])
@allow(STAFF)
def called_about_score(score_id: int) -> ResponseReturnValue:
    return _record(get_owned(db(), Score, organization_id(), score_id), ".low_scores")


def _record(subject: calls.Subject, its_list: str) -> ResponseReturnValue:
    form, back = CallForm(), local_path(request.values.get("next")) or url_for(its_list)
    name = subject.contact.name if subject.contact else "—"
    if form.is_submitted() and not isinstance(subject, Score) and request.form.keys().isdisjoint(form.data):
        service.mark_called(db(), actor(), subject)  # As a script written for the first release posts it.
        return done(_("%(name)s is off the list.", name=name), back)
    if subject.contact is None:
        abort(404)
    if form.validate_on_submit():
        with form.showing_refusals():
            outcome = Outcome(form.outcome.data)
            session[JUST_RECORDED] = service.record(
                db(), actor(), subject, outcome, form.note.text, form.again_on.data
            ).id
            return redirect(back)  # The list says what was recorded, beside the button that undoes it.
    lead = phones.display(subject.contact.phone)
    return form_page(form, _("Call to %(name)s", name=name), lead=lead, submit=_("Record"), back=back)


@blueprint.post("/calls/<id:call_id>/undo")
@allow(STAFF)
def undo(call_id: int) -> ResponseReturnValue:
    if (call := db().scalar(owned(Call, organization_id()).where(Call.id == call_id))) is None:
        title, advice = _("There is no such record"), _("It may have been undone already, as in another tab.")
        return render_template("error.html", status=404, title=title, advice=advice), 404
    has_revoked = call.revocation_id is not None
    with flashing_refusals():
        if not service.undo(db(), actor(), call):
            flash(
                _("The record was undone, but its revocation stands until a consent is recorded on the contact."),
                "warning",
            )
        elif has_revoked:
            flash(
                _("The record was undone, and consent stands again. Cancelled messages about orders do not return."),
                "success",
            )
        else:
            flash(_("The record was undone."), "success")
    return redirect(local_path(request.form.get("next")) or url_for(".recorded"))
