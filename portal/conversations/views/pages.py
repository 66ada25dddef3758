"""Reading conversations, and writing in one."""

from datetime import timedelta
from typing import Any

from flask import Blueprint, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import MEMBERS, STAFF
from portal.contacts.views.records import get_contact, page_of
from portal.conversations import customers, writing
from portal.conversations.views import desk
from portal.conversations.views.forms import MessageForm
from portal.conversations.writing import Addressee
from portal.core.database import get_owned
from portal.core.i18n import _, ngettext
from portal.providers.whatsapp import MAX_MEDIA_BYTES
from portal.reasons import FAULT_SENTENCES
from portal.shops.views.filter import remembered_shop
from portal.web.requests import accepts_up_to, db, id_argument
from portal.whatsapp_inbound.models import Thread

blueprint = Blueprint("conversations", __name__)
blueprint.add_app_template_global(desk.waiting_count, "waiting_conversations")
blueprint.add_app_template_global(FAULT_SENTENCES.get, "sentence_of_fault")
MAX_BODY_BYTES = 2 * MAX_MEDIA_BYTES
"""A file somewhat over the limit is refused by the form, which keeps the text."""


@blueprint.app_template_filter()
def span(length: timedelta, roughly: bool = False) -> str:
    hours, minutes = divmod(max(length // timedelta(minutes=1), 0), 60)
    if hours >= 48:
        return ngettext("%(num)d day", "%(num)d days", hours // 24)
    if hours and roughly:
        return f"{hours} h"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _addressee(thread_id: int) -> Addressee:
    thread = get_owned(db(), Thread, organization_id(), thread_id)
    return customers.addressee_in(db(), thread, id_argument("contact"), remembered_shop())


@blueprint.get("/conversations")
@allow(MEMBERS)
def index() -> ResponseReturnValue:
    return desk.page()


@blueprint.get("/conversations/count")
@allow(MEMBERS)
def count() -> ResponseReturnValue:
    """The poll of every other page."""
    return desk.poll_answer()


@blueprint.get("/conversations/<id:thread_id>")
@allow(MEMBERS)
def show(thread_id: int) -> ResponseReturnValue:
    return desk.page(_addressee(thread_id))


@blueprint.post("/conversations/<id:thread_id>")
@allow(STAFF)
@accepts_up_to(MAX_BODY_BYTES)
def write(thread_id: int) -> ResponseReturnValue:
    return _write(_addressee(thread_id))


@blueprint.route("/contacts/<id:contact_id>/conversation", methods=["GET", "POST"])
@allow(STAFF)
@accepts_up_to(MAX_BODY_BYTES)
def with_contact(contact_id: int) -> ResponseReturnValue:
    contact = get_contact(contact_id)
    if not (senders := customers.senders_to(db(), actor(), contact)):
        flash(_("There is no active number to write from."), "warning")
        return redirect(page_of(contact))
    sender = next((each for each in senders if each.id == id_argument("sender")), senders[0])
    to = customers.addressee_for(db(), actor(), contact, sender)
    return _write(to, senders=senders) if request.method == "POST" else desk.page(to, senders=senders)


def _write(to: Addressee, **more: Any) -> ResponseReturnValue:
    form, seen = MessageForm(), desk.posted_seen(to.thread)
    if form.validate():
        with form.showing_refusals():
            if form.template.text:
                thread = writing.send_template(db(), actor(), to, seen, form.template.text, form.blanks.data)
            else:
                thread = writing.write(db(), actor(), to, seen, form.text.text, form.file())
            kept: dict[str, Any] = {name: request.args.get(name) or None for name in ("list", "shop", "contact")}
            kept["contact"] = (request.view_args or {}).get("contact_id") or kept["contact"]
            return redirect(url_for(".show", thread_id=thread.id, **kept))
    if form.upload.posted and not form.upload.errors:  # A browser does not put a file back into a page.
        form.upload.errors = [_("Choose the file again.")]
    return desk.page(to, form, **more)
