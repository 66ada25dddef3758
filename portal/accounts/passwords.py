"""Password hashing, with argon2."""

import functools
import secrets
import threading

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from portal.accounts.rules import MAX_PASSWORD_LENGTH, MIN_PASSWORD_LENGTH
from portal.core.errors import RefusedError
from portal.core.i18n import _

# OWASP's smallest profile, two at a time: a flood of sign-ins cannot exhaust a small server's memory.
_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
_turns = threading.Semaphore(2)


def hash_password(password: str) -> str:
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        limits = {"least": MIN_PASSWORD_LENGTH, "most": MAX_PASSWORD_LENGTH}
        raise RefusedError(_("A password has from %(least)d to %(most)d characters.", **limits), field="password")
    with _turns:
        return _hasher.hash(password)


def matches(password: str, stored: str | None) -> bool:
    """Takes as long without a stored hash as with one, so timing does not tell which accounts exist."""
    try:
        with _turns:
            return _hasher.verify(stored or _decoy(), password)
    except VerificationError:
        return False


@functools.cache
def _decoy() -> str:
    return _hasher.hash(secrets.token_hex())
