"""One server that plays Meta and Evolution API, misbehaves, and keeps its own record of what reached customers."""

import contextlib
import json
import re
import threading
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from typing import Any, cast
from urllib.parse import urlsplit

import httpx

from drill.chains import EVOLUTION, META, PROVIDER_OF, read_text
from drill.database import PATIENCE_SECONDS, StuckError
from drill.evidence import Call, Conduct, Event, Key
from drill.protocols import BAD_GATEWAY, Reply, protocol_of

_EITHER = {Conduct.HANG: 1, Conduct.DAWDLE: 10, Conduct.DISCONNECTED: 1} | dict.fromkeys(
    (Conduct.DELIVER_AND_DROP, Conduct.DELIVER_AND_FAIL, Conduct.DROP, Conduct.NO_SUCH_NUMBER), 2
)
MISCONDUCTS = {META: _EITHER | {Conduct.ACCEPT_AND_FAIL: 2}, EVOLUTION: _EITHER}
"""Each with its odds against `ACCEPT_ODDS`."""
ACCEPT_ODDS = 80
DAWDLE_SECONDS = 0.5
RECEIPTS = (("delivered",), ("read", "delivered"), (), (), (), ())
"""What may follow a delivery. Receipts come in any order."""
_NUMBER = re.compile("|".join(PROVIDER_OF))


class Provider(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, seed: int, hang_seconds: float, rarity: int = 1) -> None:
        """`rarity` divides the odds of each misconduct."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls: dict[Key, list[Call]] = defaultdict(list)
        self.taken: Counter[str] = Counter()
        """By number, the calls so far."""
        self.turned_away: Counter[str] = Counter()
        """By number, the calls and questions that met an outage."""
        self.ambushes: dict[Key, Event] = {}
        """The stop to post while a message's first call is held. That call then fails in a way that invites a retry."""
        self.post: Callable[[Event], object] = lambda event: None
        self.post_later: Callable[[Event], object] = lambda event: None
        self.forced: dict[str, Conduct] = {}
        """By number, a conduct that leaves nothing to chance."""
        self.may_hang = True
        self.open_calls = 0
        self._seed, self._rarity = seed, rarity
        self._delays = {Conduct.DAWDLE: DAWDLE_SECONDS, Conduct.HANG: hang_seconds}
        self._untried = {provider: list(odds) for provider, odds in MISCONDUCTS.items()}
        self._trap: tuple[threading.Event, threading.Event] | None = None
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

    @contextlib.contextmanager
    def holding_the_next_call(self) -> Iterator[threading.Event]:
        """Answers it only after the block. The event says that it has come."""
        caught, released = self._trap = threading.Event(), threading.Event()
        try:
            yield caught
        finally:
            self._trap = None
            released.set()

    def catch_up(self) -> None:
        """Returns when every call that has been made is on the record."""
        httpx.get(self.url, timeout=PATIENCE_SECONDS, trust_env=False)  # Connections are accepted in order.
        with self._changed:
            if not self._changed.wait_for(lambda: not self._unread, PATIENCE_SECONDS):
                raise StuckError("A call to the provider was begun and never finished.")

    def answer(self, number: str, path: str) -> Reply:
        if self.forced.get(number) is not Conduct.OUT_OF_SERVICE:
            return 200, protocol_of(number).state(path)
        self.turned_away[number] += 1
        return BAD_GATEWAY

    def take(self, connection: object, number: str, message: Any) -> Reply:
        protocol, message_id = protocol_of(number), uuid.uuid4().hex
        phone, text = protocol.read(message)
        key, edition = read_text(text)
        with self._changed:
            # Seeded by the message, since the order of calls differs from run to run.
            random = Random(f"{self._seed} {key} {len(self.calls[key])}")
            stop, trap, self._trap = self.ambushes.pop(key, None), self._trap, None
            conduct = Conduct.DISCONNECTED if stop else self._choose(number, random)
            self.calls[key].append(call := Call(number, phone, edition, conduct, time.time()))
            self.taken[number] += 1
            self.turned_away[number] += conduct is Conduct.OUT_OF_SERVICE
            self.open_calls += 1
            self._note_read(connection)
        try:
            if trap:
                trap[0].set()
                trap[1].wait()
            if stop:
                self.post(stop)
                call.met = stop.kind
            time.sleep(self._delays.get(conduct, 0))
            call.answered_at = time.time()
            for status in self._receipts(conduct, random):  # They race the answer.
                body = protocol.receipt(number, message, message_id, status)
                about: Any = {"receipt_of": key, "names_its_call": protocol.receipts_name_their_call}
                self.post_later(Event(f"{message_id} {status}", status, key.organization, body, number, **about))
        finally:
            with self._changed:
                self.open_calls -= 1
        return protocol.failures.get(conduct, protocol.accepted(message_id))

    def _choose(self, number: str, random: Random) -> Conduct:
        if forced := self.forced.get(number):
            return forced
        provider = PROVIDER_OF[number]
        if self._untried[provider] and self.taken[number] % 3 == 2:  # So that no seed leaves one out.
            return self._untried[provider].pop(0)
        odds = MISCONDUCTS[provider] | {Conduct.ACCEPT: ACCEPT_ODDS * self._rarity}
        [conduct] = random.choices(list(odds), list(odds.values()))
        return Conduct.ACCEPT if conduct is Conduct.HANG and not self.may_hang else conduct

    def _receipts(self, conduct: Conduct, random: Random) -> tuple[str, ...]:
        if conduct is Conduct.ACCEPT_AND_FAIL:
            return ("failed",)
        if conduct is Conduct.DELIVER_AND_DROP:
            return ("delivered",)
        return random.choice(RECEIPTS) if conduct.delivers else ()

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
        if number := self._authorized_number():
            self._answer(cast(Provider, self.server).answer(number, urlsplit(self.path).path))

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if number := self._authorized_number():
            self._answer(cast(Provider, self.server).take(self.request, number, message))

    def _authorized_number(self) -> str | None:
        """Refuses a request that names no number, or that has another number's credentials."""
        if (found := _NUMBER.search(self.path)) is None:
            self._answer((404, "Not Found"))
        elif protocol_of(found[0]).is_authorized(found[0], self.headers):
            return found[0]
        else:
            self._answer(protocol_of(found[0]).unauthorized)
        return None

    def _answer(self, reply: Reply) -> None:
        if reply:
            data = json.dumps(reply[1]).encode()
            self.send_response(reply[0])
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass
