"""The buttons above a thread."""

from flask import Blueprint, redirect, request, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import STAFF
from portal.conversations import assignment
from portal.conversations.views.desk import poll_answer, posted_seen
from portal.core.database import get_owned
from portal.core.i18n import _
from portal.web.fields import flashing_refusals
from portal.web.pages import done
from portal.web.requests import db, id_argument, local_path
from portal.whatsapp_inbound import read_marks
from portal.whatsapp_inbound.models import Thread

blueprint = Blueprint("threads", __name__, url_prefix="/conversations/<id:thread_id>")


def _thread(thread_id: int) -> Thread:
    return get_owned(db(), Thread, organization_id(), thread_id)


def _its_page(thread_id: int) -> str:
    return local_path(request.form.get("next")) or url_for("conversations.show", thread_id=thread_id)


@blueprint.post("/assignee")
@allow(STAFF)
def assign(thread_id: int) -> ResponseReturnValue:
    thread = _thread(thread_id)
    with flashing_refusals():
        assignment.assign(db(), actor(), thread, id_argument("assignee"), id_argument("shown_assignee"))
    return redirect(_its_page(thread_id))


@blueprint.post("/close")
@allow(STAFF)
def close(thread_id: int) -> ResponseReturnValue:
    thread = _thread(thread_id)
    with flashing_refusals():
        assignment.close(db(), actor(), thread, posted_seen(thread).reply_id)
        return done(
            _("Conversation closed."), local_path(request.form.get("list_page")) or url_for("conversations.index")
        )
    return redirect(_its_page(thread_id))


@blueprint.post("/read")
@allow(STAFF)
def read(thread_id: int) -> ResponseReturnValue:
    """The page's script posts this while the thread is in sight. Without a script, answering or closing does it."""
    thread = _thread(thread_id)
    read_marks.note_read(db(), thread, posted_seen(thread).reply_id)
    return poll_answer()
