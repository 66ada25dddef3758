"""HMAC-SHA256 over `timestamp.body`, keyed with the secret's text."""

import hmac
import re
from collections.abc import Iterable
from datetime import datetime

TOLERANCE_SECONDS = 300
_TIMESTAMP = re.compile(r"[0-9]{1,12}")
_SIGNATURE = re.compile(r"(?:sha256=)?([0-9a-f]{64})")


def sign(secret: str, timestamp: str, body: bytes) -> str:
    return hmac.digest(secret.encode(), timestamp.encode() + b"." + body, "sha256").hex()


def faulty_header(secrets: Iterable[str], timestamp: str, signature: str, body: bytes, now: datetime) -> str | None:
    if not _TIMESTAMP.fullmatch(timestamp) or abs(int(timestamp) - int(now.timestamp())) > TOLERANCE_SECONDS:
        return "X-RB-Timestamp"
    given = _SIGNATURE.fullmatch(signature.lower())
    if given and any(hmac.compare_digest(sign(secret, timestamp, body), given[1]) for secret in secrets):
        return None
    return "X-RB-Signature"
