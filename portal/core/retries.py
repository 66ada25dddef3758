"""How long to wait before trying again, and when to stop trying."""

from datetime import timedelta

MAX_ATTEMPTS = 8


def wait_after(failures: int) -> timedelta:
    """The wait before a retry: 5 s, 15 s, 45 s and so on, up to an hour. Eight attempts span about 90 minutes."""
    return timedelta(seconds=min(5 * 3 ** (min(failures, MAX_ATTEMPTS) - 1), 3600))
