"""The signed hidden field by which a form says whom it was shown to, for which affiliation, and on which page."""

import secrets
from typing import NamedTuple, cast

from flask import abort, g, request, session
from itsdangerous import BadSignature, URLSafeSerializer
from werkzeug.exceptions import RequestEntityTooLarge

from portal.core.settings import settings
from portal.web.requests import wants_json

FIELD = "form_stamp"
BROWSER = "browser"
"""The session's key of a random name for the browser, which outlasts signing in."""


class Stamp(NamedTuple):
    nonce: str
    user_id: int | None
    affiliation_id: int | None
    sign_in: str | None
    """Tells the user's sessions apart, and opens none."""


def _signer() -> URLSafeSerializer:
    return URLSafeSerializer(settings().secret_key.get_secret_value(), salt=FIELD)


def issue(user_id: int | None, affiliation_id: int | None, sign_in: str | None) -> str:
    """Issues the stamp that all the forms of a page carry."""
    if "issued_stamp" not in g:
        session.setdefault(BROWSER, secrets.token_urlsafe(12))
        g.issued_stamp = _signer().dumps(Stamp(secrets.token_urlsafe(16), user_id, affiliation_id, sign_in))
    return cast(str, g.issued_stamp)


def posted() -> Stamp | None:
    """This request's stamp. The admin API has none, nor has a script that posts only a form's visible fields."""
    if "posted_stamp" not in g:
        g.posted_stamp = _read() if request.method == "POST" and not wants_json() else None
    return cast(Stamp | None, g.posted_stamp)


def _read() -> Stamp | None:
    try:
        signed = request.form.get(FIELD)
        return Stamp(*_signer().loads(signed)) if signed else None
    except RequestEntityTooLarge:
        return None  # It is raised again, once the guards have judged who may see that error's page.
    except BadSignature:
        abort(400)
