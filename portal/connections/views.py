from flask import Blueprint, abort, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import ADMINISTRATORS
from portal.connections import service
from portal.connections.forms import ConnectionForm, ResumeForm
from portal.connections.models import Connection
from portal.connections.queries import connection_of
from portal.connections.rules import is_loopback
from portal.core import crypto
from portal.core.i18n import _, ngettext
from portal.inbox import checklist, control, status
from portal.inbox.queries import recent_refusals
from portal.inbox.rules import EventType
from portal.web.pages import confirmation_page, confirmed, done
from portal.web.requests import db

blueprint = Blueprint("connections", __name__, url_prefix="/connections")


def _connection() -> Connection:
    return connection_of(db(), organization_id()) or abort(redirect(url_for(".edit")))


@blueprint.get("")
@allow(ADMINISTRATORS)
def index() -> ResponseReturnValue:
    connection = connection_of(db(), organization_id())
    report = status.report(db(), connection) if connection else None
    return render_template("connections/index.html", connection=connection, report=report)


@blueprint.route("/rb", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def edit() -> ResponseReturnValue:
    connection = connection_of(db(), organization_id())
    form, stopped = ConnectionForm.editing(connection), None
    if form.validate_on_submit():
        if connection and connection.changes_access(form.draft()) and not confirmed():
            stopped = control.count_stopped_by_new_access(db(), organization_id())
        else:
            control.save_connection(db(), actor(), form.draft())
            return done(_("Connection saved."), url_for(".edit" if connection else ".journeys"))
    return render_template("connections/edit.html", connection=connection, form=form, stopped=stopped)


@blueprint.get("/rb/journeys")
@allow(ADMINISTRATORS)
def journeys() -> ResponseReturnValue:
    connection = _connection()
    return render_template(
        "connections/journeys.html",
        connection=connection,
        report=status.report(db(), connection),
        checklist=checklist.items_of(db(), connection),
        refusals=recent_refusals(db(), organization_id()),
        last_event_type=connection.last_event_type and EventType(connection.last_event_type),
        is_loopback=is_loopback(connection.webhook_url),
    )


@blueprint.route("/rb/journeys/secret", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def rotate_secret() -> ResponseReturnValue:
    connection = _connection()
    # Tied to the secret that it replaces, so that reloading the page with the new one cannot rotate again.
    state = crypto.digest(connection.sealed_secret).hex() if connection.sealed_secret else "first"
    if confirmed(state):
        secret = service.rotate_secret(db(), actor(), connection)
        return render_template("connections/secret.html", connection=connection, secret=secret)
    if not connection.configured:
        return redirect(url_for(".journeys"))
    return confirmation_page(
        _("Replace the secret?"),
        _(
            "The current secret keeps working for 24 hours. Give the new one to RB before then, or its "
            "events will be refused."
        ),
        _("Any older secret stops working now."),
        action=_("Replace the secret"),
        back=url_for(".journeys"),
        state=state,
    )


@blueprint.route("/rb/journeys/pause", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def pause() -> ResponseReturnValue:
    connection = _connection()
    if confirmed():
        control.set_enabled(db(), actor(), connection, False)
        return done(_("Journeys are paused."), url_for(".journeys"))
    return confirmation_page(
        _("Pause the journeys?"),
        _(
            "RB will be told to repeat new events later, and no message goes until you resume. Nothing "
            "is lost, and revocations and cancellations still take effect."
        ),
        action=_("Pause"),
        back=url_for(".journeys"),
    )


@blueprint.post("/rb/journeys/resume")
@allow(ADMINISTRATORS)
def resume() -> ResponseReturnValue:
    connection, form = _connection(), ResumeForm()
    overdue = control.count_overdue_sends(db(), organization_id())
    if overdue and not confirmed():
        return confirmation_page(
            _("Resume the journeys?"),
            ngettext(
                "%(num)d message is overdue, and will go as soon as you resume.",
                "%(num)d messages are overdue, and will go as soon as you resume.",
                overdue,
            ),
            action=_("Resume"),
            back=url_for(".journeys"),
            form=form,
            tone="primary",
        )
    control.set_enabled(db(), actor(), connection, True, drop_overdue=form.drop_overdue.data)
    return done(_("Journeys are active."), url_for(".journeys"))


@blueprint.post("/rb/journeys/retry")
@allow(ADMINISTRATORS)
def retry() -> ResponseReturnValue:
    count = control.retry_blocked(db(), actor(), _connection())
    message = ngettext("%(num)d event is back in the queue.", "%(num)d events are back in the queue.", count)
    return done(message, url_for(".journeys"))
