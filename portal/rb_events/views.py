from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, affiliation, allow, organization_id
from portal.accounts.rules import ADMINISTRATORS, MEMBERS
from portal.connections.queries import connection_of
from portal.connections.rules import EventType
from portal.contacts.models import Contact
from portal.core import clock
from portal.core.database import get_owned
from portal.core.i18n import _
from portal.core.settings import settings
from portal.journeys.models import Diagnostic
from portal.journeys.queries import decisions_on_event, open_diagnostics
from portal.journeys.rules import EXPIRY_MISSING_CODE
from portal.messages.models import Send
from portal.messages.queries import sends
from portal.rb_events import control, escalation, queries, samples
from portal.rb_events.forms import NotifyForm
from portal.rb_events.models import Event
from portal.rb_events.rules import EventState, Problem, RequestRefusedError
from portal.senders.queries import senders_of
from portal.shops.queries import shops_by_id
from portal.shops.views.filter import filter_by_shop
from portal.web.fields import choices, flashing_refusals
from portal.web.pages import done, form_page
from portal.web.paging import by_time, newest_first
from portal.web.period import stated_period
from portal.web.requests import choice_argument, db, id_argument, text_argument

blueprint = Blueprint("rb_events", __name__, url_prefix="/events")


@blueprint.get("")
@allow(MEMBERS)
def events() -> ResponseReturnValue:
    kind, state = choice_argument("type", EventType), choice_argument("state", EventState)
    filter_by_shop()
    period = stated_period()
    query = queries.events(organization_id(), kind=kind, state=state, period=period)
    if text := text_argument("q"):
        query = queries.search(db(), organization_id(), query, text)
    # By id, a past period would be found only by reading all that came after it.
    page = by_time(query, Event, Event.received_at) if period else newest_first(query, Event)
    return render_template("rb_events/events.html", page=page, types=EventType, states=EventState)


@blueprint.get("/<id:event_id>")
@allow(MEMBERS)
def event(event_id: int) -> ResponseReturnValue:
    event = get_owned(db(), Event, organization_id(), event_id)
    candidates = control.candidates_for(db(), event) if event.problem is Problem.AMBIGUOUS_CONTACT else None
    may_pick = control.may_pick(actor(), candidates or ())
    return render_template(
        "rb_events/event.html",
        event=event,
        has_problem=escalation.open_problem(db(), event) is not None,
        payload=event.body.decode() if affiliation().role in ADMINISTRATORS else None,  # It may hold a prescription.
        decisions=decisions_on_event(db(), organization_id(), event.id),
        sends=db().scalars(sends(organization_id(), event_id=event.id).order_by(Send.due_at, Send.id)).all(),
        candidates=candidates if may_pick else None,
        may_pick=may_pick,
    )


@blueprint.post("/<id:event_id>/retry")
@allow(ADMINISTRATORS, in_own_shops=True)
def retry(event_id: int) -> ResponseReturnValue:
    with flashing_refusals():
        control.retry_event(db(), actor(), get_owned(db(), Event, organization_id(), event_id))
        flash(_("The event is back in the queue."), "success")
    return redirect(url_for(".event", event_id=event_id))


@blueprint.post("/<id:event_id>/contact")
@allow(ADMINISTRATORS, in_own_shops=True)
def pick_contact(event_id: int) -> ResponseReturnValue:
    event = get_owned(db(), Event, organization_id(), event_id)
    is_new = request.form.get("contact") == "new"
    contact = None if is_new else get_owned(db(), Contact, organization_id(), id_argument("contact") or 0)
    with flashing_refusals():
        control.pick_contact(db(), actor(), event, contact)
        flash(_("The event is back in the queue."), "success")
    return redirect(url_for(".event", event_id=event_id))


@blueprint.get("/diagnostics")
@allow(MEMBERS)
def diagnostics() -> ResponseReturnValue:
    filter_by_shop()
    page = newest_first(open_diagnostics(organization_id()), Diagnostic)
    return render_template("rb_events/diagnostics.html", page=page, code=EXPIRY_MISSING_CODE)


@blueprint.post("/sample")
@allow(ADMINISTRATORS)
def play_rb() -> ResponseReturnValue:
    """The demo's button. Invented sales have no place in a real shop's history."""
    connection = connection_of(db(), organization_id())
    if not settings().demo or connection is None:
        abort(404)
    sale = samples.sample_event(connection, EventType.SALE, clock.now())
    try:
        samples.play(db(), connection, sale)
    except RequestRefusedError as error:
        flash(str(error.refusal.sentence), "danger")
        return redirect(url_for("connections.journeys"))
    shop = shops_by_id(db(), organization_id())[str(sale["EMP_ID"])]
    chat = url_for("senders.chat", sender_id=shop.sender_id or senders_of(db(), organization_id())[0].id, shop="")
    return done(_("RB sent a sale. Its message appears below in a moment."), chat)


@blueprint.route("/<id:event_id>/notify", methods=["GET", "POST"])
@allow(ADMINISTRATORS, in_own_shops=True)
def notify(event_id: int) -> ResponseReturnValue:
    event, form = get_owned(db(), Event, organization_id(), event_id), NotifyForm()
    form.people.choices = choices(escalation.eligible(db(), organization_id(), event.company_id))
    its_page = url_for(".event", event_id=event_id)
    if form.validate_on_submit():
        with form.showing_refusals():
            told = escalation.notify(db(), actor(), event, form.people.data or [])
            return done(
                _("People notified: %(count)d. Nobody is told twice of the same problem.", count=told), its_page
            )
    lead = _("They get the problem's code and the event's id, and nothing about the customer.")
    return form_page(form, _("Notify people"), lead=lead, submit=_("Notify"), back=its_page)
