"""Stored codes, each declared with the words that a person reads, so that none can lack them."""

from enum import StrEnum
from typing import Self, cast

from babel.support import LazyProxy


class _Worded(StrEnum):
    _words: str

    def __new__(cls, value: str, words: object = None) -> Self:
        if not isinstance(words, LazyProxy):
            raise TypeError(f"{value} needs its words, in lazy()")
        member = str.__new__(cls, value)
        member._value_, member._words = value, cast(str, words)
        return member


class Labelled(_Worded):
    """A state or a kind, with its name: `SENT = "sent", lazy("Sent")`."""

    @property
    def label(self) -> str:
        return self._words


class Explained(_Worded):
    """A reason, with its sentence."""

    @property
    def sentence(self) -> str:
        return self._words
