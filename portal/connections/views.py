from collections.abc import Iterator
from dataclasses import dataclass

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.models import Organization
from portal.accounts.rules import ADMINISTRATORS
from portal.automations.queries import automations_of
from portal.connections import service
from portal.connections.forms import ConnectionForm, ResumeForm
from portal.connections.models import Connection
from portal.connections.queries import connection_of
from portal.connections.rules import ConnectionDraft, EventType, is_loopback
from portal.core import clock, crypto
from portal.core.i18n import _, ngettext
from portal.rb_events import checklist, control, status
from portal.rb_events.queries import recent_refusals
from portal.reasons import Reason
from portal.web import stamps
from portal.web.fields import flashing_refusals
from portal.web.pages import confirmation_page, confirmed, done
from portal.web.requests import db
from portal.web.templating import moment
from portal.web.versions import editing, require_version, version_of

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
    form = editing(lambda **options: ConnectionForm.editing(connection_of(db(), organization_id()), **options))
    connection, question = connection_of(db(), organization_id()), None
    if form.validate_on_submit():
        question = _question(connection, form.draft()) if connection else None
        if question is None or _is_answered(question):
            question = None
            with form.showing_refusals():
                control.save_connection(db(), actor(), form.draft(same_rb="same_rb" in request.form))
                return done(_("Connection saved."), url_for(".edit" if connection else ".journeys"))
    return render_template("connections/edit.html", connection=connection, form=form, question=question)


@dataclass(frozen=True)
class Question:
    """What a save would stop, for the administrator to confirm."""

    state: str
    may_be_same_rb: bool
    shops: list[str]
    access_consequences: list[str]
    shop_consequences: list[str]


def _question(connection: Connection, draft: ConnectionDraft) -> Question | None:
    removed, changes_access = connection.shops_removed_by(draft), connection.changes_access(draft)
    if not (removed or changes_access):
        return None
    return Question(
        state=version_of(draft.rb_aces_id, draft.base_url, removed),
        may_be_same_rb=changes_access and connection.rb_aces_id == draft.rb_aces_id,
        shops=[connection.companies[company_id] for company_id in removed],
        access_consequences=_consequences_of_new_access(connection) if changes_access else [],
        shop_consequences=_consequences_of_removing(removed) if removed else [],
    )


def _is_answered(question: Question) -> bool:
    """Whether the confirmation was for this very change. A script is asked only about the access."""
    if stamps.posted():
        return confirmed() and request.form.get("question", question.state) == question.state
    return confirmed() or not question.access_consequences


def _cancelled(sends: int) -> str:
    return ngettext("%(num)d pending message will be cancelled.", "%(num)d pending messages will be cancelled.", sends)


def _consequences_of_new_access(connection: Connection) -> list[str]:
    events, sends = control.count_stopped_by_new_access(db(), organization_id())
    return [
        ngettext("%(num)d unprocessed event will be closed.", "%(num)d unprocessed events will be closed.", events),
        _cancelled(sends),
        ngettext(
            "%(num)d contact will lose its code in RB.",
            "%(num)d contacts will lose their code in RB.",
            control.count_linked_customers(db(), connection),
        ),
    ]


def _consequences_of_removing(company_ids: list[str]) -> list[str]:
    events, sends = control.count_stopped_by_removing(db(), organization_id(), company_ids)
    limited = (each for each in automations_of(db(), organization_id()) if set(each.company_ids) & set(company_ids))
    unstarted = ngettext(
        "%(num)d unprocessed event will start no journey.", "%(num)d unprocessed events will start no journey.", events
    )
    return [
        _cancelled(sends),
        *([unstarted] if events else []),
        *(_("“%(name)s” will serve only the shops that it has left, if any.", name=each.name) for each in limited),
    ]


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

    def state() -> str:
        """Names the secret that is to be replaced, so that two tabs cannot each replace it."""
        return crypto.digest(connection.sealed_secret).hex() if connection.sealed_secret else "first"

    if request.form.get("confirmed"):
        require_version(state, field="confirmed")
        with flashing_refusals():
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
        state=state(),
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
    if control.count_overdue_sends(db(), organization_id()) and not confirmed():
        return confirmation_page(
            _("Resume the journeys?"),
            *_consequences_of_resuming(connection),
            action=_("Resume"),
            back=url_for(".journeys"),
            form=form,
            tone="primary",
        )
    control.set_enabled(db(), actor(), connection, True, drop_overdue=form.drop_overdue.data)
    if connection.holds_sends:
        flash(_("The journeys are no longer paused, but nothing moves while the connection is inactive."), "warning")
        return redirect(url_for(".journeys"))
    return done(_("Journeys are active."), url_for(".journeys"))


def _consequences_of_resuming(connection: Connection) -> Iterator[str]:
    now = clock.now()
    for found, count in control.forecast_overdue_sends(db(), connection, now).most_common():
        overdue = ngettext("%(num)d message is overdue", "%(num)d messages are overdue", count)
        if found.at == now:
            yield _("%(overdue)s, and will go as soon as you resume.", overdue=overdue)
        elif found.at:
            yield _("%(overdue)s, with the next sending hours on %(when)s.", overdue=overdue, when=moment(found.at))
        elif found.reason is Reason.SUPERSEDED:
            yield _("%(overdue)s, and will give way to a later message of the same journey.", overdue=overdue)
        elif found.will_lapse:
            yield _("%(overdue)s, with no sending hours left within the time limit.", overdue=overdue)
        elif found.reason is Reason.PAUSED:
            yield _("%(overdue)s, and nothing goes while the connection is inactive.", overdue=overdue)
        else:
            yield f"{overdue}. {found.reason.sentence}"
    if status.report(db(), connection).pending_count:
        yield _("Events from RB are still to be processed, and may stop some of these.")
    if cap := db().get_one(Organization, organization_id()).daily_message_cap:
        yield _("Past a contact's daily limit of %(cap)d, messages wait for the next day.", cap=cap)


@blueprint.post("/rb/journeys/retry")
@allow(ADMINISTRATORS)
def retry() -> ResponseReturnValue:
    count = control.retry_blocked(db(), actor(), _connection())
    message = ngettext("%(num)d event is back in the queue.", "%(num)d events are back in the queue.", count)
    return done(message, url_for(".journeys"))
