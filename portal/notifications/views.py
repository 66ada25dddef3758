import uuid

from flask import Blueprint, g, redirect, render_template, session, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import affiliation, allow
from portal.accounts.rules import MEMBERS, REMEMBERED_SHOP, SYSTEM
from portal.notifications import queries, service
from portal.notifications.models import Notification
from portal.web.paging import newest_first
from portal.web.requests import db

blueprint = Blueprint("notifications", __name__, url_prefix="/notifications")
EVERY_ROLE = MEMBERS | SYSTEM


@blueprint.app_template_global()
def unread_notifications() -> int:
    return queries.count_unread(db(), affiliation().id) if g.get("affiliation") else 0


@blueprint.get("")
@allow(EVERY_ROLE)
def index() -> ResponseReturnValue:
    return render_template(
        "notifications/index.html", page=newest_first(queries.inbox_of(affiliation().id), Notification.position)
    )


@blueprint.post("/<uuid:notification_id>/open")
@allow(EVERY_ROLE)
def follow(notification_id: uuid.UUID) -> ResponseReturnValue:
    session.pop(REMEMBERED_SHOP, None)  # Or the filter could hide what the notice counted.
    return redirect(service.open_notification(db(), affiliation().id, notification_id).data["path"])


@blueprint.post("/read")
@allow(EVERY_ROLE)
def mark_all_read() -> ResponseReturnValue:
    service.mark_all_read(db(), affiliation().id)
    return redirect(url_for(".index"))
