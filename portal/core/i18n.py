"""Texts are written in English and shown in the reader's language, in pages and in workers alike."""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import cast

from babel.messages.pofile import read_po
from babel.support import LazyProxy

LANGUAGES = {"pt_BR": "Português", "en": "English"}
DEFAULT_LANGUAGE = "pt_BR"
CATALOGS = Path(__file__).parent.parent / "translations"

language: ContextVar[str] = ContextVar("language", default=DEFAULT_LANGUAGE)


@contextlib.contextmanager
def speaking(code: str) -> Iterator[None]:
    token = language.set(code)
    try:
        yield
    finally:
        language.reset(token)


@functools.cache
def catalog(code: str) -> dict[str, str]:
    """Every feature's `.po` file as one table. Both languages have two plural forms, so each is an entry."""
    texts: dict[str, str] = {}
    for path in sorted((CATALOGS / code).glob("*.po")):
        with path.open("rb") as file:
            for message in filter(lambda entry: entry.id, read_po(file)):  # The header has no id.
                if isinstance(message.id, str):
                    texts[message.id] = str(message.string)
                else:
                    texts.update(zip(message.id, message.string or (), strict=True))
    return texts


def translate(text: str) -> str:
    return catalog(language.get()).get(text) or text


def translate_count(singular: str, plural: str, count: int) -> str:
    return translate(singular if count == 1 else plural)


def _(text: str, **values: object) -> str:
    return translate(text) % values


def ngettext(singular: str, plural: str, num: int, **values: object) -> str:
    return translate_count(singular, plural, num) % {"num": num, **values}


def lazy(text: str, **values: object) -> str:
    """A text that is translated each time it is shown, for use at import time."""
    return cast(str, LazyProxy(lambda: _(text, **values), enable_cache=False))
