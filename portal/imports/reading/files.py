"""From a file's bytes to numbered rows of text cells."""

import contextlib
import csv
import io
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Protocol, cast

from charset_normalizer import from_bytes

from portal.core.errors import RefusedError
from portal.core.i18n import _, lazy
from portal.imports.reading import limits

SEPARATORS = ";,\t|"
ENCODING_SAMPLE_BYTES = 8 * limits.MEGABYTE
BLOCK_LENGTH = 8192
_SEPARATOR_HINT = re.compile(r'"?sep=([^\w\s"]|\t)"?[;,\s]*', re.IGNORECASE)
_MARKUP = re.compile(r"[\ufeff\s]*<[!?a-z]", re.IGNORECASE)
_PHONE = re.compile(r"(?:[0-9][ ().-]{0,2}){10}")
PHONE_CELL = re.compile(r"['\s+(]*(?:[0-9][\s().-]{0,2}){10,15}")
_OTHER_FORMATS = {
    (b"%PDF",): lazy("This file is a PDF, not a spreadsheet. Export the list as CSV or .xlsx."),
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF8"): lazy(
        "This file is a picture, not a spreadsheet. Export the list as CSV or .xlsx."
    ),
}

Record = tuple[int, list[str]]
"""A row's number in the spreadsheet, and its cells."""


class MisquotedCells(list[str]):
    """A line whose quotation marks do not pair up, cut at every separator."""


class _Cursor(io.RawIOBase):
    """Reads a shared file from a position of its own, and leaves it open."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        self._file.seek(self._position)
        part = self._file.read(size)
        self._position += len(part)
        return part


class Sheet(Protocol):
    @property
    def most_rows(self) -> int:
        """An upper bound on the rows, known without reading them."""

    def records(self) -> Iterator[Record]:
        """The rows that hold anything, from the top on every call."""


@dataclass(frozen=True)
class TextSheet:
    file: IO[bytes]
    encoding: str
    separator: str
    most_rows: int

    @property
    def is_markup(self) -> bool:
        return _MARKUP.match(start_of(self.file, 4096).decode(self.encoding, "ignore")) is not None

    def records(self) -> Iterator[Record]:
        lines, separator = self._lines(), self.separator
        first = pending = ""  # The row's first line, and all its text, which spans lines when a cell does.

        def feed() -> Iterator[str]:
            nonlocal pending
            while text := next(lines, "") if pending else first:
                pending += text
                if len(pending) > limits.MAX_ROW_LENGTH:
                    raise self._unclosed_quote(line)
                yield text

        reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for line, first in enumerate(lines, 1):
                if len(first) > limits.MAX_ROW_LENGTH:
                    raise limits.row_too_long(line)
                if '"' not in first:  # Most lines, and a third of the work.
                    cells = first.rstrip("\r\n").split(separator)
                else:
                    pending = ""
                    try:
                        cells = next(reader)
                    except csv.Error:
                        if len(pending.strip().splitlines()) > 1:
                            raise self._unclosed_quote(line) from None
                        cells = MisquotedCells(pending.rstrip("\r\n").split(separator))
                    if pending != first and self._swallowed_a_row(cells):
                        raise self._unclosed_quote(line)
                if cells[0].strip() or "".join(cells).strip():
                    yield line, cells
        except UnicodeError:
            raise unknown_encoding() from None

    def _lines(self) -> Iterator[str]:
        return itertools.chain.from_iterable(self._blocks())

    def _blocks(self) -> Iterator[io.StringIO]:
        """Whole lines, many at a time. A line is cut only past the limit on a row."""
        text = io.TextIOWrapper(cast(IO[bytes], _Cursor(self.file)), self.encoding, newline="")
        first = text.readline(limits.MAX_ROW_LENGTH + 2).removeprefix("\ufeff")
        if not _SEPARATOR_HINT.fullmatch(first):  # Excel neither shows nor numbers a first line such as "sep=;".
            yield io.StringIO(first, newline="")
        while block := text.read(BLOCK_LENGTH) + text.readline(limits.MAX_ROW_LENGTH + 1):
            yield io.StringIO(block, newline="")

    def _swallowed_a_row(self, cells: list[str]) -> bool:
        """Whether two stray quotes made one cell of the rows between them, unlike a note of several lines."""
        for cell in filter(_PHONE.search, cells):
            first, *rest = (text.split(self.separator) for text in cell.splitlines())
            if any(len(parts) > 2 and any(map(PHONE_CELL.fullmatch, parts)) for parts in rest):
                return True
            # The first line ends one row and the last begins another: together they are as wide as a row.
            if rest and len(first) + len(rest[-1]) - 1 == len(cells):
                return True
        return False

    @staticmethod
    def _unclosed_quote(line: int) -> RefusedError:
        return RefusedError(
            _(
                "A quotation mark opens in row %(line)s and is not closed there, which hides the rows "
                "below. Remove it.",
                line=line,
            )
        )


def parts_of(file: IO[bytes]) -> Iterator[bytes]:
    """Reads an upload in parts, and refuses it as soon as it proves too large."""
    size = 0
    while part := file.read(limits.MEGABYTE):
        if (size := size + len(part)) > limits.MAX_FILE_BYTES:
            raise limits.file_too_large()
        yield part


@contextlib.contextmanager
def on_disk(parts: Iterable[bytes]) -> Iterator[IO[bytes]]:
    """Writes the parts to a file with no name, so that not even a killed process leaves it behind."""
    with tempfile.TemporaryFile() as file:
        file.writelines(parts)
        yield file


def start_of(file: IO[bytes], size: int) -> bytes:
    file.seek(0)
    return file.read(size)


def text_sheets(file: IO[bytes]) -> list[TextSheet]:
    """The file as each separator would cut it. Its header tells which one is right."""
    sample = start_of(file, ENCODING_SAMPLE_BYTES)
    if len(sample) == ENCODING_SAMPLE_BYTES:  # Whole lines, so as not to end in half a character.
        sample = sample[: max(map(sample.rfind, b"\r\n"))]
    for signatures, message in _OTHER_FORMATS.items():
        if sample.startswith(signatures):
            raise RefusedError(str(message))
    file.seek(0)
    line_ends = [(part.count(b"\n"), part.count(b"\r")) for part in parts_of(file)]
    most_rows = max(map(sum, zip(*line_ends, strict=True)), default=0) + 1
    # No language reaches that threshold. A list of names has none, and guessing one can outvote valid UTF-8.
    match = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], language_threshold=1.1).best()
    if match is None:
        raise unknown_encoding()
    sheets = [TextSheet(file, match.encoding, separator, most_rows) for separator in SEPARATORS]
    if most_rows > limits.MAX_LINES and not sheets[0].is_markup:
        raise limits.too_many_rows()
    return sheets


def unknown_encoding() -> RefusedError:
    return RefusedError(
        _("This file is not a spreadsheet, or its text encoding is unknown. Save it as .xlsx or CSV UTF-8.")
    )
