import io

from flask import Blueprint, abort, redirect, request, send_file, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import allow, organization_id
from portal.accounts.rules import MEMBERS, STAFF
from portal.core.database import get_owned
from portal.media import service
from portal.media.models import Media
from portal.providers.events import Content
from portal.web.requests import db, local_path
from portal.web.security import talisman

blueprint = Blueprint("media", __name__, url_prefix="/media/<id:media_id>")
INERT = {
    "default-src": "'none'",
    "img-src": "'self'",
    "media-src": "'self'",
    "frame-ancestors": "'none'",
    "sandbox": "",
}


@blueprint.get("")
@allow(MEMBERS)
@talisman(content_security_policy=INERT)
def show(media_id: int) -> ResponseReturnValue:
    """Only a picture or a sound opens in the browser. Ranges are served, since Safari plays nothing without them."""
    media = get_owned(db(), Media, organization_id(), media_id)
    if media.content is None:
        abort(404)
    is_download = media.kind is Content.DOCUMENT or "download" in request.args
    response = send_file(io.BytesIO(media.content), media.media_type, is_download, media.file_name)
    response.headers["Cache-Control"] = "no-store"  # An erased file must not outlive its erasure at the counter.
    return response


@blueprint.post("/retry")
@allow(STAFF)
def retry(media_id: int) -> ResponseReturnValue:
    service.retry(db(), get_owned(db(), Media, organization_id(), media_id))
    return redirect(local_path(request.form.get("next")) or url_for("conversations.index"))
