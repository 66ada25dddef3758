"""From a file as a shop saved it to contacts' values, or to a sentence that says what to mend.

`files` and `workbooks` turn bytes into cells. `columns` finds the header, by `synonyms` and `resemblance`. `values`,
`dates` and `money` read one cell; `identity`, `history` and `rows` read a row; `table` puts them together. None of
them touches the database.
"""

from portal.imports.reading.columns import ColumnsError
from portal.imports.reading.fields import CONTACT_COLUMNS, HISTORY_COLUMNS, Column
from portal.imports.reading.files import on_disk, parts_of
from portal.imports.reading.history import History
from portal.imports.reading.identity import identity_in
from portal.imports.reading.limits import MAX_FILE_BYTES, MAX_ROWS, file_too_large
from portal.imports.reading.rows import Row
from portal.imports.reading.table import RowError, Table

__all__ = [
    "CONTACT_COLUMNS",
    "HISTORY_COLUMNS",
    "MAX_FILE_BYTES",
    "MAX_ROWS",
    "Column",
    "ColumnsError",
    "History",
    "Row",
    "RowError",
    "Table",
    "file_too_large",
    "identity_in",
    "on_disk",
    "parts_of",
]
