"""From a file as a shop saved it to contacts' values, or to a sentence that says what to mend.

`files` and `workbooks` turn bytes into cells, `columns` finds the header, `values` and `dates` read one cell,
and `table` puts them together. None of them touches the database.
"""

from portal.imports.reading.columns import Column, ColumnsError
from portal.imports.reading.files import on_disk, parts_of
from portal.imports.reading.limits import MAX_FILE_BYTES, MAX_ROWS, file_too_large
from portal.imports.reading.table import Row, RowError, Table

__all__ = [
    "MAX_FILE_BYTES",
    "MAX_ROWS",
    "Column",
    "ColumnsError",
    "Row",
    "RowError",
    "Table",
    "file_too_large",
    "on_disk",
    "parts_of",
]
