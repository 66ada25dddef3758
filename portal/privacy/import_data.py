"""What imports still hold on a person."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Select, delete, false, or_, select, true, tuple_
from sqlalchemy.orm import Session

from portal.core import clock, phones
from portal.core.database import among, owned, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.text import fold
from portal.imports.models import Batch, Import, Overwritten, RefusedRow
from portal.imports.rules import UNCONFIRMED, State
from portal.privacy import search_keys
from portal.privacy.holdings import Holdings, OutdatedSearchError
from portal.privacy.rules import LOCAL_DIGITS

_ALL = true()
_IS_DISCARDED = (Import.state == State.UNREADABLE) & Import.forgotten_at.is_not(None)
ORGANIZATIONS_WITH_DISCARDED = select(Import.organization_id).where(_IS_DISCARDED)


def unconfirmed_uploads(organization_id: int) -> Select[Import]:
    return owned(Import, organization_id).where(Import.state.in_(UNCONFIRMED))


def upload_ids(held: Holdings) -> Select[int]:
    return select(Import.id).where(Import.organization_id == held.organization_id)


def refused_rows(
    held: Holdings, import_ids: Collection[int], among_them: ColumnElement[bool] = _ALL
) -> dict[tuple[int, int], list[str]]:
    """The cells of those that mention the person, by import and line."""
    rows = search_keys.refused_rows(held.organization_id, held.marks, import_ids, among_them)
    stored = held.session.execute(rows.execution_options(yield_per=2000))
    return {(import_id, line): cells for import_id, line, cells in stored if held.is_mentioned_in(*cells)}


@dataclass(frozen=True)
class Sweep:
    """A search of the confirmed imports. It holds for as long as the person's marks do."""

    held: Holdings
    import_ids: Collection[int]
    lines: Collection[tuple[int, int]]
    batches: Collection[tuple[int, int]] = ()
    """The waiting ones that had a phone of the person's, by import and number."""
    progress: Mapping[int, tuple[int, int]] = field(default_factory=dict)
    """Of each import being applied: its batches done, and all of them, as the search began."""


def sweep(held: Holdings) -> Sweep:
    confirmed = upload_ids(held).where(Import.state.not_in(UNCONFIRMED))
    uploads = held.session.execute(confirmed.add_columns(Import.state, Import.batches_done, Import.batches)).all()
    import_ids = {each.id for each in uploads}
    progress = {each.id: (each.batches_done, each.batches) for each in uploads if each.state is State.APPLYING}
    waiting = waiting_rows(held, among(Batch.import_id, progress))
    batches = [(batch.import_id, batch.number) for batch, _theirs in waiting]
    return Sweep(held, import_ids, refused_rows(held, import_ids), batches, progress)


def waiting_rows(held: Holdings, among_them: ColumnElement[bool] = _ALL) -> Iterator[tuple[Batch, list[str]]]:
    """Each batch not applied yet that has a phone of the person's, with the lines that are theirs."""
    has_phone = (
        Batch.rows.op("LIKE", is_comparison=True)(f"%{key[-LOCAL_DIGITS:]}%".encode()) for key in held.marks.phone_keys
    )
    batches = select(Batch).join(Import).where(Import.organization_id == held.organization_id, among_them)
    batches = batches.where(or_(false(), *has_phone))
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
    """Reads only what the search found, and what an import under way has stored since. Hold the lock."""
    session = held.session
    uploads = _lock_uploads(held)
    confirmed = [each for each in uploads if each.state not in UNCONFIRMED]
    has_new_marks = (earlier.held.marks, earlier.held.relatives_marks) != (held.marks, held.relatives_marks)
    if has_new_marks or any(each.id not in earlier.import_ids for each in confirmed):
        raise OutdatedSearchError
    for upload in (each for each in uploads if each.state in UNCONFIRMED):
        _discard(upload)
    session.execute(delete(Overwritten).where(among(Overwritten.contact_id, held.contact_ids)))
    lines = list(earlier.lines)
    batches: ColumnElement[bool] = tuple_(Batch.import_id, Batch.number).in_(earlier.batches)
    for import_id, (done, stored) in earlier.progress.items():
        lines += refused_rows(held, [import_id], RefusedRow.batch_number >= done)
        batches |= (Batch.import_id == import_id) & (Batch.number >= stored)  # Cut from the others since.
    session.execute(delete(RefusedRow).where(tuple_(RefusedRow.import_id, RefusedRow.line).in_(lines)))
    for batch, theirs in waiting_rows(held, batches):
        rows = (batch.rows or b"").decode().splitlines()
        batch.rows = "".join(f"{row}\n" for row in rows if row not in theirs).encode()
    for upload in confirmed:
        if held.is_mentioned_in(upload.filename):
            upload.filename = "—"
        if held.is_mentioned_in(*upload.headers):  # In a file with no titles, the first person's row serves as such.
            upload.headers = [""] * len(upload.headers)


def _discard(upload: Import) -> None:
    """Leaves an upload for `delete_discarded`. A file may name the person in any sheet or column, read or not."""
    upload.state, upload.due_at, upload.forgotten_at = State.UNREADABLE, None, clock.now()
    upload.filename, upload.headers, upload.samples, upload.problem = "—", [], None, ""


@use_case
def delete_discarded(session: Session, organization_id: int) -> None:
    """Takes no lock of the organization's, since a file has up to a million rows to delete."""
    session.execute(delete(Import).where(Import.organization_id == organization_id, _IS_DISCARDED))


def _lock_uploads(held: Holdings) -> list[Import]:
    """Locks the uploads without waiting for a check, since stop events queue behind the organization's lock."""
    ids = set(held.session.scalars(upload_ids(held)))
    uploads = list(held.session.scalars(owned(Import, held.organization_id).with_for_update(skip_locked=True)))
    if ids - {upload.id for upload in uploads}:
        raise RefusedError(_("A spreadsheet is being checked, so nothing was erased. Try again when it ends."))
    return uploads
