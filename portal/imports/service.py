"""An import's life: uploaded, checked, confirmed, applied, perhaps undone. Pages and the command share it."""

import hashlib
from collections.abc import Mapping
from typing import IO

from sqlalchemy import delete, insert, select, update
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.contacts.models import ConsentEntry
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import get_owned, lock_organization, owned, run_rechecks, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _, language
from portal.core.queue import Job, wake_after_commit
from portal.core.text import one_line
from portal.imports.models import Batch, FilePart, Import, Overwritten, RefusedRow
from portal.imports.reading import Column, parts_of
from portal.imports.rules import UNCONFIRMED, UNCONFIRMED_LIFETIME, UNDO_LIFETIME, State
from portal.senders.models import Sender
from portal.shops.service import require_shops


def _hand_to_worker(session: Session, upload: Import, state: State) -> None:
    upload.state, upload.due_at, upload.batches_done = state, clock.now(), 0
    wake_after_commit(session, Job.RUN_IMPORTS)


def _require(session: Session, upload: Import, *states: State) -> None:
    session.refresh(upload, with_for_update=True)
    if upload.state not in states or upload.forgotten_at:
        raise RefusedError(_("This import has moved on, so nothing was done."))
    run_rechecks(session)


@use_case
def receive(
    session: Session,
    actor: Actor,
    file: IO[bytes],
    filename: str,
    sender_id: int | None,
    consented_again: bool,
    company_id: str | None = None,
    validity_months: int | None = None,
) -> Import:
    """Stores the file for a worker to check. No contact changes yet."""
    require_shops(session, actor, [company_id] if company_id else [], field="company_id")
    upload = Import(
        company_id=company_id or None,
        limited_to=list(actor.company_ids) or None,
        organization_id=actor.organization_id,
        affiliation_id=actor.affiliation_id,
        sender_id=get_owned(session, Sender, actor.organization_id, sender_id).id if sender_id else None,
        filename=one_line(filename)[:120],
        file_hash=b"",
        consented_again=consented_again,
        validity_months=validity_months,
        language=language.get(),
    )
    _hand_to_worker(session, upload, State.CHECKING)
    session.add(upload)
    session.flush()
    digest = hashlib.sha256()
    for number, part in enumerate(parts_of(file)):
        digest.update(part)
        session.execute(insert(FilePart).values(import_id=upload.id, number=number, data=part))
    upload.file_hash = digest.digest()
    return upload


@use_case
def choose_columns(
    session: Session, upload: Import, columns: Mapping[Column, int], validity_months: int | None = None
) -> None:
    """Has the file checked again. The validity is for prescriptions that have a date and no expiry."""
    _require(session, upload, State.CHECKED, State.NEEDS_COLUMNS)
    if len(set(columns.values())) < len(columns):
        raise RefusedError(_("Use each column of the file for one thing only."))
    upload.validity_months = validity_months
    if columns != upload.layout or upload.state is State.NEEDS_COLUMNS:
        upload.columns_chosen_at = clock.now()
    upload.columns, upload.readings = {column.value: index for column, index in columns.items()}, 0
    _hand_to_worker(session, upload, State.CHECKING)


@use_case
def confirm(session: Session, actor: Actor, upload: Import) -> None:
    _require(session, upload, State.CHECKED)
    session.execute(delete(FilePart).where(FilePart.import_id == upload.id))
    audit.record(session, actor, "import.confirmed", upload.id, count=upload.count("created", "updated"))
    is_settled = _is_settled_by_its_check(session, upload)
    upload.affiliation_id, upload.applied_at, upload.samples = actor.affiliation_id, clock.now(), None
    _hand_to_worker(session, upload, State.APPLYING)
    if is_settled:
        session.execute(update(Batch).where(Batch.import_id == upload.id).values(rows=None, applied_at=clock.now()))
        upload.batches_done = upload.batches
    else:
        session.execute(delete(RefusedRow).where(RefusedRow.import_id == upload.id, RefusedRow.is_forecast))
        upload.counts = {"errors": upload.count("unreadable")}


def _is_settled_by_its_check(session: Session, upload: Import) -> bool:
    """Whether the check found nothing to change, and no consent has changed since. It has noted whom the file lists."""
    if upload.count("created", "updated") or (ledger_end := (upload.samples or {}).get("ledger_end")) is None:
        return False
    later = owned(ConsentEntry, upload.organization_id).where(ConsentEntry.id > ledger_end)
    return not session.scalar(select(later.exists()))


@use_case
def discard(session: Session, upload: Import) -> None:
    _require(session, upload, *UNCONFIRMED)
    session.delete(upload)


@use_case
def undo(session: Session, actor: Actor, upload: Import) -> None:
    """From its commit on, no send starts on the strength of this import's consent: see `journeys/undoing.py`."""
    lock_organization(session, upload.organization_id)
    _require(session, upload, State.APPLIED, *[State.UNDONE] * upload.can_be_undone)
    upload.counts = {name: count for name, count in upload.counts.items() if name != "left_listed"}
    audit.record(session, actor, "import.undone", upload.id)
    _hand_to_worker(session, upload, State.UNDOING)


@use_case
def forget_old(session: Session) -> None:
    """Deletes the people's data that old imports no longer need. Their counts remain."""
    now = clock.now()
    abandoned = select(Import.id).where(Import.state.in_(UNCONFIRMED), Import.created_at <= now - UNCONFIRMED_LIFETIME)
    session.execute(delete(Import).where(Import.id.in_(abandoned.with_for_update(skip_locked=True))))
    old = select(Import).where(
        Import.applied_at <= now - UNDO_LIFETIME, Import.forgotten_at.is_(None), Import.due_at.is_(None)
    )
    for upload in session.scalars(old.with_for_update(skip_locked=True)).all():
        upload.forgotten_at = now
        for model in (Batch, RefusedRow, Overwritten):
            session.execute(delete(model).where(model.import_id == upload.id))
