"""Loopback servers that speak each provider's protocol, faults included."""

import json
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from tests.support.ports import reserve_port

API_KEY = "stand-in-token"
HANG_UP = object()


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: dict


@dataclass
class Raw:
    """A reply as it goes on the wire, piece by piece, for as long as the client listens."""

    pieces: Iterable[bytes]
    pause: float = 0


class StandIn:
    """Records requests. Replies from `script` (status and body, Raw, HANG_UP or a function), else by `answer`."""

    def __init__(self):
        self.requests, self.script = [], deque()
        self._port, self._taking_a_step = reserve_port(self), threading.Lock()
        self._server = _Server(("127.0.0.1", self._port), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.stop()

    def use_tls(self, context):
        """Call it before entering."""
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = self.url.replace("http:", "https:")
        return self

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        raise NotImplementedError

    def follows_script(self, request):
        return True

    def serve(self, request):
        self.requests.append(request)
        with self._taking_a_step:
            step = self.script.popleft() if self.script and self.follows_script(request) else None
        return (step(request) if callable(step) else step) or self.answer(request)


class FakeEvolution(StandIn):
    def __init__(self):
        super().__init__()
        self.state, self.accepted, self.scripts_checks = "open", {}, False
        self.integration, self.webhook = "WHATSAPP-BAILEYS", None

    def follows_script(self, request):
        if "/fetchInstances" in request.path:
            return False
        return self.scripts_checks or "/connectionState/" not in request.path

    @property
    def texts(self):
        return [request.body["text"] for request in self.requests if "/sendText/" in request.path]

    def answer(self, request):
        if request.headers.get("apikey") != API_KEY:
            return 401, {"status": 401, "error": "Unauthorized"}
        if "/connectionState/" in request.path:
            return 200, {"instance": {"state": self.state}}
        if "/fetchInstances" in request.path:
            [name] = parse_qs(request.path.partition("?")[2])["instanceName"]
            return (200, [{"name": name, "integration": self.integration}]) if self.integration else (401, {})
        if "/webhook/find/" in request.path:
            return 200, self.webhook
        if "/webhook/set/" in request.path:
            given = request.body["webhook"]
            self.webhook = {name: given[name] for name in ("enabled", "url", "headers", "events")}
            self.webhook |= {"webhookByEvents": given["byEvents"], "webhookBase64": given["base64"]}
            return 201, self.webhook
        self.accepted[message_id := uuid.uuid4().hex] = request.body
        return 201, {"key": {"id": message_id, "fromMe": True}, "status": "PENDING"}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """A client that gave up has closed its connection, as some tests intend."""


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.stand_in.serve(Request(self.command, self.path, headers, json.loads(raw or "{}")))
        if reply is HANG_UP:
            return
        if isinstance(reply, Raw):
            for piece in reply.pieces:
                self.wfile.write(piece)
                time.sleep(reply.pause)
            return
        status, body = reply
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.do_POST()

    def do_CONNECT(self):
        self.do_POST()


def template(name, text, status="APPROVED", *more):
    return {"name": name, "language": "pt_BR", "status": status, "components": [{"type": "BODY", "text": text}, *more]}


class FakeMeta(StandIn):
    """`script` applies to the calls whose path ends in `scripted`. Templates come one to a page."""

    def __init__(self):
        super().__init__()
        self.health, self.accepted = "AVAILABLE", {}
        self.entities, self.scripted = [], "/messages"
        self.templates = [
            template("obrigado", "Olá, {{1}}! Obrigado pelo pedido {{2}}."),
            template("pronto", "Olá, {{nome}}! Já separamos {{itens}} para você."),
        ]

    @property
    def sent(self):
        return [request.body for request in self.requests if request.path.endswith("/messages")]

    @property
    def listings(self):
        return sum("/message_templates" in each.path and "after=" not in each.path for each in self.requests)

    def follows_script(self, request):
        return request.path.partition("?")[0].endswith(self.scripted)

    def answer(self, request):
        path, _, query = request.path.partition("?")
        if request.headers.get("authorization") != f"Bearer {API_KEY}":
            return 401, {"error": {"code": 190, "message": "private words"}}
        if path.endswith("/messages"):
            self.accepted[message_id := f"wamid.{uuid.uuid4().hex}"] = request.body
            return 200, {"messages": [{"id": message_id}]}
        if path.endswith("/message_templates"):
            page = int(parse_qs(query).get("after", ["0"])[0])
            more = {"next": f"{self.url}/not-followed"} if page + 1 < len(self.templates) else {}
            fields = parse_qs(query)["fields"][0].split(",")
            listed = self.templates[page : page + 1]
            return 200, {
                "data": [{name: each[name] for name in fields if name in each} for each in listed],
                "paging": {"cursors": {"after": str(page + 1)}, **more},
            }
        return 200, {"success": True, "health_status": {"can_send_message": self.health, "entities": self.entities}}


def completion(content, finish_reason="stop", **more):
    return 200, {"choices": [{"finish_reason": finish_reason, "message": {"content": content, **more}}]}


class FakeModel(StandIn):
    def answer(self, request):
        return completion(f"Texto {len(self.requests)} do modelo.")
