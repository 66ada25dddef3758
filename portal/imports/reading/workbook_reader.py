"""The program that reads a workbook for `workbooks.py`, since the library aborts when it cannot allocate a sheet.

It prints a line of JSON for each sheet's name and for each of its rows. It is run by its path, and so starts
without loading the importer.
"""

import enum
import json
import resource
import sys
import zipfile
from collections.abc import Iterator
from datetime import date
from typing import IO, NoReturn

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from portal.core import children

_OVER_THE_LIBRARYS_LIMIT = "Cell limit exceeded"


class Exit(enum.IntEnum):
    """Why it gave up."""

    DAMAGED = 10
    NO_WORKBOOK = 11
    UNPACKED_BYTES = 12
    CELLS = 13
    MEMORY = 14


def main(descriptor: int, memory_bytes: int, seconds: int, unpacked_bytes: int, cells: int) -> NoReturn:
    children.follow_parent()
    _cap(resource.RLIMIT_CORE, 0)  # A dump would hold the customers.
    _cap(resource.RLIMIT_CPU, seconds)  # Not the clock's time, or a busy machine would refuse a good file.
    if sys.platform == "linux":  # macOS reserves more address space for any process than this cap.
        _cap(resource.RLIMIT_AS, memory_bytes)
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    try:
        with open(descriptor, "rb") as file:
            _check_archive(file, unpacked_bytes)
            sys.stdout.buffer.writelines(f"{encode(each)}\n".encode() for each in _read(file, unpacked_bytes, cells))
    except SystemExit:
        raise
    except MemoryError:
        sys.exit(Exit.MEMORY)
    except BaseException as error:  # A panic in the library's Rust code is no Exception, and cannot be imported.
        sys.exit(Exit.CELLS if str(error).startswith(_OVER_THE_LIBRARYS_LIMIT) else Exit.DAMAGED)
    sys.exit(0)


def _cap(kind: int, most: int) -> None:
    ceiling = resource.getrlimit(kind)[1]
    resource.setrlimit(kind, (most if ceiling == resource.RLIM_INFINITY else min(most, ceiling), ceiling))


def _check_archive(file: IO[bytes], unpacked_bytes: int) -> None:
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            sys.exit(Exit.NO_WORKBOOK)
        if sum(part.file_size for part in archive.infolist()) > unpacked_bytes:
            sys.exit(Exit.UNPACKED_BYTES)
    file.seek(0)


def _read(file: IO[bytes], bytes_left: int, cells_left: int) -> Iterator[str | tuple[int, list[str]]]:
    """Yields each sheet's name, and then its numbered rows that hold anything."""
    for sheet in _visible_sheets(file):
        last_row, last_column = sheet.end or (0, 0)
        if (cells_left := cells_left - (last_row + 1) * (last_column + 1)) < 0:
            sys.exit(Exit.CELLS)
        yield sheet.name
        # The library keeps the empty rows above a table, but drops the empty columns to its left.
        margin = [""] * (sheet.start or (0, 0))[1]
        for line, values in enumerate(sheet.iter_rows(), 1):
            cells = [value if type(value) is str else _as_text(value) for value in values]
            text = "".join(cells)
            if (bytes_left := bytes_left - len(text.encode())) < 0:  # The archive holds a repeated text only once.
                sys.exit(Exit.UNPACKED_BYTES)
            if text.strip():
                yield line, margin + cells


def _visible_sheets(file: IO[bytes]) -> Iterator[CalamineSheet]:
    with CalamineWorkbook.from_filelike(file) as workbook:
        for listed in workbook.sheets_metadata:
            is_shown = listed.typ == SheetTypeEnum.WorkSheet and listed.visible == SheetVisibleEnum.Visible
            if is_shown and (sheet := workbook.get_sheet_by_name(listed.name)).height:
                yield sheet


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat() if isinstance(value, date) else str(value)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
