"""Serves one hot route ahead of Flask, whose contexts, sessions and hooks cost more than the route's own work."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask
from werkzeug import Request, Response

from portal.core import i18n
from portal.web import tracing
from portal.web.security import needs_https_redirect

log = logging.getLogger(__name__)
TOGETHER = "answer_together"
"""In `app.extensions`: by area, a function that answers several requests at once, or gives None for one."""
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def shortcut(
    app: Flask,
    area: str,
    route: str,
    answer: Callable[[Request, str], Response],
    answer_together: Callable[[Mapping[Request, str]], Mapping[Request, Response]] | None = None,
) -> None:
    """Serves POSTs to a route with one argument ahead of Flask, with no session, CSRF token or page headers.

    The front offers `answer_together` the requests that arrive together. It may leave any to `answer`.
    """
    pattern, flask = re.compile(re.sub("<[^>]+>", "([^/]+)", route)), app.wsgi_app

    def match(environ: WSGIEnvironment) -> tuple[Request, str] | None:
        """The request and the route's argument, unless it is Flask's to answer."""
        found = environ["REQUEST_METHOD"] == "POST" and pattern.fullmatch(environ.get("PATH_INFO", ""))
        if not found or needs_https_redirect(request := Request(environ, populate_request=False)):
            return None
        return request, found[1]

    def finish(response: Response, began: float) -> None:
        response.headers.extend(HEADERS)
        tracing.end(response, began, area, f"POST {route}")
        tracing.forget()

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not (matched := match(environ)):
            return flask(environ, start_response)
        began = tracing.begin()
        i18n.language.set(i18n.DEFAULT_LANGUAGE)  # This thread may have served a page in another.
        try:
            response = answer(*matched)
        except Exception:
            log.exception("POST %s failed", route)
            response = Response(status=500)
        finish(response, began)
        start_response(response.status, response.headers.to_wsgi_list())
        return response.iter_encoded()

    def serve_together(environs: Sequence[WSGIEnvironment]) -> list[Response | None]:
        assert answer_together
        began, matches = time.perf_counter(), [match(each) for each in environs]
        answered = answer_together(dict(filter(None, matches)))
        for response in answered.values():
            tracing.begin()
            finish(response, began)
        return [answered.get(each[0]) if each else None for each in matches]

    app.wsgi_app = serve  # type: ignore[method-assign]
    if answer_together:
        app.extensions.setdefault(TOGETHER, {})[area] = serve_together
