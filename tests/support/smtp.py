"""A real SMTP server on loopback that accepts, defers, refuses or hangs up."""

import email
import email.policy
from collections import deque

from aiosmtpd.controller import Controller

from tests.support.ports import reserve_port
from tests.support.processes import PATIENCE


class MailServer:
    """Each mail meets the next of `script`: "defer", "refuse", "refuse body", "hang up" or "hang up on body"."""

    def __init__(self, **options):
        self.received, self.script, self._act = [], deque(), None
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
