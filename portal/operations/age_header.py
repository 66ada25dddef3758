"""Lets pyrage stream a file that is encrypted to a passphrase, which by itself it does only in memory.

An age file (c2sp.org/age) is a header, which holds the file's key wrapped for each recipient, and a body that depends
on that key alone. So pyrage streams the body for a throw-away key pair, and this exchanges the header.
"""

import base64
import hashlib
import hmac
import os
import re
from typing import IO

import pyrage
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

VERSION = b"age-encryption.org/v1"
WORK_FACTOR, MOST_WORK = 18, 22
"""Powers of two. They are what the `age` program writes, and the most that it accepts."""
MOST_BYTES = 1 << 20
_NONCE = bytes(12)
_OAEP = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), VERSION + b"/ssh-rsa")
_BASE64 = rb"([A-Za-z0-9+/]{%d})"
_SCRYPT = re.compile(
    re.escape(VERSION) + rb"\n-> scrypt %b ([1-9]\d?)\n%b\n--- %b\n" % (_BASE64 % 22, _BASE64 % 43, _BASE64 % 43)
)


class DamagedError(Exception):
    pass


class WrongPassphraseError(Exception):
    pass


def read(file: IO[bytes]) -> bytes:
    """Reads the header, and leaves the file at the body."""
    header = bytearray()
    while line := file.readline(MOST_BYTES - len(header)):
        header += line
        if line.startswith(b"--- "):
            return bytes(header)
    raise DamagedError


def needs_passphrase(header: bytes) -> bool:
    return header.startswith(VERSION + b"\n-> scrypt ")


class Exchange:
    """A throw-away key pair. It is RSA, which is the kind of recipient whose wrapping is a single call."""

    def __init__(self, passphrase: str) -> None:
        self._passphrase = passphrase.encode(errors="surrogateescape")
        self._key = rsa.generate_private_key(65537, 2048)
        public = self._key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
        private = self._key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
        self._arguments = b"ssh-rsa " + _encode(hashlib.sha256(_decode(public.split()[1])).digest()[:4])
        self.recipient = pyrage.ssh.Recipient.from_str(public.decode())
        self.identity = pyrage.ssh.Identity.from_buffer(private)

    def to_passphrase(self, header: bytes) -> bytes:
        """The passphrase's header, for the one that pyrage wrote to `recipient`."""
        wrapped = header.partition(b"\n-> %b\n" % self._arguments)[2].partition(b"\n-")[0]
        file_key, salt = self._key.decrypt(_decode(wrapped.replace(b"\n", b"")), _OAEP), os.urandom(16)
        rewrapped = self._cipher(salt, WORK_FACTOR).encrypt(_NONCE, file_key, None)
        return _header(file_key, b"scrypt %b %d" % (_encode(salt), WORK_FACTOR), rewrapped)

    def from_passphrase(self, header: bytes) -> bytes:
        """A header that pyrage opens with `identity`, for the passphrase's."""
        if not (found := _SCRYPT.fullmatch(header)) or int(found[2]) > MOST_WORK:
            raise DamagedError
        salt, work, wrapped = _decode(found[1]), int(found[2]), _decode(found[3])
        try:
            file_key = self._cipher(salt, work).decrypt(_NONCE, wrapped, None)
        except InvalidTag:
            raise WrongPassphraseError from None
        if not hmac.compare_digest(header, _header(file_key, b"scrypt %b %d" % (_encode(salt), work), wrapped)):
            raise DamagedError
        return _header(file_key, self._arguments, self._key.public_key().encrypt(file_key, _OAEP))

    def _cipher(self, salt: bytes, work: int) -> ChaCha20Poly1305:
        return ChaCha20Poly1305(Scrypt(VERSION + b"/scrypt" + salt, 32, 1 << work, 8, 1).derive(self._passphrase))


def _header(file_key: bytes, arguments: bytes, wrapped: bytes) -> bytes:
    text = _encode(wrapped)
    lines = (text[start : start + 64] for start in range(0, len(text) + 1, 64))
    signed = b"\n".join([VERSION, b"-> " + arguments, *lines, b"---"])
    mac = hmac.digest(HKDF(hashes.SHA256(), 32, None, b"header").derive(file_key), signed, "sha256")
    return b"%b %b\n" % (signed, _encode(mac))


def _encode(data: bytes) -> bytes:
    return base64.b64encode(data).rstrip(b"=")


def _decode(text: bytes) -> bytes:
    return base64.b64decode(text + b"=" * (-len(text) % 4))
