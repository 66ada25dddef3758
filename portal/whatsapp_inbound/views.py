"""A reply's own addresses, which lead to its conversation, and the replies typed in a sandbox."""

from flask import Blueprint, abort, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import MEMBERS, STAFF
from portal.contacts.models import Contact
from portal.conversations import customers
from portal.conversations.listing import List
from portal.conversations.views import desk
from portal.conversations.views.forms import MessageForm
from portal.conversations.writing import Addressee
from portal.core.database import get_owned
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.messages.models import Send
from portal.senders.models import Sender
from portal.shops.queries import senders_for
from portal.web.fields import flashing_refusals
from portal.web.pages import done
from portal.web.requests import db, local_path, text_argument
from portal.whatsapp_inbound import answers, replies, wishes
from portal.whatsapp_inbound.forms import AnswerForm
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.rules import WISHES
from portal.whatsapp_inbound.stop_requests import Reading
from portal.whatsapp_inbound.threads import threads_of

blueprint = Blueprint("replies", __name__, url_prefix="/replies")


def _reply(reply_id: int) -> Reply:
    return get_owned(db(), Reply, organization_id(), reply_id)


def _addressee(reply: Reply) -> Addressee:
    return customers.addressee_in(db(), next(iter(threads_of(db(), reply)), None) or abort(404))


@blueprint.get("")
@allow(MEMBERS)
def index() -> ResponseReturnValue:
    return desk.page()


@blueprint.get("/all")
@allow(MEMBERS)
def everything() -> ResponseReturnValue:
    return desk.page(usual=List.ALL)


@blueprint.get("/<id:reply_id>")
@allow(MEMBERS)
def show(reply_id: int) -> ResponseReturnValue:
    return desk.page(_addressee(_reply(reply_id)))


@blueprint.post("/<id:reply_id>")
@allow(STAFF)
def answer(reply_id: int) -> ResponseReturnValue:
    reply, form = _reply(reply_id), MessageForm()
    if form.validate():
        with form.showing_refusals():
            if not form.text.text:
                raise RefusedError(_("Write the message."), field="text")
            answers.answer(db(), actor(), reply, form.text.text)
            return done(_("The answer is on its way."), url_for(".show", reply_id=reply_id))
    return desk.page(_addressee(reply), form)


@blueprint.post("/<id:reply_id>/dismiss")
@allow(STAFF)
def dismiss(reply_id: int) -> ResponseReturnValue:
    answers.dismiss(db(), _reply(reply_id))
    return done(_("Marked as needing no answer."), url_for("conversations.index"))


@blueprint.post("/<id:reply_id>/reading")
@allow(STAFF)
def decide(reply_id: int) -> ResponseReturnValue:
    reply, reading = _reply(reply_id), request.form.get("reading", "")
    said: dict[str, str] = {
        Reading.EVERYTHING: _("Recorded as a request to get no more messages."),
        Reading.OFFERS: _("Recorded as a refusal of offers."),
        Reading.NOTHING: _("Recorded as no request to stop."),
    }
    if reading not in said:
        abort(400)
    with flashing_refusals():
        wishes.decide(db(), actor(), reply, WISHES.get(Reading(reading)))
        if reply.phone_key or reply.wish is None:
            return done(said[reading], local_path(request.form.get("next")) or url_for("conversations.index"))
    return redirect(url_for(".show", reply_id=reply_id))  # It shows the other decision, or that none is in force.


@blueprint.post("/simulate/<id:sender_id>/<id:contact_id>")
@allow(STAFF)
def simulate(sender_id: int, contact_id: int) -> ResponseReturnValue:
    sender = get_owned(db(), Sender, organization_id(), sender_id)
    if sender not in senders_for(db(), actor()):
        abort(404)
    contact, form = get_owned(db(), Contact, organization_id(), contact_id), AnswerForm(request.form)
    if form.validate():
        with flashing_refusals():
            replies.simulate(db(), actor(), sender, contact, form.text.text)
    else:
        flash(" ".join(form.text.errors), "danger")
    return redirect(url_for("senders.chat", sender_id=sender_id))


@blueprint.post("/tap/<id:send_id>")
@allow(STAFF)
def simulate_tap(send_id: int) -> ResponseReturnValue:
    send = get_owned(db(), Send, organization_id(), send_id)
    if not send.sender.is_sandbox or send.sender not in senders_for(db(), actor()):
        abort(404)
    with flashing_refusals():
        replies.simulate_tap(db(), actor(), send, text_argument("label"))
    return redirect(url_for("senders.chat", sender_id=send.sender_id))
