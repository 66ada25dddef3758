"""From an .xlsx workbook to the rows of text cells that its CSV would hold."""

import contextlib
import itertools
import re
import zipfile
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import reduce
from typing import IO

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.imports.reading import limits
from portal.imports.reading.files import Record

ZIP_SIGNATURE = b"PK\x03\x04"
_FILLED_CELL = re.compile(rb"""[<:]c\s(?:[^<>]{0,200}?\s)?r=["']([A-Za-z]{1,9})([0-9]{1,12})["'][^<>]{0,200}(?<!/)>""")
_ITEM = re.compile(rb"<(?:\w{1,20}:)?(?:c|si)[\s/>]")
_SHARED_TEXT = re.compile(rb"<(?:\w{1,20}:)?si[\s/>]")
_USE_OF_SHARED_TEXT = re.compile(rb"""\st=["']s["'][^<>]{0,200}>\s{0,99}<(?:\w{1,20}:)?v>([0-9]{1,12})<""")


@dataclass(frozen=True)
class Worksheet:
    content: CalamineSheet

    @property
    def most_rows(self) -> int:
        return self.content.height

    def records(self) -> Iterator[Record]:
        # The library keeps the empty rows above a table, but drops the empty columns to its left.
        margin = [""] * (self.content.start or (0, 0))[1]
        for line, values in enumerate(self.content.iter_rows(), 1):
            cells = [value if type(value) is str else _as_text(value) for value in values]
            text = "".join(cells)
            if len(text) > limits.MAX_ROW_LENGTH:
                raise limits.row_too_long(line)
            if text.strip():
                yield line, margin + cells


def worksheets(file: IO[bytes]) -> dict[str, Worksheet]:
    """The visible sheets that hold anything, by name."""
    with _refusing_damage():
        _check_size(file)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheets = [
                workbook.get_sheet_by_name(sheet.name)
                for sheet in workbook.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
            ]
    return {sheet.name: Worksheet(sheet) for sheet in sheets if sheet.height}


@contextlib.contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (RefusedError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in the library's Rust code is no Exception, and cannot be imported.
        raise RefusedError(_("This workbook is damaged or incomplete. Open it in Excel and save it again.")) from error


def _check_size(file: IO[bytes]) -> None:
    """Comes first because the library aborts the process when it cannot allocate a sheet."""
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise RefusedError(
                _(
                    "This file is a ZIP archive or another kind of document, such as .ods or .docx. Save the "
                    "list as .xlsx or CSV."
                )
            )
        room = limits.MAX_UNPACKED_BYTES - sum(part.file_size for part in archive.infolist())
        if room < 0 or _shared_text_bytes(archive) > room:
            raise RefusedError(
                _(
                    "Unpacked, this workbook is larger than %(limit)s MB. Save it as CSV.",
                    limit=limits.MAX_UNPACKED_BYTES // limits.MEGABYTE,
                )
            )
        cells = sum(_cells_spanned(archive, name) for name in archive.namelist() if name.endswith(".xml"))
    if cells > limits.MAX_WORKBOOK_CELLS:
        raise RefusedError(
            _(
                "This workbook spans more than %(limit)s cells. Delete anything far from the table, or save it as CSV.",
                limit=limits.grouped(limits.MAX_WORKBOOK_CELLS),
            )
        )


def _cells_spanned(archive: zipfile.ZipFile, name: str) -> int:
    """Counts cells by their addresses, since the size that a sheet declares counts formatting and may be absent."""
    height, columns = 0, set[bytes]()
    for _offset, chunk in _chunks(archive, name):
        if addresses := _FILLED_CELL.findall(chunk):
            letters, rows = zip(*addresses, strict=True)
            columns.update(letters)
            height = max(height, *map(int, set(rows)))
    return height * max(map(_column_number, columns), default=0)


def _shared_text_bytes(archive: zipfile.ZipFile) -> int:
    """Measures the shared texts as the library will hold them: once for every cell that uses each."""
    sizes = array("q")
    for part in archive.infolist():
        if part.filename.lower().endswith("/sharedstrings.xml"):
            chunks = _chunks(archive, part.filename)
            starts = (offset + match.start() for offset, chunk in chunks for match in _SHARED_TEXT.finditer(chunk))
            sizes.extend(end - start for start, end in itertools.pairwise(itertools.chain(starts, [part.file_size])))
    chunks = (each for name in archive.namelist() if sizes and name.endswith(".xml") for each in _chunks(archive, name))
    used = (int(index) for _offset, chunk in chunks for index in _USE_OF_SHARED_TEXT.findall(chunk))
    return sum(sizes[index] for index in used if index < len(sizes))


def _chunks(archive: zipfile.ZipFile, name: str) -> Iterator[tuple[int, bytes]]:
    """Yields chunks with their offsets. Each ends before a cell or a shared text, so that neither is cut in two."""
    offset, rest = 0, b""
    with archive.open(name) as part:
        while more := part.read(limits.MEGABYTE):
            data = rest + more
            end = max((each.start() for each in _ITEM.finditer(data, max(len(data) - 1000, 0))), default=len(data) - 30)
            yield offset, data[:end]
            offset, rest = offset + len(data[:end]), data[end:]
    yield offset, rest


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, letters.upper(), 0)


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat() if isinstance(value, date) else str(value)
