"""The contract's four admin routes."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import ADMINISTRATORS
from portal.connections import service
from portal.connections.models import Connection
from portal.core.database import get_owned
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.rb_events import control, status
from portal.rb_events.replies import NewSecret, State, Switch
from portal.web.errors import api_error
from portal.web.requests import db

blueprint = Blueprint("admin_api", __name__, url_prefix="/api/rb/connections/<id:connection_id>/journeys")


def _connection(connection_id: int) -> Connection:
    return get_owned(db(), Connection, organization_id(), connection_id)


def _envelope(connection: Connection) -> ResponseReturnValue:
    return State(settings=status.report(db(), connection)).as_json()


@blueprint.get("")
@allow(ADMINISTRATORS)
def read_settings(connection_id: int) -> ResponseReturnValue:
    return _envelope(_connection(connection_id))


@blueprint.post("")
@allow(ADMINISTRATORS)
def switch(connection_id: int) -> ResponseReturnValue:
    connection = _connection(connection_id)
    try:
        control.set_enabled(db(), actor(), connection, Switch.model_validate_json(request.get_data()).enabled)
    except ValidationError:
        return api_error(400, "INVALID_JSON", _("The body must be a JSON object whose `enabled` is true or false."))
    except RefusedError as refusal:
        return api_error(409, "CREDENTIAL_MISSING", str(refusal))
    return _envelope(connection)


@blueprint.post("/rotate-secret")
@allow(ADMINISTRATORS)
def rotate_secret(connection_id: int) -> ResponseReturnValue:
    connection = _connection(connection_id)
    secret = service.rotate_secret(db(), actor(), connection)
    return NewSecret(settings=status.report(db(), connection), secret=secret).as_json()


@blueprint.post("/retry")
@allow(ADMINISTRATORS)
def retry(connection_id: int) -> ResponseReturnValue:
    connection = _connection(connection_id)
    control.retry_blocked(db(), actor(), connection)
    return _envelope(connection)
