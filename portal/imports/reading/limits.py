"""Far above what a shop brings, and low enough that one file cannot exhaust a worker."""

from babel.numbers import format_decimal

from portal.core.errors import RefusedError
from portal.core.i18n import _, language

MEGABYTE = 1024 * 1024
MAX_FILE_BYTES = 100 * MEGABYTE
MAX_ROWS = 1_000_000
MAX_LINES = 3 * MAX_ROWS
"""Empty lines included."""
MAX_ROW_LENGTH = 100_000
MAX_UNPACKED_BYTES = 250 * MEGABYTE
MAX_WORKBOOK_CELLS = 4_000_000
"""A workbook cannot be streamed: the rectangle around each sheet's cells is held in memory."""
MAX_WORKBOOK_MEMORY = 1024 * MEGABYTE
MAX_WORKBOOK_SECONDS = 60
"""Of the process that reads a workbook. The largest one within the limits above must fit in both."""


def grouped(number: int) -> str:
    return format_decimal(number, locale=language.get())


def file_too_large() -> RefusedError:
    most = MAX_FILE_BYTES // MEGABYTE
    return RefusedError(_("The file is over %(most)d MB. Split it into smaller files.", most=most), field="file")


def too_many_rows() -> RefusedError:
    return RefusedError(
        _("The file has more than %(limit)s rows. Split it into smaller files.", limit=grouped(MAX_ROWS))
    )


def row_too_long(line: int) -> RefusedError:
    return RefusedError(
        _(
            "Row %(line)s has more than %(limit)s characters. Shorten its cells, or close its quotation marks.",
            line=line,
            limit=grouped(MAX_ROW_LENGTH),
        )
    )
