"""Bounds the temporary files that hold bodies and answers."""

from collections import Counter
from collections.abc import Hashable

from werkzeug.exceptions import ServiceUnavailable

MOST_BYTES = 2**30
"""For one process."""


class Disk:
    def __init__(self) -> None:
        self.used: Counter[Hashable] = Counter()


class Allowance:
    """One request's use of its owner's share of the disk, until its `with` block ends."""

    def __init__(self, disk: Disk, owner: Hashable, share: int) -> None:
        self._used, self._owner, self._share, self._taken = disk.used, owner, share, 0

    def take(self, size: int) -> None:
        """Refuses once the share is full. The last taking may pass it, so an answer of any size can go."""
        if self._used[self._owner] >= self._share or self._used.total() >= MOST_BYTES:
            raise ServiceUnavailable
        self._used[self._owner] += size
        self._taken += size

    def __enter__(self) -> "Allowance":
        return self

    def __exit__(self, *_: object) -> None:
        if self._taken:
            self._used -= Counter({self._owner: self._taken})
