"""Keeps a form that was posted after its session ended, for its author to send once signed in again."""

import json
from datetime import timedelta
from typing import NamedTuple

from flask import Flask, flash, g, redirect, request, url_for
from flask_login import current_user
from werkzeug import Response
from werkzeug.datastructures import ImmutableMultiDict

from portal.accounts import guards
from portal.accounts.rules import AFFILIATION_ARGUMENT
from portal.core.errors import NotFoundError, RefusedError
from portal.core.i18n import _
from portal.submissions import service
from portal.web import stamps
from portal.web.requests import db

FIELD = "form_draft"
LIFETIME = timedelta(hours=1)


class Draft(NamedTuple):
    path: str
    affiliation_id: int | None
    fields: list[tuple[str, str]]


def find(token: str) -> Draft:
    """Finds a kept draft, for its author alone."""
    if (content := service.read(db(), service.key_of(token, guards.user().id))) is None:
        raise NotFoundError
    return Draft(*json.loads(content))


def restore() -> None:
    """Puts a kept form's fields in the request that sends it. Call after the CSRF check."""
    if "user" not in g or stamps.posted() is None or not (token := request.form.get(FIELD)):
        return
    content = service.take(db(), service.key_of(token, guards.user().id))
    draft = Draft(*json.loads(content)) if content else None
    affiliation_id = g.affiliation.id if g.affiliation else None
    if draft is None or (draft.path, draft.affiliation_id) != (request.full_path, affiliation_id):
        raise RefusedError(_("This form was already sent, or is no longer kept."))
    request.form = ImmutableMultiDict(draft.fields)


def _keep_if_session_ended() -> Response | None:
    rule = guards.rule_of(request.endpoint) if request.endpoint else None
    # An upload is not read on behalf of somebody who is not signed in.
    if rule is None or not rule.needs_user or request.mimetype != "application/x-www-form-urlencoded":
        return None
    if (stamp := stamps.posted()) is None or stamp.sign_in in (None, guards.sign_in_name()):
        return None
    token = request.form.get(FIELD)  # The page that offers a draft may outlast a session too.
    if not token:
        token = service.key_of(FIELD, stamp.nonce).hex()
        draft = Draft(request.full_path, stamp.affiliation_id, list(request.form.items(multi=True)))
        service.keep(db(), service.key_of(token, stamp.user_id), json.dumps(draft), LIFETIME)
    if not current_user.is_authenticated:
        guards.speak_visitors_language()
        flash(_("Your session ended. Sign in again: what you typed is kept for one hour."), "warning")
    arguments = {"token": token, AFFILIATION_ARGUMENT: stamp.affiliation_id}
    return redirect(url_for("submissions.draft", **arguments))  # type: ignore[arg-type]


def init_app(app: Flask) -> None:
    """Installs the keeping of drafts. Call it before the guards, which would redirect and drop the form."""
    app.before_request(_keep_if_session_ended)
