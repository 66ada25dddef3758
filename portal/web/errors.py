"""Every failure as a page that says what to do, or as the admin API's error envelope."""

import logging

from flask import Flask, g, jsonify, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from sqlalchemy.exc import IntegrityError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from werkzeug.exceptions import HTTPException

from portal.core import time_outs
from portal.core.errors import NotFoundError, RefusedError
from portal.core.i18n import _, lazy
from portal.web.requests import wants_json

log = logging.getLogger(__name__)

_FAILURES = {
    400: ("BAD_REQUEST", lazy("We could not understand that request"), lazy("Go back, reload the page and try again.")),
    401: ("UNAUTHENTICATED", lazy("You are not signed in"), lazy("Sign in and try again.")),
    403: ("FORBIDDEN", lazy("Your role does not allow this"), lazy("Ask an administrator.")),
    404: ("NOT_FOUND", lazy("Page not found"), lazy("The address may be wrong, or the link may have expired.")),
    408: ("REQUEST_TIMEOUT", lazy("That took too long to arrive"), lazy("Check your connection and send it again.")),
    409: (
        "CONFLICT",
        lazy("This could not be done"),
        lazy("Something changed in the meantime. Reload the page and try again."),
    ),
    413: ("PAYLOAD_TOO_LARGE", lazy("That is too large"), lazy("Go back and send less at a time.")),
    500: (
        "INTERNAL_ERROR",
        lazy("Something went wrong on our side"),
        lazy("The failure was logged. Try again; if it persists, tell whoever runs the portal."),
    ),
    503: ("UNAVAILABLE", lazy("The portal is briefly unavailable"), lazy("Try again in a minute.")),
}


def api_error(status: int, code: str, message: str) -> ResponseReturnValue:
    return jsonify(success=False, code=f"RB_JOURNEYS_{code}", error=message), status


def _failure(status: int, advice: str | None = None) -> ResponseReturnValue:
    code, title, usual_advice = _FAILURES.get(status, _FAILURES[400])
    if wants_json():
        return api_error(status, code, f"{title}. {advice or usual_advice}")
    if status >= 500 or status == 409:
        g.pop("user", None)  # The sidebar reads the database, which may be what failed.
    return render_template("error.html", status=status, title=title, advice=advice or usual_advice), status


def _handle(error: Exception) -> ResponseReturnValue:
    match error:
        case CSRFError():
            return _failure(400, _("The form has expired. Go back, reload the page and send it again."))
        case HTTPException():
            return _failure(error.code or 500)
        case NotFoundError():
            return _failure(404)
        case RefusedError():
            return _failure(409, str(error))
    # The route's pattern, not the path: a path may hold a token.
    if time_outs.is_lock_time_out(error):
        log.warning("%s %s could not get a lock", request.method, request.url_rule)
        return _failure(503)
    log.error("%s %s failed", request.method, request.url_rule, exc_info=error)
    if isinstance(error, IntegrityError):
        return _failure(409)
    is_passing = isinstance(error, OperationalError | PoolTimeoutError) or time_outs.is_cut_off(error)
    return _failure(503 if is_passing else 500)


def init_app(app: Flask) -> None:
    app.register_error_handler(Exception, _handle)
