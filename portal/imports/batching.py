"""Sorts a file's rows into batches by phone, so that a phone's rows always meet.

A batch is tab-separated lines: no value holds a tab. PostgreSQL does the sorting, on disk if need be.
"""

import itertools
from collections.abc import Callable, Iterator

from sqlalchemy import text
from sqlalchemy.orm import Session

from portal.core import progress
from portal.core.database import copy_rows
from portal.core.phones import match_key
from portal.imports.reading import Row, RowError, Table, identity_in
from portal.imports.rules import Person, merge

BATCH_ROWS = 2000
ROWS_PER_COPY = 5000
_CONSENTS = {str(consent): consent for consent in (True, False, None)}

_STAGE = text("CREATE TEMPORARY TABLE staged_rows (phone_key bigint, cells text) ON COMMIT DROP")
# Equal phones share a rank, and so a batch. In phone order, a batch touches few pages of the contacts' index.
_BATCHES = text(r"""
    SELECT string_agg(cells, E'\n')
    FROM (SELECT cells, (rank() OVER (ORDER BY phone_key) - 1) / :size AS batch FROM staged_rows) AS ranked
    GROUP BY batch ORDER BY batch
""")


def batches_of(session: Session, table: Table, refuse: Callable[[RowError], None]) -> Iterator[str]:
    """Reads the whole table before the first batch. Once a transaction."""
    session.execute(_STAGE)
    rows = table.rows()
    for first in rows:
        errors: list[RowError] = []  # They wait, because storing them needs the connection that COPY holds.
        some = itertools.chain([first], itertools.islice(rows, ROWS_PER_COPY))
        copy_rows(session, "staged_rows", ("phone_key", "cells"), _staged(table, some, errors))
        progress.mark()
        for error in errors:
            refuse(error)
    yield from session.scalars(_BATCHES, {"size": BATCH_ROWS}, execution_options={"yield_per": 4})


def _staged(table: Table, rows: Iterator[Row | RowError], errors: list[RowError]) -> Iterator[tuple[str, str]]:
    for row in rows:
        if isinstance(row, Row):
            line, name, phone, born, consent, email, _history = row
            yield match_key(phone), f"{line}\t{name}\t{phone}\t{born or ''}\t{consent}\t{email or ''}"
        else:
            errors.append(row)
            yield from _staged(table, _bystander(table, row), errors)


def _bystander(table: Table, error: RowError) -> Iterator[Row]:
    """A person for a refused row, so that its phone still counts as a family's and no relative takes its contact."""
    name, phone = identity_in(error.cells, table.columns)
    if name and phone:
        yield Row(0, name, phone, None, None, None)


def people_in(batch: str) -> list[Person]:
    people: dict[str, Person] = {}
    sharing: dict[str, list[Person]] = {}
    for row in batch.splitlines():
        line, name, phone, born, consent, email = row.split("\t")
        person = Person(int(line), name, phone, match_key(phone), born, _CONSENTS[consent], email)
        if (first := people.setdefault(person.phone_key, person)) is not person:
            sharing.setdefault(person.phone_key, [first]).append(person)
    alone = [person for phone_key, person in people.items() if phone_key not in sharing]
    return [person for person in itertools.chain(alone, *map(merge, sharing.values())) if person.line]
