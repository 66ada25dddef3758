"""The public webhook."""

import contextlib
import json
import logging
from collections.abc import Mapping

from flask import Blueprint, Flask, jsonify, request
from flask.blueprints import BlueprintSetupState
from flask.typing import ResponseReturnValue
from sqlalchemy.exc import SQLAlchemyError
from werkzeug import Request, Response
from werkzeug.exceptions import ClientDisconnected, RequestEntityTooLarge, RequestTimeout, ServiceUnavailable

from portal.accounts.guards import public
from portal.core import time_outs
from portal.core.errors import SetupError
from portal.rb_events import intake, openapi
from portal.rb_events.replies import Accepted, FieldFault, Refused
from portal.rb_events.rules import MAX_BODY_BYTES, Refusal, RequestRefusedError
from portal.web.requests import accepts_up_to, read_body, webhook_of
from portal.web.security import csrf
from portal.web.shortcut import shortcut

log = logging.getLogger(__name__)
blueprint = Blueprint("webhook", __name__)
csrf.exempt(blueprint)
EVENTS = "/api/integrations/rb/v1/connections/<public_id>/events"


@blueprint.get("/api/integrations/rb/v1/openapi.json")
@public
def describe() -> ResponseReturnValue:
    """Describes the API to anybody, since RB's integrators have no account. It holds nothing of any organization."""
    return jsonify(openapi.description())


@blueprint.record_once
def _take_the_shortcut(state: BlueprintSetupState) -> None:
    assert isinstance(state.app, Flask)
    shortcut(state.app, blueprint.name, EVENTS, _answer, _answer_together)


@blueprint.post(EVENTS)
@public
@accepts_up_to(MAX_BODY_BYTES)
@webhook_of(intake.organization_at)
def receive_event(public_id: str) -> ResponseReturnValue:
    """Takes an event that the shortcut leaves to Flask: one that only the proxy's headers show to be secure."""
    return _answer(request, public_id)


def _answer(request: Request, public_id: str) -> Response:
    try:
        receipt = intake.receive(_signed_request(request, public_id))
    except RequestRefusedError as error:
        with contextlib.suppress(SQLAlchemyError):  # The answer matters more than its record.
            intake.note_refusal(public_id, error)
        return _refuse(error.refusal, error.faults)
    except (RequestTimeout, ServiceUnavailable):  # RB repeats after a 503, and not after a 408.
        return _refuse(Refusal.UNAVAILABLE, {})
    except (SQLAlchemyError, SetupError) as error:
        if time_outs.is_lock_time_out(error):
            log.warning("An event could not get its lock")
        else:
            log.exception("An event could not be stored")
        return _refuse(Refusal.UNAVAILABLE, {})
    return _acknowledge(receipt)


def _answer_together(requests: Mapping[Request, str]) -> dict[Request, Response]:
    """Answers the usual events among these. `_answer` takes the others."""
    signed = {}
    for each, public_id in requests.items():
        with contextlib.suppress(RequestRefusedError):
            signed[each] = _signed_request(each, public_id)
    receipts = intake.receive_together(list(signed.values()))
    return {each: _acknowledge(receipt) for each, receipt in zip(signed, receipts, strict=True) if receipt}


def _acknowledge(receipt: intake.Receipt) -> Response:
    return _json(
        Accepted(duplicate=receipt.duplicate, event_id=receipt.event_id).as_json(), 200 if receipt.duplicate else 202
    )


def _signed_request(request: Request, public_id: str) -> intake.SignedRequest:
    headers = request.headers
    charset = request.mimetype_params.get("charset", "utf-8").lower()
    if request.mimetype != "application/json" or charset not in ("utf-8", "utf8"):
        raise RequestRefusedError(Refusal.UNSUPPORTED_MEDIA_TYPE, {"Content-Type": ""})
    if headers.get("Content-Encoding", "").lower() not in ("", "identity"):
        raise RequestRefusedError(Refusal.UNSUPPORTED_MEDIA_TYPE, {"Content-Encoding": ""})
    try:
        body = read_body(request, MAX_BODY_BYTES)
    except RequestEntityTooLarge:
        raise RequestRefusedError(Refusal.PAYLOAD_TOO_LARGE) from None
    except ClientDisconnected:
        raise RequestRefusedError(Refusal.INVALID_JSON) from None
    signed = (headers.get(name, "") for name in ("X-RB-Timestamp", "X-RB-Signature", "Idempotency-Key"))
    timestamp, signature, key = signed
    return intake.SignedRequest(public_id, timestamp, signature, key, body)


def _refuse(refusal: Refusal, faults: dict[str, str]) -> Response:
    body = Refused(code=refusal.code, error=str(refusal.sentence))
    if refusal is Refusal.INVALID_EVENT:
        body.details = [FieldFault(field=field, message=message) for field, message in faults.items()]
    elif faults:
        body.error = f"{refusal.sentence} ({', '.join(faults)})"
    return _json(body.as_json(), refusal.status, {"Retry-After": "60"} if refusal.is_temporary else None)


def _json(body: object, status: int, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(body), status, headers, content_type="application/json")
