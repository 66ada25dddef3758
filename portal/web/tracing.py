"""Each request's id, its log line and its duration."""

import functools
import logging
import secrets
import time
from typing import TYPE_CHECKING

from flask import Flask, g, request
from werkzeug import Response

from portal.core import logs
from portal.core.settings import settings

if TYPE_CHECKING:
    from prometheus_client import Histogram

log = logging.getLogger(__name__)
BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


@functools.cache
def request_seconds() -> "Histogram":
    # The library decides on import whether processes share their counts, and `jornadas web` must say so first.
    from prometheus_client import Histogram

    name, labels = "jornadas_http_request_seconds", ("area", "status")
    return Histogram(name, "Time to answer a request", labels, registry=None, buckets=BUCKETS)


def begin() -> float:
    logs.request_id.set(secrets.token_hex(8))  # Never the client's, which could carry anything into the log.
    return time.perf_counter()


def end(response: Response, began: float, area: str, route: str | None) -> None:
    """Logs and counts a request. `route` is a pattern: a path may hold a token, and a query a customer's name."""
    seconds, status = time.perf_counter() - began, response.status_code
    response.headers["X-Request-ID"] = logs.request_id.get()
    if settings().metrics_token:
        request_seconds().labels(area, status).observe(seconds)
    if log.isEnabledFor(logging.INFO):
        log.info("Request", extra={"fields": {"route": route, "status": status, "ms": round(seconds * 1000, 1)}})


def forget(error: BaseException | None = None) -> None:
    logs.request_id.set("")


def _before() -> None:
    g.began = begin()


def _after(response: Response) -> Response:
    end(
        response,
        g.began,
        request.blueprint or "other",
        f"{request.method} {request.url_rule}" if request.url_rule else None,
    )
    return response


def init_app(app: Flask) -> None:
    """Installs tracing. Call it first, so that it also covers a request which another hook turns away."""
    request_seconds()
    app.before_request(_before)
    app.after_request(_after)
    app.teardown_request(forget)
