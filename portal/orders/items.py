"""Searches an order's items."""

import functools
import json
from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import Boolean, ColumnElement, Text, case, cast, false, func
from sqlalchemy.dialects.postgresql import JSONPATH

from portal.core.text import fold
from portal.orders.models import Order

_DESCRIPTIONS = "$[*].description"
_LATIN_END = 0x250
# Named one by one, since what PostgreSQL takes for a letter depends on the server's locale.
_DROPPED = "[\u0300-\u036f'\u2019]*"
_BETWEEN_WORDS = "[\u0001-/:-@\\[-`{-\u00a9\u00ab-\u00b1\u00b4\u00b6-\u00b8\u00bb\u00d7\u2000-\u2bff]+"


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


def has_item_containing(texts: Iterable[str]) -> ColumnElement[bool]:
    """`Descriptions.contain` for any of the texts, as a condition on `Order`."""
    folded = list(map(fold, texts))
    path = f"{_DESCRIPTIONS} ? (@ like_regex {json.dumps(_any_of(folded), ensure_ascii=False)})"
    # PostgreSQL pays for each search, and more for a longer pattern. One search for one word rules out most orders.
    all_at_once = cast(func.jsonb_path_query_array(Order.items, cast(_DESCRIPTIONS, JSONPATH)), Text)
    may_have = all_at_once.regexp_match(_any_of(max(text.split(" "), key=len) for text in folded))
    return case((may_have, func.jsonb_path_exists(Order.items, cast(path, JSONPATH), type_=Boolean)), else_=false())


def _any_of(folded: Iterable[str]) -> str:
    return "|".join(_DROPPED.join(map(_spellings_of, text)) for text in dict.fromkeys(folded))


def _spellings_of(character: str) -> str:
    """A pattern for all that folds to it. A folded text has only letters, digits and spaces, which need no escape."""
    return _BETWEEN_WORDS if character == " " else f"[{_spellings().get(character) or character + character.upper()}]"


@functools.cache
def _spellings() -> dict[str, str]:
    found: dict[str, str] = defaultdict(str)
    for character in map(chr, range(_LATIN_END)):
        found[fold(character)] += character
    return dict(found)
