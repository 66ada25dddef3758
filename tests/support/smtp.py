"""A real SMTP server on loopback that accepts, defers, refuses or hangs up."""

import contextlib
import email
import email.policy
import socket
import threading
from collections import deque

from aiosmtpd.controller import Controller

from tests.support.ports import reserve_port
from tests.support.processes import PATIENCE


class MailServer:
    """Each mail meets the next of `script`: "defer", "refuse", "refuse body", "hang up" or "hang up on body"."""

    def __init__(self, **options):
        self.received, self.script, self._act = [], deque(), None
        self.greetings = []
        self.port = reserve_port(self)
        self._controller = Controller(self, "127.0.0.1", self.port, ready_timeout=PATIENCE, **options)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *error):
        self._controller.stop()

    def to(self, address):
        return [message for recipients, message in self.received if address in recipients]

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        self.greetings.append(session.host_name)
        self._act = self.script.popleft() if self.script else None
        if self._act == "hang up":
            server.transport.abort()
        envelope.rcpt_tos.append(address)
        return {"defer": "451 later, private words", "refuse": "550 never, private words"}.get(self._act, "250 OK")

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self._act == "refuse body":
            return "554 private words"
        self.received.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        if self._act == "hang up on body":
            server.transport.abort()
        return "250 OK"


class RawMailServer:
    """For what no real server would do. It greets and gives `replies`, one for each line or body, and then hangs up.

    A reply is a text, or a function that takes over the socket.
    """

    def __init__(self, *replies):
        self.heard, self._replies = [], replies
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._thread.join(PATIENCE)
        self._listener.close()

    def _serve(self):
        connection, _ = self._listener.accept()
        with contextlib.suppress(OSError), connection, connection.makefile("rb") as lines:
            for reply in self._replies:
                if callable(reply):
                    reply(connection)
                else:
                    connection.sendall(f"{reply}\r\n".encode())
                self.heard.append(lines.readline())
                while reply == "354 Go on" and lines.readline() not in (b".\r\n", b""):
                    pass
