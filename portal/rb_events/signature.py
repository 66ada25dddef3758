"""HMAC-SHA256 over `timestamp.body`, keyed with the secret's text."""

import hmac
import re
from collections.abc import Iterable
from datetime import datetime

TOLERANCE_SECONDS = 300
MAX_TIMESTAMP_DIGITS = 12
PATTERN = "(?:[sS][hH][aA]256=)?([0-9a-fA-F]{64})"
_TIMESTAMP = re.compile(f"[0-9]{{1,{MAX_TIMESTAMP_DIGITS}}}")
_SIGNATURE = re.compile(PATTERN)


def sign(secret: str, timestamp: str, body: bytes) -> str:
    # Not `hmac.digest`, which hands the GIL to another thread for however short a body.
    return hmac.new(secret.encode(), timestamp.encode() + b"." + body, "sha256").hexdigest()


def faulty_header(secrets: Iterable[str], timestamp: str, signature: str, body: bytes, now: datetime) -> str | None:
    if not _TIMESTAMP.fullmatch(timestamp) or abs(int(timestamp) - int(now.timestamp())) > TOLERANCE_SECONDS:
        return "X-RB-Timestamp"
    given = _SIGNATURE.fullmatch(signature)
    if given and any(hmac.compare_digest(sign(secret, timestamp, body), given[1].lower()) for secret in secrets):
        return None
    return "X-RB-Signature"
