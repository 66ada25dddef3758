"""Runs a posted form once. The same form again, as from a double click or a reload, gets the first answer."""

import hashlib
import io
import logging
import time
from datetime import timedelta
from typing import cast

from flask import Flask, Response, g, request, session
from flask.sessions import session_json_serializer as serializer
from sqlalchemy import event
from sqlalchemy.exc import SQLAlchemyError
from werkzeug.datastructures import FileStorage

from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.submissions import service
from portal.web import stamps
from portal.web.requests import db

log = logging.getLogger(__name__)
ANSWER_LIFETIME = timedelta(minutes=5)
PATIENCE_SECONDS, POLL_SECONDS = 30, 0.05


def _claim_or_replay() -> Response | None:
    # A provider's webhook has no cookie, and its body must stay unread.
    if stamps.BROWSER not in session or stamps.posted() is None:
        return None
    files = [(name, file.filename, _digest(file)) for name, file in request.files.items(multi=True)]
    key = service.key_of(session[stamps.BROWSER], request.full_path, list(request.form.lists()), files)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not service.claim(db(), key):
        if service.is_answered(db(), key):
            return _replay(service.read(db(), key))
        if time.monotonic() > deadline:
            raise RefusedError(_("This form was already sent, and has no answer yet. Check whether it took effect."))
        db().rollback()
        time.sleep(POLL_SECONDS)
    g.submission_key = key
    event.listen(db(), "after_commit", lambda _session: g.setdefault("submission_committed", True))
    return None


def _digest(file: FileStorage) -> str:
    digest = hashlib.file_digest(cast(io.BufferedReader, file.stream), "sha256").hexdigest()
    file.stream.seek(0)
    return digest


def _replay(kept: str | None) -> Response:
    if kept is None:
        raise RefusedError(_("This form was already sent, so nothing was done again."))
    status, headers, body, first_session = serializer.loads(kept)
    # The browser dropped the first answer, and with it that answer's cookie: its notices, or its sign-in.
    session.clear()
    session.update(first_session)
    return Response(body, status, headers)


def _keep_answer(response: Response) -> Response:
    """Stores the answer of a form that committed something. Any other is free to run again."""
    if key := g.pop("submission_key", None):
        try:
            db().rollback()
            if g.get("submission_committed"):
                answer = [response.status_code, response.headers.to_wsgi_list(), response.get_data(), dict(session)]
                service.keep(db(), key, serializer.dumps(answer), ANSWER_LIFETIME)
            else:
                service.release(db(), key)
        except SQLAlchemyError:  # The answer matters more than its record.
            log.exception("A form's answer could not be kept")
    return response


def init_app(app: Flask) -> None:
    """Installs the answering of repeated posts.

    Call before roles and CSRF are checked: the first post may have ended the one, or replaced the other's token.
    """
    app.before_request(_claim_or_replay)
    app.after_request(_keep_answer)
