"""Hands one message to an SMTP server, and tells "not sent" from "maybe sent"."""

import contextlib
import smtplib
import ssl
from dataclasses import dataclass
from datetime import datetime
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP, SMTPUTF8
from email.utils import format_datetime, parseaddr
from enum import StrEnum
from urllib.parse import unquote, urlsplit

from portal.core.text import one_line

CONNECT_SECONDS = 20
REPLY_SECONDS = 120
PORTS = {"smtps": 465, "smtp+starttls": 587, "smtp": 25}


class Trouble(StrEnum):
    NOT_CONFIGURED = "smtp_not_configured"
    UNREACHABLE = "server_unreachable"
    TLS_FAILED = "tls_failed"
    LOGIN_REFUSED = "login_refused"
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


def send(url: str | None, mail: Mail) -> None:
    try:
        sender, recipient = _address(*parseaddr(mail.sender)), _address("", mail.recipient)
    except ValueError:
        raise SmtpError(Trouble.BAD_ADDRESS) from None
    needs_utf8 = not (sender.addr_spec + recipient.addr_spec).isascii()
    data = _as_bytes(mail, sender, recipient, needs_utf8)
    with contextlib.closing(connect(url)) as server:
        if needs_utf8 and not server.has_extn("smtputf8"):
            raise SmtpError(Trouble.BAD_ADDRESS)
        body_started = False
        try:
            _expect(server.mail(sender.addr_spec, ["SMTPUTF8"] if needs_utf8 else []))
            _expect(server.rcpt(recipient.addr_spec))
            body_started = True
            _expect(server.data(data))
        except smtplib.SMTPResponseException as error:
            raise _refusal(error.smtp_code) from None
        except OSError:
            raise SmtpError(Trouble.OUTCOME_UNKNOWN if body_started else Trouble.UNREACHABLE) from None
        with contextlib.suppress(OSError):  # The mail is accepted, whatever becomes of the farewell.
            server.quit()


def connect(url: str | None) -> smtplib.SMTP:
    """Opens a connection: greeted, encrypted if the URL asks, and signed in. It never falls back to plain text."""
    if url is None:
        raise SmtpError(Trouble.NOT_CONFIGURED)
    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or PORTS[parts.scheme]
    with contextlib.ExitStack() as on_failure:
        try:
            if parts.scheme == "smtps":
                server: smtplib.SMTP = smtplib.SMTP_SSL(
                    host, port, timeout=CONNECT_SECONDS, context=ssl.create_default_context()
                )
            else:
                server = smtplib.SMTP(host, port, timeout=CONNECT_SECONDS)
            on_failure.callback(server.close)
            if parts.scheme == "smtp+starttls":
                server.starttls(context=ssl.create_default_context())
            server.ehlo_or_helo_if_needed()
            if parts.username:
                server.login(unquote(parts.username), unquote(parts.password or ""))
        except (OSError, UnicodeError) as error:
            raise _connection_trouble(error) from None
        if server.sock:
            server.sock.settimeout(REPLY_SECONDS)
        on_failure.pop_all()
    return server


def _connection_trouble(error: Exception) -> SmtpError:
    match error:
        case smtplib.SMTPAuthenticationError(smtp_code=code) if code >= 500:
            return SmtpError(Trouble.LOGIN_REFUSED, code)
        case UnicodeError():
            return SmtpError(Trouble.LOGIN_REFUSED)
        case ssl.SSLError() | smtplib.SMTPNotSupportedError():
            return SmtpError(Trouble.TLS_FAILED)
        case smtplib.SMTPResponseException(smtp_code=code):
            return _refusal(code)
    return SmtpError(Trouble.UNREACHABLE)


def _expect(reply: tuple[int, bytes]) -> None:
    if not 200 <= reply[0] < 300:
        raise smtplib.SMTPResponseException(*reply)


def _refusal(code: int) -> SmtpError:
    return SmtpError({4: Trouble.DEFERRED, 5: Trouble.REFUSED}.get(code // 100, Trouble.OUTCOME_UNKNOWN), code)


def _address(name: str, address: str) -> Address:
    local, _, domain = address.rpartition("@")
    return Address(one_line(name), local, domain.encode("idna").decode())


def _as_bytes(mail: Mail, sender: Address, recipient: Address, needs_utf8: bool) -> bytes:
    message = EmailMessage(policy=SMTPUTF8 if needs_utf8 else SMTP)
    message["From"], message["To"], message["Subject"] = sender, recipient, one_line(mail.subject)
    message["Date"], message["Message-ID"] = format_datetime(mail.date), mail.message_id
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(mail.text, cte="quoted-printable")
    message.add_alternative(mail.html, subtype="html", cte="quoted-printable")
    return message.as_bytes()
