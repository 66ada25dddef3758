"""What `smtplib` lacks: a deadline for the whole conversation, a cap on what the server says, and UTF-8 passwords."""

import base64
import contextlib
import hmac
import smtplib
import socket
import ssl
import threading
import time

CONNECT_SECONDS = 20
"""For each of the host's addresses."""
REPLY_SECONDS = 120
"""For each reply. That includes the greeting, which some servers delay to put off spammers."""
MAX_REPLY_BYTES = 64 * 1024
"""For all replies together, counted afresh after STARTTLS."""
MECHANISMS = ("CRAM-MD5", "PLAIN", "LOGIN")
GO_ON = 334


class Client(smtplib.SMTP):
    """A connection that is cut `seconds` after it began. With `tls`, it is encrypted from its first byte."""

    def __init__(self, host: str, port: int, own_name: str | None, seconds: float, tls: ssl.SSLContext | None) -> None:
        self._deadline, self._tls = time.monotonic() + seconds, tls
        self._cleanup = contextlib.ExitStack()
        try:
            super().__init__(host, port, own_name)
        except BaseException:
            self.close()
            raise

    @property
    def is_encrypted(self) -> bool:
        return isinstance(self.sock, ssl.SSLSocket)

    @property
    def mechanisms(self) -> list[str]:
        """The ways to sign in that both sides know."""
        return [name for name in MECHANISMS if name in self.esmtp_features.get("auth", "").upper().split()]

    def sign_in(self, user: bytes, password: bytes) -> tuple[int, bytes]:
        """Tries each mechanism, since servers offer some that an account cannot use. Returns the last reply."""
        for mechanism in self.mechanisms:
            if mechanism == "PLAIN":
                code, text = self.docmd("AUTH PLAIN", _encoded(b"\0" + user + b"\0" + password))
            elif mechanism == "LOGIN":
                code, text = self.docmd("AUTH LOGIN", _encoded(user))
                if code == GO_ON:
                    code, text = self.docmd(_encoded(password))
            else:
                code, text = self.docmd("AUTH CRAM-MD5")
                if code == GO_ON:
                    proof = hmac.digest(password, base64.b64decode(text), "md5").hex()
                    code, text = self.docmd(_encoded(user + b" " + proof.encode()))
            if code < 400:
                break
        return code, text

    def getreply(self) -> tuple[int, bytes]:
        if self.file is None and self.sock:  # At first, and again after STARTTLS.
            self.file = _Replies(self.sock)
        return super().getreply()

    def close(self) -> None:
        self._cleanup.close()
        super().close()

    def _get_socket(self, host: str, port: int, timeout: object) -> socket.socket:
        plain = self._reach(host, port)
        plain.settimeout(REPLY_SECONDS)
        # A timeout applies to each read, which a dripping server renews. Shutting a duplicate ends TLS reads too.
        timer = threading.Timer(self._deadline - time.monotonic(), _cut, [self._cleanup.enter_context(plain.dup())])
        timer.daemon = True
        timer.start()
        self._cleanup.callback(timer.join)
        self._cleanup.callback(timer.cancel)
        return self._tls.wrap_socket(plain, server_hostname=host) if self._tls else plain

    def _reach(self, host: str, port: int) -> socket.socket:
        """Tries the host's addresses while there is time. Eight silent ones would outlast the deadline."""
        for *_, address in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
            if (seconds := min(CONNECT_SECONDS, self._deadline - time.monotonic())) > 0:
                with contextlib.suppress(OSError):
                    return socket.create_connection((str(address[0]), port), seconds)
        raise ConnectionError


class _Replies:
    """Reads whole lines up to the cap. A line that is cut short or too long is a broken connection, not a reply."""

    def __init__(self, connection: socket.socket) -> None:
        self._file, self._bytes_left = connection.makefile("rb"), MAX_REPLY_BYTES

    def readline(self, limit: int) -> bytes:
        line = self._file.readline(min(limit - 1, self._bytes_left))
        self._bytes_left -= len(line)
        if not line.endswith(b"\n"):
            raise ConnectionError
        return line

    def close(self) -> None:
        self._file.close()


def _encoded(answer: bytes) -> str:
    return base64.b64encode(answer).decode()


def _cut(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
