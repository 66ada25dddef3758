"""From a workbook or a web page to the rows of text cells that its CSV would hold, by way of a capped child process."""

import json
import signal
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

from portal.core import children
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.imports.reading import limits, workbook_reader
from portal.imports.reading.files import Record, on_disk, parts_of, unknown_encoding
from portal.imports.reading.workbook_reader import ZIP_SIGNATURE, Exit

SIGNATURES = (ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")
"""Of .xlsx, .xlsb and .ods; and of .xls, or any Office file with a password."""


@dataclass(frozen=True)
class Worksheet:
    rows: list[bytes] = field(default_factory=list)
    """Each stays JSON until it is read, which takes a fraction of the memory."""

    @property
    def most_rows(self) -> int:
        return len(self.rows)

    def records(self) -> Iterator[Record]:
        for row in self.rows:
            line, cells = json.loads(row.decode())
            if len(row) > limits.MAX_ROW_LENGTH and sum(map(len, cells)) > limits.MAX_ROW_LENGTH:
                raise limits.row_too_long(line)
            yield line, cells


def worksheets(file: IO[bytes], page_encoding: str = "") -> dict[str, Worksheet]:
    """The visible sheets that hold anything, by name. With an encoding, the file is a web page, and so one sheet."""
    caps = limits.MAX_WORKBOOK_MEMORY, limits.MAX_WORKBOOK_SECONDS, limits.MAX_UNPACKED_BYTES, limits.MAX_WORKBOOK_CELLS
    sheets: dict[str, Worksheet] = {}
    file.seek(0)
    with on_disk(parts_of(file)) as copy:
        copy.flush()
        arguments = [workbook_reader.__file__, page_encoding, *map(str, (copy.fileno(), *caps))]
        # No environment, so no secret. Quiet, since the library's errors may quote a cell.
        with children.start(arguments, {}, files=[copy.fileno()], quiet=True) as reader:
            for line in reader.stdout or ():
                if line.startswith(b'"') and line.endswith(b"\n"):
                    sheet = sheets[json.loads(line)] = Worksheet()
                elif sheets:
                    sheet.rows.append(line)
            if status := reader.wait():
                raise _failure(status)
    return sheets


def _failure(status: int) -> Exception:
    """The refusal that the reader's exit status stands for. Any other end is the server's fault, and is retried."""
    if status == Exit.ENCODING:
        return unknown_encoding()
    cells = limits.grouped(limits.MAX_WORKBOOK_CELLS)
    if status in (Exit.MEMORY, -signal.SIGABRT):
        message = _(
            "Reading this workbook takes more than %(memory)s MB of memory. It may span %(cells)s cells and unpack "
            "to %(unpacked)s MB. Delete anything far from the table, or save it as CSV.",
            memory=limits.grouped(limits.MAX_WORKBOOK_MEMORY // limits.MEGABYTE),
            cells=cells,
            unpacked=limits.MAX_UNPACKED_BYTES // limits.MEGABYTE,
        )
    elif status == -signal.SIGXCPU:
        message = _(
            "Reading this workbook takes more than %(limit)d seconds. Save it as CSV.",
            limit=limits.MAX_WORKBOOK_SECONDS,
        )
    elif status == Exit.CELLS:
        message = _(
            "This workbook spans more than %(limit)s cells. Delete anything far from the table, or save it as CSV.",
            limit=cells,
        )
    elif status == Exit.UNPACKED_BYTES:
        message = _(
            "Unpacked, this workbook is larger than %(limit)s MB. Save it as CSV.",
            limit=limits.MAX_UNPACKED_BYTES // limits.MEGABYTE,
        )
    elif status == Exit.NO_WORKBOOK:
        message = _(
            "This file is a ZIP archive or another kind of document, such as .docx. Save the list as .xlsx or CSV."
        )
    elif status == Exit.UNOPENED:
        message = _(
            "This file has a password, is damaged, or is no spreadsheet. Open it and save it as .xlsx or CSV, with "
            "no password."
        )
    elif status == Exit.UNOPENED_ODS:
        message = _(
            "This LibreOffice file has a password, is no spreadsheet, or spans more than %(limit)s cells. Open it and "
            "save the list as CSV.",
            limit=cells,
        )
    elif status == Exit.NO_TABLE:
        message = _("This file is XML, or a web page with no table. Open it in Excel and save it as .xlsx or CSV.")
    elif status in (Exit.DAMAGED, -signal.SIGSEGV):
        message = _("This workbook is damaged or incomplete. Open it in Excel and save it again.")
    else:
        return ChildProcessError(status)
    return RefusedError(message)
