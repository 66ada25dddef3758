"""The log. It only reads, and every read is audited."""

from flask import Blueprint, abort, render_template
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from portal.accounts.guards import actor, allow
from portal.accounts.models import Affiliation
from portal.accounts.queries import names_of
from portal.accounts.rules import ADMINISTRATORS, SYSTEM
from portal.audit.service import record_read
from portal.emails import queries
from portal.emails.models import EmailMessage
from portal.emails.rules import Purpose, Status
from portal.web.paging import newest_first
from portal.web.period import stated_period
from portal.web.requests import choice_argument, db, id_argument, text_argument
from portal.web.security import talisman

blueprint = Blueprint("emails", __name__, url_prefix="/emails")
READERS = ADMINISTRATORS | SYSTEM
ISOLATED = {"default-src": "'none'", "style-src": "'unsafe-inline'", "frame-ancestors": "'self'", "sandbox": ""}


def _read(message_id: int, action: str) -> EmailMessage:
    message = db().scalar(queries.readable_in(actor().scope).where(EmailMessage.id == message_id)) or abort(404)
    record_read(db(), actor(), action, message.id)
    return message


def _affiliations_in_scope() -> list[Affiliation]:
    scope = actor().scope
    in_scope = Affiliation.role.in_(READERS) if scope is None else Affiliation.organization_id == scope
    return sorted(db().scalars(select(Affiliation).where(in_scope)), key=lambda each: each.name.casefold())


@blueprint.get("")
@allow(READERS)
def index() -> ResponseReturnValue:
    filters = queries.Filters(
        choice_argument("purpose", Purpose),
        choice_argument("status", Status),
        stated_period(),
        text_argument("recipient"),
        id_argument("user"),
        id_argument("affiliation"),
    )
    record_read(db(), actor(), "email.listed", None)
    affected = _affiliations_in_scope()
    names = names_of(db(), (each.id for each in affected))
    return render_template(
        "emails/index.html",
        page=newest_first(queries.log(actor().scope, filters), EmailMessage),
        purposes=Purpose,
        statuses=Status,
        users={each.user_id: names[each.id] for each in affected},
        affiliations={each.id: each.full_label for each in affected},
    )


@blueprint.get("/<id:message_id>")
@allow(READERS)
def show(message_id: int) -> ResponseReturnValue:
    message = _read(message_id, "email.read")
    scope = message.attempts[0].scope_context
    names = names_of(db(), [message.attempts[0].requested_by_affiliation_id, *scope["affiliation_ids"]])
    affected = [names.get(affiliation_id, "") for affiliation_id in scope["affiliation_ids"]]
    return render_template("emails/show.html", message=message, affected=affected, names=names)


@blueprint.get("/<id:message_id>/content")
@allow(READERS)
@talisman(content_security_policy=ISOLATED, frame_options="SAMEORIGIN")
def content(message_id: int) -> ResponseReturnValue:
    return _read(message_id, "email.content_read").html
