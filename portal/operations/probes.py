"""Probes for load balancers and monitors."""

import functools
from contextlib import suppress

from flask import Blueprint, jsonify
from flask.typing import ResponseReturnValue
from redis import RedisError
from sqlalchemy.exc import SQLAlchemyError

from portal.accounts.guards import public
from portal.core import pulse, schema

blueprint = Blueprint("health", __name__)


@blueprint.get("/healthz")
@public
def alive() -> ResponseReturnValue:
    return jsonify(alive=True)


@blueprint.get("/readyz")
@public
def ready() -> ResponseReturnValue:
    """Answers 503 unless all is well. A wrong schema counts against `database`, and a hung job against `worker`."""
    well = dict.fromkeys(("database", "redis", "worker"), False)
    causes: dict[str, object] = {}
    with suppress(SQLAlchemyError):
        revision = schema.current_revision()
        well["database"] = revision == _expected_revision()
        if not well["database"]:
            causes["schema"] = {"found": revision, "expected": _expected_revision()}
    with suppress(RedisError):
        is_alive, hung = pulse.read()
        well["redis"], well["worker"] = True, is_alive and not hung
        if hung:
            causes["hung_jobs"] = hung
    return jsonify(ready=all(well.values()), **well, **causes), 200 if all(well.values()) else 503


@functools.cache
def _expected_revision() -> str:
    return schema.revisions()[0]
