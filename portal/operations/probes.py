"""Probes for load balancers and monitors."""

from contextlib import suppress

from flask import Blueprint, jsonify
from flask.typing import ResponseReturnValue
from redis import RedisError
from sqlalchemy import text
from sqlalchemy.exc import SQLAlchemyError

from portal.accounts.guards import public
from portal.core import queue
from portal.web.requests import db

blueprint = Blueprint("health", __name__)


@blueprint.get("/healthz")
@public
def alive() -> ResponseReturnValue:
    return jsonify(alive=True)


@blueprint.get("/readyz")
@public
def ready() -> ResponseReturnValue:
    well = dict.fromkeys(("database", "redis", "worker"), False)
    with suppress(SQLAlchemyError):
        well["database"] = db().scalar(text("SELECT version_num FROM alembic_version")) is not None
    with suppress(RedisError):
        well["worker"], well["redis"] = bool(queue.redis().exists(queue.WORKER_PULSE)), True
    return jsonify(ready=all(well.values()), **well), 200 if all(well.values()) else 503
