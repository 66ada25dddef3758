"""The kinds of value that a condition takes: how each is read, stored and shown in a form."""

import re
from abc import ABC, abstractmethod
from decimal import Decimal
from typing import Any

from portal.core.i18n import _
from portal.core.text import as_one_entry, entries_in, fold, listed
from portal.orders.variables import money

MAX_TEXTS, MAX_TEXT_LENGTH = 20, 80
_AMOUNT = re.compile(r"(?:R\$)?\s*([0-9]{1,12}|[1-9][0-9]{0,2}(?:[.,][0-9]{3}){1,3})(?:[.,]([0-9]{1,2}))?")


class ValueKind(ABC):
    is_checkbox = False

    @abstractmethod
    def read(self, given: object) -> Any:
        """The JSON to store for what a form or a file gives, or None for no condition. Raises ValueError."""

    def as_typed(self, value: Any) -> Any:
        """What its form field shows."""
        return value


class Texts(ValueKind):
    def read(self, given: object) -> list[str]:
        if isinstance(given, list) and all(isinstance(each, str) for each in given):
            given = ";".join(map(as_one_entry, given))
        texts = entries_in(given) if isinstance(given, str) else []
        if not 0 < len(texts) <= MAX_TEXTS or not all(fold(each) and len(each) <= MAX_TEXT_LENGTH for each in texts):
            raise ValueError(
                _(
                    "Give 1 to %(most)d texts, each with a letter or a digit and at most %(length)d characters.",
                    most=MAX_TEXTS,
                    length=MAX_TEXT_LENGTH,
                )
            )
        return texts

    def as_typed(self, value: list[str]) -> str:
        return ", ".join(value)


class Amount(ValueKind):
    """Reais. Three digits after a dot or a comma are thousands, and one or two are cents."""

    def read(self, given: object) -> str:
        if (found := _AMOUNT.fullmatch(str(given).strip())) is None:
            raise ValueError(_("Give an amount in reais, such as 1000 or 1.234,50."))
        whole = re.sub(r"[.,]", "", found[1])
        return f"{Decimal(f'{whole}.{found[2] or 0}'):.2f}"

    def as_typed(self, value: str) -> str:
        return money(Decimal(value)).removeprefix("R$ ")


class Flag(ValueKind):
    is_checkbox = True

    def read(self, given: object) -> bool | None:
        if not isinstance(given, bool):
            raise ValueError(_("Give true or false."))
        return given or None


def any_of(texts: list[str]) -> str:
    """The texts as alternatives in a sentence: “a”, “b” or “c”."""
    return listed([f"“{text}”" for text in texts], _("or"))
