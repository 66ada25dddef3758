"""Secrets at rest: AES-256-GCM, tagged with the key's version and bound to the place they belong."""

import base64
import hashlib
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from portal.core.errors import SetupError
from portal.core.settings import settings

NONCE_BYTES = 12


def encrypt(key: bytes, text: str, place: str = "") -> bytes:
    nonce = os.urandom(NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, text.encode(), place.encode())


def decrypt(key: bytes, data: bytes, place: str = "") -> str:
    return AESGCM(key).decrypt(data[:NONCE_BYTES], data[NONCE_BYTES:], place.encode()).decode()


def seal(secret: str, place: str) -> str:
    """Encrypts a value for one `place` (table, row and purpose), so a copy in another row does not open."""
    sealed = encrypt(settings().encryption_key.get_secret_value(), secret, place)
    return f"{settings().encryption_key_version}:{base64.b64encode(sealed).decode()}"


def unseal(stored: str, place: str) -> str:
    version, _, encoded = stored.partition(":")
    if (key := settings().key(version)) is None:
        raise SetupError(f"{place} was encrypted with key version {version}, which is not configured.")
    try:
        return decrypt(key, base64.b64decode(encoded), place)
    except (InvalidTag, ValueError):
        raise SetupError(f"{place} does not open with the key configured for version {version}.") from None


def reseal(stored: str, place: str) -> str:
    """The same secret under the current key."""
    return seal(unseal(stored, place), place)


def version_of(stored: str) -> str:
    return stored.partition(":")[0]


def digest(token: str) -> bytes:
    """What is stored in place of a random token that only needs to be recognised."""
    return hashlib.sha256(token.encode(errors="replace")).digest()
