"""The rows of a web page's tables, which is what many systems save as .xls.

It lies outside `reading` so that the workbook's child process can load it without the importer.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any, cast

from lxml import etree

_PART_LENGTH = 65_536
_MAX_SPAN = 1000
"""Browsers allow a cell no more columns."""
_UNSEEN = {"script", "style", "template", "comment"}
_BREAKS = {"br", "p", "div", "li"}
_SOURCE_BREAKS = str.maketrans("\r\n\t", "   ")


def rows_of(page: IO[str]) -> Iterator[list[str]]:
    """Yields every table's rows, empty ones too. A merged cell's text is in its first place, as in a workbook."""
    tables = _Tables()
    # With a target no tree is built. An HTML parser loads no DTD and expands no entity but the standard's.
    parser = etree.HTMLParser(target=cast(Any, tables), no_network=True, huge_tree=True)
    while part := page.read(_PART_LENGTH):
        parser.feed(part.replace("\x00", ""))
        yield from tables.take()
    parser.close()
    yield from tables.take()


@dataclass
class _Table:
    cells: list[list[str]] | None = None
    """The open row: the pieces of each cell's text."""
    text: list[str] | None = None
    """The open cell's pieces."""
    rows_done: int = 0
    merged_until: dict[int, int] = field(default_factory=dict)
    """By column, the first row that a cell from above no longer covers."""


class _Tables:
    """Receives the parser's events. Tables nest, as when one lays out the page around another."""

    def __init__(self) -> None:
        self._open = [_Table()]
        self._rows: list[list[str]] = []
        self._unseen = 0

    def take(self) -> list[list[str]]:
        rows, self._rows = self._rows, []
        return rows

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        table = self._open[-1]
        if tag in ("td", "th"):
            _open_cell(table, attributes)
        elif tag == "tr":
            self._end_row()
            table.cells = []
        elif tag == "table":
            self._open.append(_Table())
        elif tag in _UNSEEN:
            self._unseen += 1
        elif tag in _BREAKS and table.text:
            table.text.append("\n")

    def end(self, tag: str) -> None:
        if tag in ("td", "th"):
            self._open[-1].text = None
        elif tag in ("tr", "thead", "table"):
            self._end_row()
            if tag == "table" and len(self._open) > 1:
                self._open.pop()
        elif tag in _UNSEEN:
            self._unseen -= 1

    def data(self, text: str) -> None:
        if (pieces := self._open[-1].text) is not None and not self._unseen:
            pieces.append(text if text.isprintable() else text.translate(_SOURCE_BREAKS))

    def close(self) -> None:
        self._end_row()

    def _end_row(self) -> None:
        table = self._open[-1]
        if table.cells is not None:
            self._rows.append(["".join(pieces).strip() for pieces in table.cells])
            table.cells, table.text, table.rows_done = None, None, table.rows_done + 1


def _open_cell(table: _Table, attributes: Mapping[str, str]) -> None:
    cells = table.cells = table.cells or []
    while table.merged_until.get(len(cells), 0) > table.rows_done:
        cells.append([])
    first, table.text = len(cells), []
    cells.append(table.text)
    if attributes:
        cells += [[]] * (_span(attributes.get("colspan", "")) - 1)
        if (height := _span(attributes.get("rowspan", ""))) > 1:
            table.merged_until.update(dict.fromkeys(range(first, len(cells)), table.rows_done + height))


def _span(written: str) -> int:
    digits = written.strip()[:9]
    return min(int(digits), _MAX_SPAN) if digits.isdecimal() else 1
