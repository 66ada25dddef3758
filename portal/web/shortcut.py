"""Serves one hot route ahead of Flask, whose contexts, sessions and hooks cost more than the route's own work."""

import logging
import re
from collections.abc import Callable, Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask
from werkzeug import Request, Response

from portal.core import i18n
from portal.web import tracing
from portal.web.security import needs_https_redirect

log = logging.getLogger(__name__)
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def shortcut(app: Flask, area: str, route: str, answer: Callable[[Request, str], Response]) -> None:
    """Serves POSTs to a route with one argument ahead of Flask, with no session, CSRF token or page headers."""
    pattern, flask = re.compile(re.sub("<[^>]+>", "([^/]+)", route)), app.wsgi_app

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        found = environ["REQUEST_METHOD"] == "POST" and pattern.fullmatch(environ.get("PATH_INFO", ""))
        if not found or needs_https_redirect(request := Request(environ, populate_request=False)):
            return flask(environ, start_response)
        began = tracing.begin()
        i18n.language.set(i18n.DEFAULT_LANGUAGE)  # This thread may have served a page in another.
        try:
            response = answer(request, found[1])
        except Exception:
            log.exception("POST %s failed", route)
            response = Response(status=500)
        response.headers.extend(HEADERS)
        tracing.end(response, began, area, f"POST {route}")
        tracing.forget()
        start_response(response.status, response.headers.to_wsgi_list())
        return response.iter_encoded()

    app.wsgi_app = serve  # type: ignore[method-assign]
