"""The providers' webhooks. A 200 means that what the request said is committed."""

import uuid

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue

from portal.accounts.guards import public
from portal.senders.rules import Provider
from portal.web.requests import db, read_body
from portal.web.security import csrf
from portal.whatsapp_inbound import intake

blueprint = Blueprint("hooks", __name__, url_prefix="/hooks")
csrf.exempt(blueprint)


def _say(text: str, status: int = 200) -> Response:
    return Response(text, status, mimetype="text/plain")


@blueprint.get("/meta/<uuid:public_id>")
@public
def meta_handshake(public_id: uuid.UUID) -> ResponseReturnValue:
    sender, asked = intake.sender_at(db(), Provider.META, public_id), request.args
    knows_token = intake.knows_secret(sender, "verify_token", asked.get("hub.verify_token", ""))
    if asked.get("hub.mode") != "subscribe" or not knows_token:
        return _say("The verify token is not this sender's.", 403)
    return _say(asked.get("hub.challenge", ""))


@blueprint.post("/meta/<uuid:public_id>")
@public
def meta(public_id: uuid.UUID) -> ResponseReturnValue:
    body, signature = read_body(request, intake.MAX_BODY_BYTES), request.headers.get("X-Hub-Signature-256", "")
    sender = intake.sender_at(db(), Provider.META, public_id)
    if not intake.is_signed_for(sender, body, signature):
        return _say("X-Hub-Signature-256 was not made with this sender's app secret.", 401)
    intake.receive_from_meta(db(), sender, body, signature)
    return _say("OK")


@blueprint.post("/evolution/<uuid:public_id>")
@public
def evolution(public_id: uuid.UUID) -> ResponseReturnValue:
    body = read_body(request, intake.MAX_BODY_BYTES)  # First, so that a slow upload holds no connection.
    sender = intake.sender_at(db(), Provider.EVOLUTION, public_id)
    if not intake.knows_secret(sender, "webhook_secret", request.headers.get("X-Hook-Secret", "")):
        return _say("X-Hook-Secret is not this sender's webhook secret.", 401)
    intake.receive_from_evolution(db(), sender, body)
    return _say("OK")


@blueprint.errorhandler(intake.NotJsonError)
def refuse_body(error: intake.NotJsonError) -> ResponseReturnValue:
    return _say("The body is not JSON.", 400)
