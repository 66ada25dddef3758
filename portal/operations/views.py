"""What Prometheus scrapes."""

import hmac
import os

from flask import Blueprint, Response, abort, request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from portal.accounts.guards import public
from portal.core import crypto
from portal.core.settings import settings
from portal.operations.metrics import Work
from portal.web import tracing
from portal.web.requests import db

blueprint = Blueprint("metrics", __name__)


@blueprint.get("/metrics")
@public
def scrape() -> Response:
    if (token := settings().metrics_token) is None:
        abort(404)
    expected, given = f"Bearer {token.get_secret_value()}", request.headers.get("Authorization", "")
    if not hmac.compare_digest(crypto.digest(given), crypto.digest(expected)):
        return Response(status=401, headers={"WWW-Authenticate": "Bearer"})
    registry = CollectorRegistry()
    registry.register(Work(db()))
    shared = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    registry.register(MultiProcessCollector(None, shared) if shared else tracing.request_seconds())  # type: ignore[no-untyped-call]
    return Response(generate_latest(registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)
