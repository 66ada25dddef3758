"""What the front must know of a request before its body: the route's size limit, and whose request it is."""

import contextlib
import functools
from collections.abc import Callable, Hashable
from typing import Any
from wsgiref.types import WSGIEnvironment

from flask import Flask, Request
from sqlalchemy.exc import SQLAlchemyError
from werkzeug.exceptions import HTTPException

from portal.web.front.lines import COMMON, Line, Lines

FindOrganization = Callable[[Any], int | None]
PAGE_THREADS = 3
WEBHOOK_THREADS = 2
"""More would only wait for the same lock."""


class Routing:
    def __init__(self, app: Flask, lines: Lines, organization_of_affiliation: FindOrganization) -> None:
        self._app, self._lines, self._organization_of_affiliation = app, lines, organization_of_affiliation
        self._urls = app.url_map.bind("")
        self._organizations: dict[tuple[FindOrganization, Hashable], int] = {}
        self._webhooks: dict[tuple[str, str], tuple[Line, int]] = {}

    async def place(self, environ: WSGIEnvironment) -> tuple[Line, int]:
        """The request's line, and the most bytes that its body may have."""
        path, method = environ["PATH_INFO"], environ["REQUEST_METHOD"]
        if known := self._webhooks.get((path, method)):
            return known
        try:
            endpoint, arguments = self._urls.match(path, method)
        except HTTPException:
            endpoint, arguments = "", {}
        view = self._app.view_functions.get(endpoint)
        if find := getattr(view, "find_organization", None):
            kind, threads = endpoint.partition(".")[0], WEBHOOK_THREADS
            organization_id = await self._organization(find, str(arguments["public_id"]).lower())
        else:
            kind, threads = "pages", PAGE_THREADS
            organization_id = await self._organization(self._organization_of_affiliation, self._affiliation(environ))
        line = COMMON if organization_id is None else Line(organization_id, kind, threads)
        most = getattr(view, "max_content_length", self._app.config["MAX_CONTENT_LENGTH"])
        if find and organization_id and path.islower():  # One spelling, or a sender could fill the memory with them.
            self._webhooks[path, method] = line, most
        return line, most

    def _affiliation(self, environ: WSGIEnvironment) -> int | None:
        """The one that the signed cookie names. It only picks a line: the guards judge it later."""
        session = self._app.session_interface.open_session(self._app, Request(environ, populate_request=False))
        return session.get("affiliation_id") if session else None

    async def _organization(self, find: FindOrganization, key: Hashable) -> int | None:
        """Remembers what it finds, since no record changes organization. A stranger's guesses are not kept."""
        if key is not None and (find, key) not in self._organizations:
            with contextlib.suppress(SQLAlchemyError):  # The route meets the same failure, and reports it.
                if found := await self._lines.run(COMMON, functools.partial(find, key)):
                    self._organizations[find, key] = found
        return self._organizations.get((find, key))
