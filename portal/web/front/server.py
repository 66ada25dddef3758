"""Serves the WSGI application over Granian's asynchronous interface, RSGI."""

import asyncio
import functools
import io
import logging
import sys
from wsgiref.types import WSGIEnvironment

from flask import Flask
from granian.rsgi import HTTPProtocol, Scope
from werkzeug.exceptions import RequestTimeout, ServiceUnavailable

from portal.core.batches import Batches
from portal.web.front import bodies
from portal.web.front.answers import Answer, answer_of
from portal.web.front.disk import Allowance, Disk
from portal.web.front.lines import COMMON, Line, Lines
from portal.web.front.routing import FindOrganization, Routing
from portal.web.requests import TURNED_AWAY
from portal.web.shortcut import TOGETHER
from portal.web.unread_bodies import RECEIVED

log = logging.getLogger(__name__)
BODIES_BYTES = 64 * 2**20
"""Of disk, for a line's bodies. An organization's uploads get room for three of the largest instead."""
ANSWERS_BYTES = 256 * 2**20
GATHER_SECONDS = 0.002
ANSWER_KEPT_SECONDS = 60
"""Granian opens an answer's file for itself and reads it at the client's pace, but tells of neither."""


class Front:
    def __init__(self, app: Flask, organization_of_affiliation: FindOrganization) -> None:
        self._app, self._lines, self._disk = app, Lines(), Disk()
        self._routing = Routing(app, self._lines, organization_of_affiliation)
        self._batches = {
            kind: Batches(serve, GATHER_SECONDS) for kind, serve in app.extensions.get(TOGETHER, {}).items()
        }

    async def __call__(self, scope: Scope, client: HTTPProtocol) -> None:
        try:
            await self._serve(_environ(scope), client)
        except Exception:
            log.exception("A request failed outside its route")
            client.response_empty(500, [("Connection", "close")])

    async def _serve(self, environ: WSGIEnvironment, client: HTTPProtocol) -> None:
        line, most = await self._routing.place(environ)
        is_chunked = environ.pop("HTTP_TRANSFER_ENCODING", None) is not None
        declared = None if is_chunked else int(environ.get("CONTENT_LENGTH", 0))
        share = BODIES_BYTES if line is COMMON else max(BODIES_BYTES, 3 * most)
        with (
            Allowance(self._disk, (line, share), share) as disk,
            await bodies.receive(client, declared, most, disk) as body,
        ):
            environ["wsgi.input"] = body
            if isinstance(body, bodies.Missing):
                environ.pop("CONTENT_LENGTH", None)
            answer = await self._answer(line, environ)
        if answer.file:
            await self._send_file(line, environ, answer, client)
        elif isinstance(body, bodies.Missing):
            answer.set_header("Connection", "close")
            client.response_bytes(answer.status, answer.headers, answer.body)
            if not isinstance(body.why, RequestTimeout):
                await bodies.discard_rest(client)
        else:
            client.response_bytes(answer.status, answer.headers, answer.body)

    async def _answer(self, line: Line, environ: WSGIEnvironment) -> Answer:
        work = functools.partial(answer_of, self._app, environ)
        may_share = line.kind in self._batches and isinstance(environ["wsgi.input"], io.BytesIO)
        in_batch = functools.partial(self._answer_in_batch, line, environ) if may_share else None
        answer = await self._lines.run_in_time(line, work, lambda answer: answer.status == 503, try_first=in_batch)
        return answer or await self._turn_away(environ)

    async def _answer_in_batch(self, line: Line, environ: WSGIEnvironment) -> Answer | None:
        if response := await self._batches[line.kind].run_async(environ):
            return Answer(response.status_code, response.headers.to_wsgi_list(), response.get_data())
        environ["wsgi.input"].seek(0)
        return None

    async def _turn_away(self, environ: WSGIEnvironment) -> Answer:
        """Has the route say 503 in its own form, and do nothing else."""
        marked = environ | {TURNED_AWAY: True, "wsgi.input": io.BytesIO(), "CONTENT_LENGTH": ""}
        return await self._lines.run(COMMON, functools.partial(answer_of, self._app, marked))

    async def _send_file(self, line: Line, environ: WSGIEnvironment, answer: Answer, client: HTTPProtocol) -> None:
        assert answer.file
        with answer.file as file, Allowance(self._disk, line, ANSWERS_BYTES) as disk:
            try:
                disk.take(file.tell())
            except ServiceUnavailable:
                refusal = await self._turn_away(environ)
                client.response_bytes(refusal.status, refusal.headers, refusal.body)
                return
            answer.set_header("Content-Length", str(file.tell()))
            file.seek(0)
            # Not a stream, which Granian would queue in memory for a slow reader.
            client.response_file(answer.status, answer.headers, f"/dev/fd/{file.fileno()}")
            await asyncio.sleep(ANSWER_KEPT_SECONDS)


def _environ(scope: Scope) -> WSGIEnvironment:
    host, _, port = scope.server.rpartition(":")
    environ: WSGIEnvironment = {
        "REQUEST_METHOD": scope.method,
        "SCRIPT_NAME": "",
        "PATH_INFO": scope.path.encode().decode("latin-1"),
        "QUERY_STRING": scope.query_string.encode().decode("latin-1"),
        "SERVER_NAME": host,
        "SERVER_PORT": port,
        "SERVER_PROTOCOL": f"HTTP/{scope.http_version}",
        "REMOTE_ADDR": scope.client.rpartition(":")[0].strip("[]"),
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope.scheme,
        "wsgi.errors": sys.stderr,
        "wsgi.input_terminated": True,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
        RECEIVED: True,
    }
    for name, value in scope.headers.items():
        if "_" not in name:  # It could pass for a header that only the proxy may set.
            key = name.upper().replace("-", "_")
            key = key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"
            is_repeated = key in environ and key != "CONTENT_LENGTH"
            environ[key] = f"{environ[key]},{value}" if is_repeated else value
    return environ
