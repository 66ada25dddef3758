"""What the chain sets up for its conversations: saved replies, the out-of-hours answer and the reopening template."""

from functools import partial
from typing import Any

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.models import Organization
from portal.accounts.rules import ADMINISTRATORS
from portal.automations.reviews import reviewers
from portal.conversations import reopening, saved_replies
from portal.conversations.models import SavedReply
from portal.conversations.views.forms import OutOfHoursForm, SavedReplyForm
from portal.core.database import get_owned
from portal.core.i18n import _
from portal.journeys.services import approvals
from portal.senders.models import Sender
from portal.senders.queries import senders_of
from portal.shops.queries import open_shops
from portal.web.fields import flashing_refusals
from portal.web.pages import confirmation_page, confirmed, done, form_page
from portal.web.requests import db, local_path
from portal.web.versions import editing
from portal.whatsapp_inbound import out_of_hours

blueprint = Blueprint("conversation_settings", __name__, url_prefix="/conversations/settings")


def _out_of_hours_form(**options: Any) -> OutOfHoursForm:
    text = db().get_one(Organization, organization_id()).out_of_hours_answer
    return OutOfHoursForm(data={"is_on": bool(text), "text": text or out_of_hours.PROPOSED}, **options)


@blueprint.route("", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def index() -> ResponseReturnValue:
    form = editing(_out_of_hours_form)
    if form.validate_on_submit():
        with form.showing_refusals():
            out_of_hours.save(db(), actor(), form.text.text if form.is_on.data else "")
            return done(_("Saved."), url_for(".index"))
    accounts = reviewers(each for each in senders_of(db(), organization_id()) if each.uses_templates)
    return render_template(
        "conversations/settings.html",
        form=form,
        saved=saved_replies.saved_replies_of(db(), organization_id()),
        without_hours=[each.name for each in open_shops(db(), actor()) if not each.hours],
        templates={each: reopening.ready_made(each) for each in accounts},
        template_text=reopening.TEXT,
    )


@blueprint.route("/replies/new", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def new_reply() -> ResponseReturnValue:
    return _save(SavedReplyForm(), None, _("New saved reply"))


@blueprint.route("/replies/<id:saved_reply_id>", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def edit_reply(saved_reply_id: int) -> ResponseReturnValue:
    saved = get_owned(db(), SavedReply, organization_id(), saved_reply_id)
    return _save(editing(partial(SavedReplyForm, obj=saved)), saved, saved.name)


def _save(form: SavedReplyForm, saved: SavedReply | None, title: str) -> ResponseReturnValue:
    if form.validate_on_submit():
        with form.showing_refusals():
            saved_replies.save(db(), actor(), saved, form.name.text, form.text.text)
            return done(_("Saved."), url_for(".index"))
    return form_page(form, title, back=url_for(".index"))


@blueprint.route("/replies/<id:saved_reply_id>/delete", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def delete_reply(saved_reply_id: int) -> ResponseReturnValue:
    saved = get_owned(db(), SavedReply, organization_id(), saved_reply_id)
    if confirmed():
        saved_replies.delete(db(), actor(), saved_reply_id)
        return done(_("The saved reply was deleted."), url_for(".index"))
    question = _("Delete the saved reply “%(name)s”?", name=saved.name)
    return confirmation_page(question, f"“{saved.text}”", action=_("Delete"), back=url_for(".index"))


@blueprint.post("/template/<id:sender_id>")
@allow(ADMINISTRATORS)
def submit_template(sender_id: int) -> ResponseReturnValue:
    sender, back = get_owned(db(), Sender, organization_id(), sender_id), local_path(request.form.get("next"))
    if not sender.uses_templates:
        abort(404)
    with flashing_refusals():
        approvals.submit_alone(db(), actor(), sender, reopening.DEFINITION)
    return redirect(back or url_for(".index"))
