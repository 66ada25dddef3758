"""Hands one message to an SMTP server, and tells "not sent" from "maybe sent"."""

import contextlib
import re
import smtplib
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP, SMTPUTF8
from email.utils import format_datetime, parseaddr
from enum import StrEnum
from ipaddress import ip_address
from urllib.parse import unquote_to_bytes, urlsplit

from portal.core.deadlines import MAIL_SECONDS
from portal.core.mailboxes import mailbox
from portal.core.text import one_line
from portal.providers.smtp_client import Client

PORTS = {"smtps": 465, "smtp+starttls": 587, "smtp": 25}
ALREADY_SIGNED_IN = 503
_LEADING_DOT = re.compile(rb"(?m)^\.")


class Trouble(StrEnum):
    NOT_CONFIGURED = "smtp_not_configured"
    UNREACHABLE = "server_unreachable"
    TLS_FAILED = "tls_failed"
    LOGIN_REFUSED = "login_refused"
    LOGIN_NOT_OFFERED = "login_not_offered"
    DEFERRED = "deferred"
    REFUSED = "refused"
    BAD_ADDRESS = "address_not_supported"
    OUTCOME_UNKNOWN = "outcome_unknown"

    @property
    def is_temporary(self) -> bool:
        return self in (Trouble.UNREACHABLE, Trouble.DEFERRED)


class SmtpError(Exception):
    """Carries a code and never the server's words, which may quote an address or a credential."""

    def __init__(self, trouble: Trouble, reply_code: int | None = None) -> None:
        super().__init__(trouble)
        self.trouble, self.reply_code = trouble, reply_code


@dataclass(frozen=True)
class Mail:
    sender: str
    recipient: str
    subject: str
    text: str
    html: str
    token: str
    """Makes the Message-ID, which every attempt at this mail repeats."""
    date: datetime

    @property
    def message_id(self) -> str:
        return f"<{self.token}@{parseaddr(self.sender)[1].rpartition('@')[2] or 'localhost'}>"


def send(url: str | None, mail: Mail, own_name: str | None = None) -> None:
    try:
        sender, recipient = mailbox(*parseaddr(mail.sender)), mailbox("", mail.recipient)
    except ValueError:
        raise SmtpError(Trouble.BAD_ADDRESS) from None
    needs_utf8 = not (sender.addr_spec + recipient.addr_spec).isascii()
    data = _as_bytes(mail, sender, recipient, needs_utf8)
    with contextlib.closing(connect(url, own_name)) as server:
        if needs_utf8 and not server.has_extn("smtputf8"):
            raise SmtpError(Trouble.BAD_ADDRESS)
        with _failing_as(Trouble.UNREACHABLE):
            _expect(server.mail(sender.addr_spec, ["SMTPUTF8"] if needs_utf8 else []))
            _expect(server.rcpt(recipient.addr_spec))
            _expect(server.docmd("DATA"), range(354, 355))
        with _failing_as(Trouble.OUTCOME_UNKNOWN):
            server.send(_LEADING_DOT.sub(b"..", data) + b".\r\n")
            _expect(server.getreply())
        with contextlib.suppress(OSError):  # The mail is accepted, whatever becomes of the farewell.
            server.quit()


def connect(url: str | None, own_name: str | None = None) -> Client:
    """Opens a connection: greeted, signed in, and encrypted if the URL asks or a password can be protected.

    It never falls back to plain text, and it is cut after MAIL_SECONDS.
    """
    if url is None:
        raise SmtpError(Trouble.NOT_CONFIGURED)
    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or PORTS[parts.scheme]
    with contextlib.ExitStack() as on_failure, _failing_as(Trouble.UNREACHABLE):
        tls = ssl.create_default_context() if parts.scheme == "smtps" else None
        server = Client(host, port, own_name, MAIL_SECONDS, tls)
        on_failure.callback(server.close)
        server.ehlo_or_helo_if_needed()
        if parts.scheme == "smtp+starttls" or (parts.username and not tls and server.has_extn("starttls")):
            _start_tls(server)
        if parts.username:
            _sign_in(server, parts.username, parts.password or "")
        on_failure.pop_all()
    return server


def greeting_name(public_url: str, sender: str) -> str:
    """The name to greet with: the public host. A loopback address names nobody, so the sender's domain stands in."""
    host = urlsplit(public_url).hostname or ""
    try:
        address = ip_address(host)
    except ValueError:
        return host.encode("idna").decode()
    if address.is_loopback:
        return mailbox(*parseaddr(sender)).domain
    return f"[IPv6:{address}]" if address.version == 6 else f"[{address}]"


def _start_tls(server: Client) -> None:
    if not server.has_extn("starttls"):
        raise SmtpError(Trouble.TLS_FAILED)
    with _failing_as(Trouble.UNREACHABLE, refused=Trouble.TLS_FAILED):
        server.starttls(context=ssl.create_default_context())
    server.ehlo_or_helo_if_needed()


def _sign_in(server: Client, user: str, password: str) -> None:
    if not server.mechanisms:
        raise SmtpError(Trouble.LOGIN_NOT_OFFERED)
    with _failing_as(Trouble.UNREACHABLE, refused=Trouble.LOGIN_REFUSED):
        reply = server.sign_in(unquote_to_bytes(user), unquote_to_bytes(password))
        if reply[0] != ALREADY_SIGNED_IN:
            _expect(reply)


@contextlib.contextmanager
def _failing_as(broken: Trouble, refused: Trouble = Trouble.REFUSED) -> Iterator[None]:
    """Names a stage's failures: `refused` for a 5xx, and `broken` for a drop, a time-out or a senseless reply."""
    try:
        yield
    except smtplib.SMTPResponseException as error:
        raise SmtpError(
            {4: Trouble.DEFERRED, 5: refused}.get(error.smtp_code // 100, broken), error.smtp_code
        ) from None
    except (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError):  # A drop, not a fault of TLS itself.
        raise SmtpError(broken) from None
    except ssl.SSLError:  # Only from a handshake: later, smtplib reports it as a drop.
        raise SmtpError(Trouble.TLS_FAILED) from None
    except (OSError, ValueError):  # The latter is a host name or a challenge that cannot be encoded or decoded.
        raise SmtpError(broken) from None


def _expect(reply: tuple[int, bytes], codes: range = range(200, 300)) -> None:
    if reply[0] not in codes:
        raise smtplib.SMTPResponseException(*reply)


def _as_bytes(mail: Mail, sender: Address, recipient: Address, needs_utf8: bool) -> bytes:
    message = EmailMessage(policy=SMTPUTF8 if needs_utf8 else SMTP)
    message["From"], message["To"], message["Subject"] = sender, recipient, one_line(mail.subject)
    message["Date"], message["Message-ID"] = format_datetime(mail.date), mail.message_id
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(mail.text, cte="quoted-printable")
    message.add_alternative(mail.html, subtype="html", cte="quoted-printable")
    return message.as_bytes()
