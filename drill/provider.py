"""An Evolution API that misbehaves, and keeps its own record of what reached customers."""

import contextlib
import json
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from typing import Any, cast

import httpx

Reply = tuple[int, Any] | None
"""A status and a body, or None to drop the connection."""


class Conduct(Enum):
    ACCEPT = auto()
    DAWDLE = auto()
    HANG = auto()
    DELIVER_AND_DROP = auto()
    DELIVER_AND_FAIL = auto()
    DROP = auto()
    NO_SUCH_NUMBER = auto()
    DISCONNECTED = auto()
    OUT_OF_SERVICE = auto()

    @property
    def delivers(self) -> bool:
        return self not in (Conduct.DROP, Conduct.NO_SUCH_NUMBER, Conduct.DISCONNECTED, Conduct.OUT_OF_SERVICE)


ODDS = dict.fromkeys(Conduct, 2) | {Conduct.ACCEPT: 74, Conduct.DAWDLE: 15, Conduct.HANG: 1, Conduct.OUT_OF_SERVICE: 0}
FAILURES: dict[Conduct, Reply] = {
    Conduct.DELIVER_AND_DROP: None,
    Conduct.DELIVER_AND_FAIL: (502, "Bad Gateway"),
    Conduct.DROP: None,
    Conduct.NO_SUCH_NUMBER: (400, {"response": {"message": [{"exists": False}]}}),
    Conduct.DISCONNECTED: (500, {"response": {"message": "Connection Closed"}}),
    Conduct.OUT_OF_SERVICE: (429, {"error": "Too Many Requests"}),
}


@dataclass
class Call:
    phone: str
    conduct: Conduct
    arrived_at: float
    answered_at: float | None = None
    """Noted before the answer is written, so whatever the answer causes comes later."""


class Provider(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, seed: int, hang_seconds: float) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls: dict[str, list[Call]] = defaultdict(list)
        self.ambushes: dict[str, Callable[[], None]] = {}
        """By text, what to do while its first call is held. That call then fails in a way that invites a retry."""
        self.sprung = 0
        self.always: Conduct | None = None
        """While set, it leaves nothing to chance."""
        self._seed = seed
        self._delays = {Conduct.DAWDLE: 1.0, Conduct.HANG: hang_seconds}
        self._unread: set[object] = set()
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        with self:
            try:
                yield
            finally:
                self.shutdown()

    def is_in_a_call(self) -> bool:
        with self._changed:
            return any(calls[-1].answered_at is None for calls in self.calls.values())

    def catch_up(self) -> None:
        """Returns when every call that has been made is on the record."""
        httpx.get(self.url, timeout=None, trust_env=False)  # Connections are accepted in order.
        with self._changed:
            self._changed.wait_for(lambda: not self._unread)

    def take(self, connection: object, phone: str, text: str) -> Reply:
        with self._changed:
            ambush = self.ambushes.pop(text, None)
            # Seeded by the message, since the order of calls differs from run to run.
            [drawn] = Random(f"{self._seed} {text} {len(self.calls[text])}").choices(list(ODDS), list(ODDS.values()))
            call = Call(f"+{phone}", Conduct.DISCONNECTED if ambush else self.always or drawn, time.time())
            self.calls[text].append(call)
            self.sprung += ambush is not None
            self._note_read(connection)
        if ambush:
            ambush()
        time.sleep(self._delays.get(call.conduct, 0))
        call.answered_at = time.time()
        return FAILURES.get(call.conduct, (201, {"key": {"id": uuid.uuid4().hex}}))

    def process_request(self, request: Any, client_address: Any) -> None:
        with self._changed:
            self._unread.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        self._note_read(request)
        super().shutdown_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Callers are killed in mid-call. An ambush that fails shows as an unacknowledged event."""

    def _note_read(self, connection: object) -> None:
        with self._changed:
            self._unread.discard(connection)
            self._changed.notify_all()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if cast(Provider, self.server).always is Conduct.OUT_OF_SERVICE:
            self._answer(502, "Bad Gateway")
        else:
            self._answer(200, {"instance": {"state": "open"}})

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if reply := cast(Provider, self.server).take(self.request, message["number"], message["text"]):
            self._answer(*reply)

    def _answer(self, status: int, body: Any) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass
