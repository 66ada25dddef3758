"""Searches an order's items."""

import functools
from collections.abc import Iterable

from portal.core.text import fold


class Descriptions(tuple[str, ...]):
    """The descriptions of an order's items. Each search is made once, since every prescription of the order asks."""

    def contain(self, text: str) -> bool:
        """Whether one of them contains the text, whatever the case and accents."""
        if text not in self._found:
            wanted = fold(text)
            self._found[text] = any(wanted in each for each in self._folded)
        return self._found[text]

    @classmethod
    def of(cls, items: Iterable[str]) -> "Descriptions":
        return items if isinstance(items, cls) else cls(items)

    @functools.cached_property
    def _found(self) -> dict[str, bool]:
        return {}

    @functools.cached_property
    def _folded(self) -> list[str]:
        return list(map(fold, self))
