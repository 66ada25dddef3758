"""What imports still hold on a person."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from sqlalchemy import Select, delete, or_, select, tuple_

from portal.core import phones
from portal.core.database import among, owned
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.text import fold
from portal.imports.models import Batch, Import, Overwritten, RefusedRow
from portal.imports.rules import UNCONFIRMED, State
from portal.privacy.holdings import Holdings
from portal.privacy.rules import LOCAL_DIGITS


def unconfirmed_uploads(organization_id: int) -> Select[Import]:
    return owned(Import, organization_id).where(Import.state.in_(UNCONFIRMED))


def upload_ids(held: Holdings) -> Select[int]:
    return select(Import.id).where(Import.organization_id == held.organization_id)


def refused_rows(held: Holdings, import_ids: Collection[int]) -> dict[tuple[int, int], list[str]]:
    """The cells of those that mention the person, by import and line."""
    rows = select(RefusedRow.import_id, RefusedRow.line, RefusedRow.cells).where(
        among(RefusedRow.import_id, import_ids)
    )
    stored = held.session.execute(rows.execution_options(yield_per=2000))
    return {(import_id, line): cells for import_id, line, cells in stored if held.is_mentioned_in(*cells)}


@dataclass(frozen=True)
class Sweep:
    """A search of the imports that refuse no more rows. It holds for as long as the person's marks do."""

    held: Holdings
    import_ids: Collection[int]
    lines: Collection[tuple[int, int]]


def sweep(held: Holdings) -> Sweep:
    finished = upload_ids(held).where(Import.state.not_in([*UNCONFIRMED, State.APPLYING]))
    import_ids = set(held.session.scalars(finished))
    return Sweep(held, import_ids, refused_rows(held, import_ids))


def waiting_rows(held: Holdings) -> Iterator[tuple[Batch, list[str]]]:
    """Each batch not applied yet that has a phone of the person's, with the lines that are theirs."""
    has_phone = (
        Batch.rows.op("LIKE", is_comparison=True)(f"%{key[-LOCAL_DIGITS:]}%".encode()) for key in held.marks.phone_keys
    )
    batches = select(Batch).join(Import).where(Import.organization_id == held.organization_id, or_(*has_phone))
    for batch in held.session.scalars(batches).all():
        families: dict[str, dict[str, str]] = {key: {} for key in held.marks.phone_keys}
        for line in (batch.rows or b"").decode().splitlines():
            _number, name, phone, *_rest = line.split("\t")
            families.get(phones.match_key(phone), {})[line] = fold(name)
        theirs = []
        for key, family in families.items():
            # A lone row would update the lone contact with its phone, whatever the name.
            is_lone = key in held.unshared_phone_keys and len(set(family.values())) == 1
            theirs += [line for line, name in family.items() if is_lone or name in held.marks.names]
        yield batch, theirs


def erase(held: Holdings, earlier: Sweep) -> None:
    session = held.session
    uploads = _lock_uploads(held)
    # A file may name the person in any sheet or column, read or not, so no file is kept.
    session.execute(delete(Import).where(among(Import.id, (each.id for each in uploads if each.state in UNCONFIRMED))))
    session.execute(delete(Overwritten).where(Overwritten.contact_id == held.contact.id))
    if (earlier.held.marks, earlier.held.relatives_marks) != (held.marks, held.relatives_marks):
        earlier = Sweep(held, (), ())
    lines = [*earlier.lines, *refused_rows(held, [each.id for each in uploads if each.id not in earlier.import_ids])]
    session.execute(delete(RefusedRow).where(tuple_(RefusedRow.import_id, RefusedRow.line).in_(lines)))
    for batch, theirs in waiting_rows(held):
        rows = (batch.rows or b"").decode().splitlines()
        batch.rows = "".join(f"{row}\n" for row in rows if row not in theirs).encode()
    for upload in (each for each in uploads if each.state not in UNCONFIRMED):
        if held.is_mentioned_in(upload.filename):
            upload.filename = "—"
        if held.is_mentioned_in(*upload.headers):  # In a file with no titles, the first person's row serves as such.
            upload.headers = [""] * len(upload.headers)


def _lock_uploads(held: Holdings) -> list[Import]:
    """Locks the uploads without waiting for a check, since stop events queue behind the organization's lock."""
    ids = set(held.session.scalars(upload_ids(held)))
    uploads = list(held.session.scalars(owned(Import, held.organization_id).with_for_update(skip_locked=True)))
    if ids - {upload.id for upload in uploads}:
        raise RefusedError(_("A spreadsheet is being checked, so nothing was erased. Try again when it ends."))
    return uploads
