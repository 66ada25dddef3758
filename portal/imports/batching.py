"""Sorts a file's rows into batches by phone, so that a phone's rows always meet.

A batch is tab-separated lines: no value holds a tab. Each has a line number, a name, a phone, a birth date, a consent
and an e-mail, and in a file with history the values of a `History`. PostgreSQL does the sorting, on disk if need be.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import text
from sqlalchemy.orm import Session

from portal.connections.queries import access_version_of
from portal.core import progress
from portal.core.database import copy_lines
from portal.core.phones import match_key
from portal.imports.reading import HISTORY_COLUMNS, History, Row, RowError, Table, identity_in
from portal.imports.rules import Person, merge

BATCH_ROWS = 5000
ROWS_PER_COPY = 5000
_CONSENTS = {str(consent): consent for consent in (True, False, None)}
_OWN_VALUES, _NO_HISTORY = 6, History()

_STAGE = text("CREATE TEMPORARY TABLE staged_rows (phone_key bigint, cells text) ON COMMIT DROP")
# Equal phones share a rank, and so a batch. In phone order, a batch touches few pages of the contacts' index.
_BATCHES = text(r"""
    SELECT string_agg(cells, E'\n')
    FROM (SELECT cells, (rank() OVER (ORDER BY phone_key) - 1) / :size AS batch FROM staged_rows) AS ranked
    GROUP BY batch ORDER BY batch
""")
_CODE = rf"split_part(cells, E'\t', {_OWN_VALUES + 1 + History._fields.index('customer_id')})"
_FOLLOW_LINKS = text(rf"""
    WITH moved AS (
        UPDATE staged_rows SET phone_key = contacts.phone_key::bigint,
            cells = regexp_replace(cells, E'^([^\t]*\t[^\t]*\t)[^\t]*', E'\\1' || contacts.phone)
        FROM contact_links JOIN contacts ON contacts.id = contact_id
        WHERE contact_links.organization_id = :organization_id AND access_version = :version AND customer_id = {_CODE}
          AND contacts.phone_key::bigint <> staged_rows.phone_key
          AND (CAST(:shops AS text[]) IS NULL OR contacts.company_ids && CAST(:shops AS text[]))
        RETURNING 1
    )
    SELECT count(*) FROM moved
""")
_TAKE_OUT_REPEATED_CODES = text(rf"""
    WITH repeated AS (
        SELECT {_CODE} AS code FROM staged_rows WHERE {_CODE} <> '' GROUP BY 1 HAVING min(phone_key) <> max(phone_key)
    ), firsts AS (
        SELECT DISTINCT ON (code) code, phone_key FROM repeated JOIN staged_rows ON code = {_CODE}
        ORDER BY code, split_part(cells, E'\t', 1)::bigint
    )
    DELETE FROM staged_rows USING firsts WHERE code = {_CODE} AND staged_rows.phone_key <> firsts.phone_key
    RETURNING cells
""")


def batches_of(session: Session, table: Table, refuse: Callable[[RowError], None]) -> Iterator[str]:
    """Reads the whole table before the first batch. Once a transaction."""
    stage(session, table, refuse)
    yield from staged_batches(session, BATCH_ROWS)


def stage(session: Session, table: Table, refuse: Callable[[RowError], None]) -> None:
    session.execute(_STAGE)
    rows, has_history = table.rows(), any(column in table.columns for column in HISTORY_COLUMNS)
    while some := list(itertools.islice(rows, ROWS_PER_COPY)):
        good = [row for row in some if type(row) is Row]
        errors = [row for row in some if type(row) is RowError] if len(good) < len(some) else []
        good += (row for error in errors for row in _bystander(table, error))
        lines = [
            f"{match_key(phone)}\x01{line}\t{name}\t{phone}\t{born or ''}\t{consent}\t{email or ''}"
            for line, name, phone, born, consent, email, _history in good
        ]
        if has_history:
            lines = ["\t".join((line, *(row.history or _NO_HISTORY))) for line, row in zip(lines, good, strict=True)]
        copy_lines(session, "staged_rows", lines, separator="\x01")
        progress.mark()
        for error in errors:
            refuse(error)


def follow_links(session: Session, organization_id: int, limited_to: Sequence[str] | None) -> int:
    """Gives each staged row the phone of the contact that its RB code is linked to. Returns how many had another."""
    version = access_version_of(session, organization_id)
    return int(
        session.scalar(_FOLLOW_LINKS, {"organization_id": organization_id, "version": version, "shops": limited_to})
    )


def take_out_repeated_codes(session: Session) -> Iterator[Person]:
    """Removes the staged rows whose RB code an earlier row has with another phone, which no batch could tell."""
    for rows in session.scalars(_TAKE_OUT_REPEATED_CODES).partitions(BATCH_ROWS):
        yield from _rows_in("\n".join(rows))


def staged_batches(session: Session, size: int) -> Iterator[str]:
    yield from session.scalars(_BATCHES, {"size": min(size, BATCH_ROWS)}, execution_options={"yield_per": 4})


def _bystander(table: Table, error: RowError) -> Iterator[Row]:
    """A person for a refused row, so that its phone still counts as a family's and no relative takes its contact."""
    name, phone = identity_in(error.cells, table.columns)
    if name and phone:
        yield Row(0, name, phone, None, None, None)


def people_in(batch: str) -> list[Person]:
    rows = _rows_in(batch)
    sizes = Counter([row.phone_key for row in rows])
    if len(sizes) < len(rows):
        sharing: dict[str, list[Person]] = {key: [] for key, size in sizes.items() if size > 1}
        for row in rows:
            if row.phone_key in sharing:
                sharing[row.phone_key].append(row)
        rows = [row for row in rows if row.phone_key not in sharing]
        rows += itertools.chain.from_iterable(map(merge, sharing.values()))
    return [person for person in rows if person.line]


def _rows_in(batch: str) -> list[Person]:
    """A person for each row. It works a column at a time, which is three times as fast."""
    if not (batch := batch.removesuffix("\n")):
        return []
    cells = batch.replace("\n", "\t").split("\t")
    width = len(cells) // (batch.count("\n") + 1)
    lines, names, phones, births, consents, emails, *past = (cells[start::width] for start in range(width))
    keys, said = map(match_key, phones), map(_CONSENTS.__getitem__, consents)
    rows = list(map(Person, map(int, lines), names, phones, keys, births, said, emails))
    histories = map(tuple.__new__, itertools.repeat(History), zip(*past, strict=True))  # As History(...) would.
    for row, history in zip(rows, histories, strict=False):
        if any(history):
            row.code, row.histories = history.customer_id, {row.line: history}
    return rows
