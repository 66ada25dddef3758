"""A worker's steps on an import. Each is one transaction, so whoever takes the next one finds it whole or not begun."""

import gc
from datetime import timedelta
from typing import IO

from sqlalchemy import BigInteger, bindparam, cast, delete, func, insert, select, text
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Session
from sqlalchemy.types import NullType

from portal.accounts.models import Affiliation
from portal.connections.neighbours import Pauses
from portal.contacts.models import ConsentEntry
from portal.core import clock, query_plans, time_outs
from portal.core.actor import Actor
from portal.core.bulk import array_literal
from portal.core.database import lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _, lazy, speaking
from portal.imports import queries
from portal.imports.apply import apply_batch
from portal.imports.check import Survey
from portal.imports.models import Batch, FilePart, Import, RefusedRow
from portal.imports.reading import Column, ColumnsError, RowError, Table, on_disk
from portal.imports.rules import State
from portal.imports.undo import undo_batch
from portal.journeys import undoing
from portal.notifications.service import Notice, announce
from portal.shops.queries import shops_of

MANY_ADDED = 300
MAX_READINGS = 3
RETRY_AFTER = timedelta(seconds=30)
_STORE_BATCH = insert(Batch).values(listed_ids=cast(bindparam("listed", type_=NullType()), ARRAY(BigInteger)))


def advance(session: Session, upload: Import) -> bool:
    """Takes one step. Returns False if another worker is checking the file."""
    try:
        with speaking(upload.language):
            if upload.state is State.CHECKING:
                return _begin_reading(session, upload) and _check(session, upload)
            pauses = Pauses()
            if _next_batch(session, upload) and upload.state is State.APPLYING and _is_large(upload):
                _analyse(session, upload.batches_done)
            gc.collect(0)  # Now, or the cycles of a dozen batches would be collected under the lock.
            pauses.after_batch(upload.organization_id)
    except Exception:
        _postpone(session, upload)
        raise
    return True


@use_case
def _postpone(session: Session, upload: Import) -> None:
    session.refresh(upload, with_for_update=True)
    upload.due_at = upload.due_at and clock.now() + RETRY_AFTER


def _take_for_checking(session: Session, upload: Import) -> bool:
    free = (
        select(Import).where(Import.id == upload.id, Import.state == State.CHECKING).with_for_update(skip_locked=True)
    )
    return session.scalar(free.execution_options(populate_existing=True)) is not None


@use_case
def _begin_reading(session: Session, upload: Import) -> bool:
    """Counts a reading in a transaction of its own, so that a file which kills the worker is given up."""
    if taken := _take_for_checking(session, upload):
        upload.readings += 1
    return taken


@use_case
def _check(session: Session, upload: Import) -> bool:
    if not _take_for_checking(session, upload):
        return False
    time_outs.be_patient(session)  # Reading a workbook leaves the transaction idle.
    for model in (Batch, RefusedRow):
        session.execute(delete(model).where(model.import_id == upload.id))
    parts = select(FilePart.data).where(FilePart.import_id == upload.id).order_by(FilePart.number)
    try:
        with on_disk(session.scalars(parts.execution_options(yield_per=4))) as file, session.begin_nested():
            _survey(session, upload, file)
    except ColumnsError as error:
        upload.state, upload.problem, upload.headers = State.NEEDS_COLUMNS, str(error), error.headers
        upload.columns = {column.value: index for column, index in error.columns.items()}
        upload.samples = {"cells": error.samples}
    except RefusedError as error:
        upload.state, upload.problem = State.UNREADABLE, str(error)
        session.execute(delete(FilePart).where(FilePart.import_id == upload.id))
    upload.due_at = None
    return True


def open_table(session: Session, upload: Import, file: IO[bytes]) -> Table:
    """Takes the columns chosen for this file, or else for an earlier one with the same header."""

    def recall(headers: list[str]) -> dict[Column, int] | None:
        if (earlier := queries.columns_chosen_for(session, upload.organization_id, headers)) is None:
            return None
        upload.columns_chosen_at = earlier.columns_chosen_at
        return earlier.layout

    names = shops_of(session, upload.organization_id)
    shops = {its_id: name for its_id, name in names.items() if not upload.destination.hides([its_id])}
    columns = recall if upload.columns is None else upload.layout
    return Table(file, clock.day_of(clock.now()), columns, shops, upload.validity_months)


def _survey(session: Session, upload: Import, file: IO[bytes]) -> None:
    if upload.readings > MAX_READINGS:
        raise RefusedError(
            _(
                "The server failed three times while reading this file. Save it as CSV, or split it, and "
                "upload it again."
            )
        )
    query_plans.prefer_indexes(session)
    ledger_end = session.scalar(select(func.max(ConsentEntry.id))) or 0
    table = open_table(session, upload, file)
    upload.headers, upload.columns = table.headers, {column.value: index for column, index in table.columns.items()}
    refused: list[tuple[RowError, bool]] = []

    def refuse(error: RowError, is_forecast: bool) -> None:
        refused.append((error, is_forecast))
        if len(refused) == queries.PAGE:
            queries.store_refused(session, upload, refused)
            refused.clear()

    survey, count = Survey(session, upload.organization_id, table, upload.renewed_at, refuse, upload.destination), 0
    pauses = Pauses()
    for count, rows in enumerate(survey.batches(), 1):
        # A file with nothing to import but its refused rows is never applied, and they come back all the same.
        listed_ids = array_literal(survey.listed_ids) if survey.counts["unreadable"] or survey.stated else None
        batch = {"import_id": upload.id, "number": count - 1, "rows": rows.encode(), "stated": survey.stated}
        session.connection().execute(_STORE_BATCH, batch | {"listed": listed_ids})
        pauses.after_batch(upload.organization_id)
    queries.store_refused(session, upload, refused)
    upload.state, upload.problem, upload.batches = State.CHECKED, None, count
    upload.counts, upload.samples = (
        dict(+survey.counts),
        survey.samples | {"cells": table.samples, "ledger_end": ledger_end},
    )


@use_case
def _next_batch(session: Session, upload: Import) -> bool:
    """Returns whether a batch was carried out."""
    lock_organization(session, upload.organization_id)
    session.refresh(upload, with_for_update=True)
    if upload.state not in (State.APPLYING, State.UNDOING):
        return False
    if upload.batches_done == upload.batches:
        _finish(session, upload)
        return False
    # A batch that a crash of PostgreSQL loses is done again. The commit that reports the end waits for them all.
    session.execute(text("SET LOCAL synchronous_commit = off"))
    query_plans.prefer_indexes(session)
    step = apply_batch if upload.state is State.APPLYING else undo_batch
    if is_done := step(session, upload, session.get_one(Batch, (upload.id, upload.batches_done))):
        upload.batches_done += 1
    return is_done


def _is_large(upload: Import) -> bool:
    """Whether it adds enough to slow a plan made for an organization with nothing in it."""
    return upload.batches > 1 or upload.count("created", "purchases", "prescriptions") >= MANY_ADDED


@use_case
def _analyse(session: Session, batches_done: int) -> None:
    """Has a transaction of its own, since it takes too long for the organization's lock."""
    query_plans.keep_statistics_fresh(session, batches_done)


def _finish(session: Session, upload: Import) -> None:
    if upload.state is State.UNDOING:
        upload.state, upload.undone_at, upload.due_at = State.UNDONE, clock.now(), None
        undoing.release(session, upload.organization_id)
    else:
        upload.state, upload.due_at = State.APPLIED, None
        _announce(session, upload)


def _announce(session: Session, upload: Import) -> None:
    """Tells whoever confirmed the import, or the administrators if it came from the terminal."""
    counts = {name: upload.count(name) for name in ("created", "updated", "errors")}
    summary = lazy("Created: %(created)d. Updated: %(updated)d. Rows refused: %(errors)d.", **counts)
    notice = Notice(
        "import_finished", lazy("An import has finished"), (summary,), f"/contacts/imports/{upload.id}", by_email=False
    )
    recipients = [session.get_one(Affiliation, upload.affiliation_id)] if upload.affiliation_id else None
    announce(session, Actor(upload.organization_id), f"import:{upload.id}", notice, recipients)
