"""The program that reads a workbook or a web page for `workbooks.py`, within caps on its memory and time.

It is a process of its own since the workbooks' library aborts when it cannot allocate a sheet. It prints a line of
JSON for each sheet's name and for each of its rows. It is run by its path, and so starts without loading the
importer.
"""

import enum
import io
import json
import re
import resource
import sys
import zipfile
from collections.abc import Iterable, Iterator
from datetime import date
from typing import IO, NoReturn

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from portal.core import children
from portal.imports import html_rows

ZIP_SIGNATURE = b"PK\x03\x04"
Sheets = Iterator[tuple[str, Iterable[list[str]]]]
"""Each sheet's name, and all its rows from the first."""
_OVER_THE_LIBRARYS_LIMIT = "Cell limit exceeded"
_WORKBOOK_PART = re.compile(r"work(book|sheet).*\.(xml|bin)$", re.IGNORECASE)


class Exit(enum.IntEnum):
    """Why it gave up."""

    DAMAGED = 10
    NO_WORKBOOK = 11
    UNPACKED_BYTES = 12
    CELLS = 13
    MEMORY = 14
    UNOPENED = 15
    NO_TABLE = 16
    ENCODING = 17
    UNOPENED_ODS = 18


def main(
    descriptor: int, memory_bytes: int, seconds: int, unpacked_bytes: int, cells: int, page_encoding: str = ""
) -> NoReturn:
    children.follow_parent()
    _cap(resource.RLIMIT_CORE, 0)  # A dump would hold the customers.
    _cap(resource.RLIMIT_CPU, seconds)  # Not the clock's time, or a busy machine would refuse a good file.
    if sys.platform == "linux":  # macOS reserves more address space for any process than this cap.
        _cap(resource.RLIMIT_AS, memory_bytes)
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    try:
        with open(descriptor, "rb") as file:
            file.seek(0)
            sheets = _page(file, page_encoding, cells) if page_encoding else _workbook(file, unpacked_bytes, cells)
            sys.stdout.buffer.writelines(f"{encode(each)}\n".encode() for each in _numbered(sheets, unpacked_bytes))
    except SystemExit:
        raise
    except MemoryError:
        sys.exit(Exit.MEMORY)
    except UnicodeDecodeError:
        sys.exit(Exit.ENCODING if page_encoding else Exit.DAMAGED)
    except BaseException as error:  # A panic in the library's Rust code is no Exception, and cannot be imported.
        sys.exit(Exit.CELLS if str(error).startswith(_OVER_THE_LIBRARYS_LIMIT) else Exit.DAMAGED)
    sys.exit(0)


def _cap(kind: int, most: int) -> None:
    ceiling = resource.getrlimit(kind)[1]
    resource.setrlimit(kind, (most if ceiling == resource.RLIM_INFINITY else min(most, ceiling), ceiling))


def _numbered(sheets: Sheets, bytes_left: int) -> Iterator[str | tuple[int, list[str]]]:
    """Yields each sheet's name, and then its numbered rows that hold anything."""
    for name, rows in sheets:
        yield name
        for line, cells in enumerate(rows, 1):
            text = "".join(cells)
            if (bytes_left := bytes_left - len(text.encode())) < 0:  # The archive holds a repeated text only once.
                sys.exit(Exit.UNPACKED_BYTES)
            if text.strip():
                yield line, cells


def _page(file: IO[bytes], encoding: str, most_cells: int) -> Sheets:
    def rows() -> Iterator[list[str]]:
        count = 0
        for cells in html_rows.rows_of(io.TextIOWrapper(file, encoding)):
            if (count := count + len(cells)) > most_cells:
                sys.exit(Exit.CELLS)
            yield cells
        if not count:
            sys.exit(Exit.NO_TABLE)

    yield "", rows()


def _workbook(file: IO[bytes], unpacked_bytes: int, cells_left: int) -> Sheets:
    with _open(file, unpacked_bytes) as workbook:
        for listed in workbook.sheets_metadata:
            is_shown = listed.typ == SheetTypeEnum.WorkSheet and listed.visible == SheetVisibleEnum.Visible
            if is_shown and (sheet := workbook.get_sheet_by_name(listed.name)).height:
                last_row, last_column = sheet.end or (0, 0)
                if (cells_left := cells_left - (last_row + 1) * (last_column + 1)) < 0:
                    sys.exit(Exit.CELLS)
                yield sheet.name, _rows(sheet)


def _open(file: IO[bytes], unpacked_bytes: int) -> CalamineWorkbook:
    """The library tries every format and gives one error for all, so the archive's parts suggest the cause."""
    cause = Exit.UNOPENED
    if file.read(len(ZIP_SIGNATURE)) == ZIP_SIGNATURE:
        with zipfile.ZipFile(file) as archive:
            if sum(part.file_size for part in archive.infolist()) > unpacked_bytes:
                sys.exit(Exit.UNPACKED_BYTES)
            if "mimetype" in (names := archive.namelist()):
                cause = Exit.UNOPENED_ODS
            else:
                cause = Exit.DAMAGED if any(map(_WORKBOOK_PART.search, names)) else Exit.NO_WORKBOOK
    file.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(file)
    except CalamineError:
        sys.exit(cause)
    if not workbook.sheet_names:
        sys.exit(cause)
    return workbook


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    # The library keeps the empty rows above a table, but drops the empty columns to its left.
    margin = [""] * (sheet.start or (0, 0))[1]
    for values in sheet.iter_rows():
        yield margin + [value if type(value) is str else _as_text(value) for value in values]


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat() if isinstance(value, date) else str(value)


if __name__ == "__main__":
    descriptor, memory, seconds, unpacked, cells = map(int, sys.argv[2:])
    main(descriptor, memory, seconds, unpacked, cells, sys.argv[1])
