"""An SMTP server on loopback that keeps every message in a folder and delivers none."""

import asyncio
import contextlib
import email
import email.policy
import secrets
import socket
import sys
from datetime import UTC, datetime
from pathlib import Path

from aiosmtpd.smtp import SMTP, Envelope, Session

from portal.local.folder import write_private
from portal.local.supervisor import Part, say


def part(listener: socket.socket, folder: Path) -> Part:
    """The caller keeps the socket open, so the address outlives a restart of the sink."""
    command = [sys.executable, "-P", "-m", __name__, str(listener.fileno()), str(folder)]
    return Part("mail", command, pass_fds=[listener.fileno()])


def readable(raw: bytes) -> str:
    """Decodes a message, since transfer encodings fold long lines and escape "=", which breaks a copied link."""
    message = email.message_from_bytes(raw, policy=email.policy.default)
    headers = [f"{name}: {message[name]}" for name in ("From", "To", "Date", "Subject") if name in message]
    body = message.get_body(("plain", "html"))
    try:
        text = body.get_content() if body else ""
    except LookupError:
        text = "(The character set is unknown. See the .eml file.)"
    return "\n".join([*headers, "", *text.splitlines(), ""])


class Sink:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:  # noqa: N802
        raw = envelope.original_content or b""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        file = self._folder / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{secrets.token_hex(2)}.txt"
        write_private(file, readable(raw).encode(errors="replace"))
        write_private(file.with_suffix(".eml"), raw)
        say(f"An e-mail was captured, not delivered: {file}")
        return "250 Saved"


async def _serve(listener: socket.socket, folder: Path) -> None:
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(Sink(folder), hostname="localhost", enable_SMTPUTF8=True), sock=listener
    )
    await server.serve_forever()


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(_serve(socket.socket(fileno=int(sys.argv[1])), Path(sys.argv[2])))
