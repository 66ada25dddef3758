"""Reads the manual's Markdown as pages.

A chapter is a title, a paragraph that sums it up, and sections. Its links and pictures are relative paths, so that
the file reads well in the repository too. Bold is kept for the portal's own texts, which the tests look up.
"""

import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from PIL import Image

FOLDER = Path(__file__).parent
NAMES = (
    "first-day",
    "go-live",
    "history",
    "conversations",
    "counter",
    "customers",
    "automations",
    "campaigns",
    "results",
    "problems",
    "lgpd",
)
"""In reading order. Each is a file in every language's folder, with the same sections."""
URL = "/help"

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")


@dataclass(frozen=True)
class Chapter:
    name: str
    title: str
    summary: str
    sections: dict[str, str]
    """Each one's title, by its anchor."""
    body: Markup


@functools.cache
def chapter_in(language: str, name: str) -> Chapter:
    file = FOLDER / language / f"{name}.md"
    tokens = _MARKDOWN.parse(file.read_text(encoding="utf-8"))
    title, summary, body = tokens[1].content, tokens[4].content, tokens[6:]  # Each has a token on either side.
    sections = dict(_anchor_headings(body))
    _label_cells(body)
    for token in body:
        if token.children:
            token.children = [each for child in token.children for each in _served(child, file.parent)]
    return Chapter(name, title, summary, sections, Markup(_MARKDOWN.renderer.render(body, _MARKDOWN.options, {})))


def url_in(language: str, part: str) -> str:
    """Where a part, written `chapter` or `chapter#english-anchor`, is for a reader of that language."""
    name, _, anchor = part.partition("#")
    if not anchor:
        return f"{URL}/{name}"
    anchors = dict(zip(chapter_in("en", name).sections, chapter_in(language, name).sections, strict=True))
    return f"{URL}/{name}#{anchors[anchor]}"


def _anchor_headings(tokens: list[Token]) -> Iterator[tuple[str, str]]:
    """Gives each heading the anchor that a repository's viewer would, and yields it with its title."""
    for opening, words in itertools.pairwise(tokens):
        if opening.type == "heading_open":
            opening.attrs["id"] = anchor = re.sub(r"[^\w -]", "", words.content.lower()).replace(" ", "-")
            yield anchor, words.content


def _label_cells(tokens: list[Token]) -> None:
    """Lets a table become cards on a phone. With more than two columns, each cell then needs its heading."""
    headings: list[str] = []
    column = 0
    for opening, words in itertools.pairwise(tokens):
        match opening.type:
            case "table_open":
                opening.attrs["class"], headings = "rows", []
            case "tr_open":
                column = 0
            case "th_open":
                opening.attrs["scope"] = "col"
                headings.append(words.content)
            case "td_open":
                opening.attrs["class"] = "wide"
                if column and len(headings) > 2:
                    opening.attrs["data-label"] = headings[column]
                column += 1


def _served(token: Token, folder: Path) -> list[Token]:
    """Points a link or a picture at the portal. A picture also links to itself, to be enlarged on a phone."""
    if token.type == "link_open":
        token.attrs["href"] = re.sub(r"^([\w-]+)\.md", rf"{URL}/\1", str(token.attrs["href"]))
    if token.type != "image":
        return [token]
    file = (folder / str(token.attrs["src"])).resolve()
    url = f"{URL}/{file.relative_to(FOLDER.resolve()).as_posix()}"
    with Image.open(file) as picture:  # Its size is stated, or loading it would move the section that a link opened.
        token.attrs.update(src=url, width=picture.width, height=picture.height, loading="lazy")
    return [Token("link_open", "a", 1, {"href": url}), token, Token("link_close", "a", -1)]
