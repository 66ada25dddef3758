"""Reading a request safely."""

import re
from collections.abc import Callable, Iterable
from datetime import date
from typing import Any, TypeVar, cast
from urllib.parse import quote, urlencode

from flask import Flask, current_app, g, request
from sqlalchemy.orm import Session
from werkzeug import Request
from werkzeug.exceptions import RequestEntityTooLarge, ServiceUnavailable
from werkzeug.routing import BaseConverter

from portal.core.database import new_session
from portal.core.text import one_line

E = TypeVar("E", bound=str)
View = TypeVar("View", bound=Callable[..., Any])
_ID = "[0-9]{1,18}"  # Fits a bigint.
TURNED_AWAY = "jornadas.turned_away"
"""The front puts this in the environ of a request that must only be answered 503."""


def db() -> Session:
    if "db" not in g:
        g.db = new_session()
    return cast(Session, g.db)


def wants_json() -> bool:
    return request.path.startswith("/api/")


def client_address() -> str:
    return request.remote_addr or ""


def local_path(target: str | None) -> str | None:
    """A redirect target from the client, if it stays on this site."""
    return target if target and re.fullmatch(r"/(?![/\\])[^\x00-\x20\x7f]*", target) else None


def this_page(**changes: str) -> str:
    """The request's path and query, with these arguments changed. An empty one is left out."""
    query = urlencode({name: value for name, value in (request.args.to_dict() | changes).items() if value})
    return f"{quote(request.path)}?{query}".rstrip("?")


def text_argument(name: str) -> str:
    return one_line(request.values.get(name, ""))[:200]


def id_argument(name: str) -> int | None:
    return read_id(request.values.get(name, ""))


def read_id(text: str) -> int | None:
    return int(text) if re.fullmatch(_ID, text) else None


def choice_argument(name: str, choices: Iterable[E]) -> E | None:
    return next((choice for choice in choices if choice == request.values.get(name)), None)


class IdConverter(BaseConverter):
    regex = _ID

    def to_python(self, value: str) -> int:
        return int(value)


def accepts_up_to(most: int) -> Callable[[View], View]:
    """Sets the limit on a request's body for one view."""

    def mark(view: View) -> View:
        view.__dict__["max_content_length"] = most
        return view

    return mark


def webhook_of(find_organization: Callable[[str], int | None]) -> Callable[[View], View]:
    """Tells the front whose request it is, from the route's `public_id`, so it waits in that organization's line."""

    def mark(view: View) -> View:
        view.__dict__["find_organization"] = find_organization
        return view

    return mark


def refuse_if_turned_away(request: Request) -> None:
    if TURNED_AWAY in request.environ:
        raise ServiceUnavailable


def _apply_limits() -> None:
    refuse_if_turned_away(request)
    if most := getattr(current_app.view_functions.get(request.endpoint or ""), "max_content_length", None):
        request.max_content_length = most


def _close_session(error: BaseException | None) -> None:
    if session := g.pop("db", None):
        session.close()


def init_app(app: Flask) -> None:
    app.url_map.converters["id"] = IdConverter
    app.before_request(_apply_limits)
    app.teardown_request(_close_session)


def read_body(request: Request, most: int) -> bytes:
    """Refuses a longer body without reading it all, whether its length is declared or it comes in chunks."""
    refuse_if_turned_away(request)
    request.max_content_length = most + 1
    if len(body := request.get_data(cache=False)) > most:
        raise RequestEntityTooLarge
    return body


def date_argument(name: str) -> date | None:
    try:
        day = date.fromisoformat(request.values.get(name, ""))
    except ValueError:
        return None
    return day if 1900 <= day.year < 3000 else None
