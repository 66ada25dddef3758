"""A stand-in for Meta on loopback, which takes 200 ms over each message, and a shop that sends through it."""

import contextlib
import json
import os
import socket
import struct
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from unittest import mock

from benchmarks import rb
from benchmarks.harness import (
    LOOPBACK,
    SENDER,
    add_organization,
    expect,
    fresh_database,
    provision_parts,
    wait_for_none,
    wait_until,
)
from portal.connections.models import Connection
from portal.core.settings import settings

ANSWER_SECONDS = 0.2
SETTINGS = dict.fromkeys(("phone_number_id", "waba_id", "access_token", "app_secret", "verify_token"), "1234567890")
OTHER_NUMBER = "555000555"
TEMPLATE = {
    "name": "obrigada",
    "language": "pt_BR",
    "status": "APPROVED",
    "components": [{"type": "BODY", "text": "Obrigada pela compra, {{1}}!"}],
}
_SO_TIMESTAMP = 29
"""Linux's option, which Python's `socket` does not name."""
_TIMEVAL = struct.Struct("ll")


class Meta(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        self.socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
        self.calls: list[tuple[str, float]] = []
        self.arrivals: defaultdict[str, list[float]] = defaultdict(list)
        """By number, when the kernel received each call. A pause of this process would bunch the times in `calls`."""
        self.is_hanging, self.hung, self.is_back = False, 0, threading.Event()
        """For the number `OTHER_NUMBER`, whose calls are not recorded."""

    def open_shop(self, offset_minutes: int) -> Connection:
        """In an empty database. Each sale gets one template message."""
        self.calls.clear()
        fresh_database()
        return self.add_shop("aurora", offset_minutes)

    def open_chain(self, shops: int, offset_minutes: int) -> Connection:
        """Like `open_shop`, for one organization whose shops each have a number."""
        self.calls.clear()
        fresh_database()
        names = [str(shop) for shop in range(1, shops + 1)]
        sender = {"provider": "meta", "agent": {"name": "Aurora"}}
        organization_id = provision_parts(
            "aurora",
            connection={"rb_aces_id": "70", "companies": {name: {"name": name, "sender": name} for name in names}},
            senders=[sender | {"name": name, "settings": SETTINGS | {"phone_number_id": name * 9}} for name in names],
            automations=[_thanks(offset_minutes) | {"shop_sender": True}],
        )
        return rb.switch_on(organization_id)

    def add_shop(self, slug: str, offset_minutes: int, **settings: str) -> Connection:
        thanks = _thanks(offset_minutes) | {"sender": SENDER}
        return rb.switch_on(add_organization(slug, thanks, provider="meta", settings=SETTINGS | settings))

    def wait_for_calls(self, sales: int) -> list[float]:
        """When each sale's message came. Every customer must have got exactly one, and the portal must know."""
        wait_until(lambda: len(self.calls) >= sales, f"{sales} calls")
        wait_for_none("sends WHERE next_try_at IS NOT NULL")
        expect("SELECT count(DISTINCT provider_message_id) FROM sends WHERE state = 'sent'", sales)
        calls = sorted(self.calls)
        if [phone for phone, _ in calls] != [rb.phone_of(number) for number in range(sales)]:
            raise AssertionError("Some customer got no message, or two")
        return [called_at for _, called_at in calls]


def _thanks(offset_minutes: int) -> dict[str, Any]:
    step = {"offset_minutes": offset_minutes, "template": {"name": "obrigada", "parameters": ["{nome}"]}}
    return {"name": "Obrigada", "trigger": "venda_convertida", "active": True, "steps": [step]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Meta

    def handle_one_request(self) -> None:
        _, self._stamps, _, _ = self.connection.recvmsg(1, socket.CMSG_SPACE(_TIMEVAL.size), socket.MSG_PEEK)
        super().handle_one_request()

    def do_GET(self) -> None:
        self._answer({"data": [TEMPLATE]})

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if OTHER_NUMBER not in self.path:
            seconds, microseconds = _TIMEVAL.unpack(self._stamps[0][2])
            self.server.arrivals[self.path].append(seconds + microseconds / 1e6)
            self.server.calls.append((message["to"], time.perf_counter()))
        elif self.server.is_hanging:
            self.server.hung += 1
            self.server.is_back.wait()
            self.close_connection = True
            return
        time.sleep(ANSWER_SECONDS)
        self._answer({"messages": [{"id": f"wamid.{uuid.uuid4()}"}]})

    def _answer(self, document: object) -> None:
        body = json.dumps(document).encode()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextlib.contextmanager
def stand_in() -> Iterator[Meta]:
    with Meta() as server, mock.patch.dict(os.environ, META_GRAPH_URL=f"http://{LOOPBACK}:{server.server_port}"):
        settings.cache_clear()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.is_back.set()
            server.shutdown()
