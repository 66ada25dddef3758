from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Select, cast, literal, select, text
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Session
from sqlalchemy.types import NullType

from portal.contacts.models import ConsentEntry
from portal.contacts.rules import Kind, Source
from portal.core import clock
from portal.core.bulk import array_literal, one_of
from portal.core.database import among, copy_rows, owned
from portal.core.phones import match_key
from portal.core.text import clean, fold
from portal.imports.models import Batch, Import, RefusedRow
from portal.imports.reading import RowError, identity_in
from portal.imports.rules import Holder, Person, State

PAGE = 5000


# The subquery hides the phones from the planner, which would spend longer weighing them than finding them.
_HOLDERS = text("""
    SELECT id, name, name_key, phone, phone_key, to_char(birth_date, 'YYYY-MM-DD'), email, company_ids,
           coalesce(array_to_string(tags, ';'), '')
    FROM contacts
    WHERE organization_id = :organization_id AND phone_key = ANY ((SELECT CAST(:phone_keys AS text[]))::text[])
""")
_APPEND = text("""
    WITH added AS (
        INSERT INTO consent_entries (
            contact_id, organization_id, kind, source, observed_at, affiliation_id, company_ids, created_at
        )
        SELECT unnest(CAST(:ids AS bigint[])), :organization_id, :kind, :source, :observed_at, :affiliation_id,
               CAST(:company_ids AS text[]), :now
        RETURNING id
    )
    SELECT array_to_json(array_agg(id)) FROM added
""")


def id_array(ids: Iterable[int]) -> ColumnElement[Any]:
    return cast(literal(array_literal(ids), NullType()), ARRAY(BigInteger))


def holders_of(session: Session, organization_id: int, phone_keys: Iterable[str]) -> list[Holder]:
    rows = session.execute(_HOLDERS, {"organization_id": organization_id, "phone_keys": array_literal(phone_keys)})
    return [Holder(*row) for row in rows.all()]


def append_to_ledger(
    session: Session, upload: Import, kind: Kind, observed_at: datetime | None, contact_ids: Sequence[int]
) -> list[int]:
    """Appends one entry for each contact. Returns their ids."""
    if not contact_ids:
        return []
    entry = {"kind": kind.value, "source": Source.IMPORT.value, "observed_at": observed_at, "now": clock.now()}
    author = {"organization_id": upload.organization_id, "affiliation_id": upload.affiliation_id}
    return list(
        session.scalar(
            _APPEND, {"ids": array_literal(contact_ids), "company_ids": upload.company_ids, **entry, **author}
        )
    )


def grants_of(session: Session, batch: Batch) -> dict[int, int]:
    """The ids of the batch's grants, by contact."""
    grants = select(ConsentEntry.contact_id, ConsentEntry.id).where(one_of(ConsentEntry.id, batch.grant_ids))
    return {row.contact_id: row.id for row in session.execute(grants)}


def due(now: datetime) -> Select[Import]:
    return select(Import).where(Import.due_at <= now)


def history(organization_id: int) -> Select[Import]:
    return owned(Import, organization_id).where(Import.state != State.UNREADABLE)


def columns_chosen_for(session: Session, organization_id: int, headers: list[str]) -> Import | None:
    """The latest import with this very header whose columns a person chose, unless it was undone."""
    chosen = owned(Import, organization_id).where(Import.columns_chosen_at.is_not(None))
    standing = chosen.where(Import.headers == headers, Import.state.not_in([State.UNDOING, State.UNDONE]))
    return session.scalar(standing.order_by(Import.id.desc()).limit(1))


def earlier_import_of_same_file(session: Session, upload: Import) -> Import | None:
    same = owned(Import, upload.organization_id).where(Import.file_hash == upload.file_hash, Import.id != upload.id)
    return session.scalar(
        same.where(Import.state.in_([State.APPLYING, State.APPLIED])).order_by(Import.id.desc()).limit(1)
    )


def store_refused(
    session: Session, upload: Import, errors: Sequence[tuple[RowError, bool]], batch_number: int | None = None
) -> None:
    columns = ("import_id", "line", "message", "cells", "is_forecast", "name_key", "phone_key")
    rows = (
        (upload.id, each.line, clean(each.message), [*map(clean, each.cells)], is_forecast, *_keys_of(upload, each))
        for each, is_forecast in errors
    )
    if errors:
        copy_rows(session, RefusedRow.__tablename__, (*columns, "batch_number"), ((*row, batch_number) for row in rows))


def _keys_of(upload: Import, error: RowError) -> tuple[str | None, str | None]:
    name, phone = identity_in(error.cells, upload.layout)
    return fold(name or "") or None, phone and match_key(phone)


def refusals_of(session: Session, organization_id: int, people: Sequence[Person]) -> dict[str, set[int]]:
    """By name key and by phone key, the applied or checked files that refused a row with it."""
    finished = select(Import.id).where(
        Import.organization_id == organization_id, Import.state.in_([State.CHECKED, State.APPLIED])
    )
    names, phones = {each.name_key for each in people}, {each.phone_key for each in people}
    refused = select(RefusedRow.import_id, RefusedRow.name_key, RefusedRow.phone_key).where(
        RefusedRow.import_id.in_(finished), among(RefusedRow.name_key, names) | among(RefusedRow.phone_key, phones)
    )
    found = defaultdict(set)
    for import_id, *keys in session.execute(refused):
        for key in filter(None, keys):
            found[key].add(import_id)
    return found


def listed_by(session: Session, import_ids: Iterable[int], contact_ids: set[int]) -> dict[int, set[int]]:
    """For each of these imports, which of these contacts its good rows created or match."""
    ids = id_array(contact_ids)
    batches = select(Batch.import_id, Batch.created_ids, Batch.listed_ids).where(
        among(Batch.import_id, import_ids), Batch.created_ids.overlap(ids) | Batch.listed_ids.overlap(ids)
    )
    found: dict[int, set[int]] = defaultdict(set)
    for import_id, created_ids, listed_ids in session.execute(batches):
        found[import_id] |= contact_ids.intersection([*created_ids, *(listed_ids or ())])
    return found


def refused_rows(session: Session, import_id: int, page: int = PAGE) -> Iterator[RowError]:
    """Yields the refused rows in the file's order, reading a page at a time."""
    query = select(RefusedRow.line, RefusedRow.message, RefusedRow.cells).where(RefusedRow.import_id == import_id)
    after = 0
    while rows := session.execute(query.where(RefusedRow.line > after).order_by(RefusedRow.line).limit(page)).all():
        yield from (RowError(*row) for row in rows)
        after = rows[-1].line
