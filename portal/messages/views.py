from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.models import Organization
from portal.accounts.rules import ADMINISTRATORS, MEMBERS
from portal.automations import ai
from portal.automations.queries import automations_of
from portal.conditions.rules import in_words
from portal.connections.queries import sends_are_paused
from portal.core import clock
from portal.core.database import get_owned
from portal.core.i18n import _, lazy, ngettext
from portal.journeys.ai_text import awaits_the_model
from portal.journeys.forecast import Forecast, forecast_of, time_shown
from portal.journeys.services import manual
from portal.messages import failures, queries
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.shops.queries import senders_for
from portal.shops.views.filter import filter_by_shop
from portal.web.fields import flashing_refusals
from portal.web.pages import confirmation_page, confirmed, done
from portal.web.paging import by_time
from portal.web.period import stated_period
from portal.web.requests import choice_argument, db, id_argument, text_argument
from portal.web.templating import moment
from portal.web.versions import require_version, version_of
from portal.whatsapp_inbound.taps import choices_on

blueprint = Blueprint("messages", __name__, url_prefix="/messages")
blueprint.add_app_template_global(time_shown)
blueprint.add_app_template_global(in_words, "conditions_in_words")
FAILURE_PERIODS = {1: lazy("Last 24 hours"), 30: lazy("Last 30 days")}
USUAL_FAILURE_DAYS = 7


@blueprint.app_template_global()
def forecast(send: Send) -> Forecast | None:
    """When a scheduled send will go. None for any other."""
    if send.state is not SendState.SCHEDULED:
        return None
    if "sends_are_paused" not in g:
        g.sends_are_paused = sends_are_paused(db(), organization_id())
    return forecast_of(send, clock.now(), is_paused=g.sends_are_paused)


@blueprint.get("")
@allow(MEMBERS)
def sends() -> ResponseReturnValue:
    return _list(choice_argument("state", SendState), choices=SendState)


@blueprint.get("/scheduled")
@allow(MEMBERS)
def coming() -> ResponseReturnValue:
    return _list(SendState.SCHEDULED)


def _list(state: SendState | None, choices: Iterable[SendState] = ()) -> ResponseReturnValue:
    filter_by_shop()
    period = stated_period()
    query = queries.sends(
        organization_id(),
        state=state,
        automation_id=id_argument("automation"),
        period=period,
    )
    if state is None and period is None:  # Or next year's birthdays would bury what happened today.
        query = query.where(Send.happened_at <= clock.now())
    return render_template(
        "messages/sends.html",
        page=by_time(query, Send, Send.happened_at, looks_ahead=state is SendState.SCHEDULED),
        states=choices,
        automations={
            automation.id: automation.name
            for automation in automations_of(db(), organization_id(), with_campaigns=True)
        },
        sandboxes=[sender for sender in senders_for(db(), actor()) if sender.is_sandbox],
    )


def _failed_since() -> datetime:
    days = id_argument("days")
    return clock.now() - timedelta(days=days if days in FAILURE_PERIODS and days else USUAL_FAILURE_DAYS)


@blueprint.get("/failed")
@allow(MEMBERS)
def failed() -> ResponseReturnValue:
    filter_by_shop()
    since, cause = _failed_since(), text_argument("cause")
    listed = queries.sends(organization_id()).where(failures.failed_since(since))
    return render_template(
        "messages/failed.html",
        causes=failures.by_cause(db(), organization_id(), since, clock.now()),
        page=by_time(listed.where(failures.has_cause(cause)) if cause else listed, Send, Send.happened_at),
        periods=FAILURE_PERIODS,
        days=id_argument("days"),
        cause=cause,
    )


@blueprint.route("/failed/resend", methods=["GET", "POST"])
@allow(ADMINISTRATORS, in_own_shops=True)
def resend_failed() -> ResponseReturnValue:
    shop = filter_by_shop(remembered=False)
    since, back = _failed_since(), url_for(".failed", days=id_argument("days"))
    causes = failures.by_cause(db(), organization_id(), since, clock.now())
    found = next((each for each in causes if each.cause == text_argument("cause") and each.resendable), None)
    if found is None:
        flash(_("No message that failed for this cause is left to send again."), "warning")
        return redirect(back)
    if confirmed(state := str(found.resendable)):
        manual.resend_failed(db(), actor(), found.cause, since, shop)
        return done(_("Messages queued again: %(count)d.", count=found.resendable), back)
    return confirmation_page(
        ngettext("Send %(num)d message again?", "Send %(num)d messages again?", found.resendable),
        _("Why they failed: %(why)s Mend that first, or they will fail again.", why=found.sentence),
        _(
            "The oldest failure is of %(when)s. They go now, however late, to each contact's current phone.",
            when=moment(found.first_at),
        ),
        _(
            "Each is checked first: a revocation or a cancelled order stops it, "
            "and sending hours and the daily limit apply."
        ),
        action=_("Send again"),
        back=back,
        state=state,
    )


def _send(send_id: int) -> Send:
    return get_owned(db(), Send, organization_id(), send_id)


@blueprint.get("/<id:send_id>")
@allow(MEMBERS)
def send(send_id: int) -> ResponseReturnValue:
    send = _send(send_id)
    wording = manual.message_today(db(), send)
    may = {"settle": send.is_open_question, "resend": manual.may_resend(send)}
    awaits_ai = awaits_the_model(send, send.sender)
    return render_template(
        "messages/send.html",
        send=send,
        wording=wording,
        awaits_ai=awaits_ai,
        may=may,
        unusable=ai.SENTENCES,
        choices=choices_on(db(), send),
    )


@blueprint.route("/<id:send_id>/cancel", methods=["GET", "POST"])
@allow(ADMINISTRATORS, in_own_shops=True)
def cancel(send_id: int) -> ResponseReturnValue:
    send, its_page = _send(send_id), url_for(".send", send_id=send_id)
    if not confirmed():
        return confirmation_page(
            _("Cancel the message to %(name)s?", name=send.contact.name if send.contact else send.phone),
            _("It will never go. The other messages of the journey are not affected."),
            action=_("Cancel the message"),
            back=its_page,
        )
    with flashing_refusals():
        manual.cancel(db(), actor(), send)
    return redirect(its_page)


@blueprint.post("/<id:send_id>/settle")
@allow(ADMINISTRATORS, in_own_shops=True)
def settle(send_id: int) -> ResponseReturnValue:
    send = _send(send_id)
    if request.form.get("went") not in ("yes", "no"):
        abort(400)
    with flashing_refusals():
        manual.settle(db(), actor(), send, went=request.form["went"] == "yes")
    return redirect(url_for(".send", send_id=send_id))


@blueprint.route("/<id:send_id>/resend", methods=["GET", "POST"])
@allow(ADMINISTRATORS, in_own_shops=True)
def resend(send_id: int) -> ResponseReturnValue:
    send = _send(send_id)
    manual.require_own_shop(actor(), send)

    def version() -> str:
        return version_of(manual.wording_if_resent(db(), send))

    if not confirmed():
        return confirmation_page(
            _("Send this message again?"),
            *_consequences_of_resending(send),
            action=_("Send again"),
            back=url_for(".send", send_id=send_id),
            version=version(),
        )
    require_version(version)
    with flashing_refusals():
        send_id = manual.resend(db(), actor(), send).id
    return redirect(url_for(".send", send_id=send_id))


def _consequences_of_resending(send: Send) -> Iterator[str]:
    if send.state is SendState.UNKNOWN:
        yield _("The first one may have arrived. If it did, the customer will get it twice.")
    if wording := manual.wording_if_resent(db(), send):
        text, awaits_ai = wording
        if awaits_ai:
            yield _("It goes to the contact's current phone. The AI writes it anew; failing that, it reads:")
        else:
            yield _("It goes to the contact's current phone, and reads:")
        yield f"“{text}”"
    now = clock.now()
    if send.run and (opening := send.run.hours.next_opening(now)) > now:
        yield _("It waits for the automation's sending hours, which next open on %(when)s.", when=moment(opening))
    if cap := db().get_one(Organization, organization_id()).daily_message_cap:
        yield _(
            "It takes the first one's place in the daily limit of %(cap)d. If other messages have "
            "filled that, it waits for the next day.",
            cap=cap,
        )
