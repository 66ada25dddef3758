"""Importing and exporting contacts, with the same code as the pages."""

import json
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, BinaryIO

import click
from sqlalchemy.orm import Session

from portal.audit.service import record_read
from portal.cli.common import find_organization, on_the_portal
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import new_session
from portal.core.errors import RefusedError
from portal.imports import queries, service, work, writing
from portal.imports.check import Survey
from portal.imports.models import Import
from portal.imports.reading import RowError, on_disk, parts_of
from portal.imports.rules import MAX_VALIDITY_MONTHS, WORKING, Destination, State
from portal.senders.queries import senders_of
from portal.shops.service import require_shops

ORGANIZATION = click.option("--organization", "slug", metavar="SLUG", required=True)


@click.group()
def contacts() -> None:
    """Move contacts in and out as spreadsheets."""


@contacts.command("import")
@click.argument("file", type=click.File("rb"))
@ORGANIZATION
@click.option("--check", is_flag=True, help="Only report what would happen.")
@click.option("--sender", help="The sender of new contacts, by name; the only one by default.")
@click.option("--shop", "company_id", metavar="EMP_ID", help="The shop whose customers these are.")
@click.option("--consented-again", is_flag=True, help="Those marked S have consented after any revocation.")
@click.option(
    "--validity-months",
    type=click.IntRange(1, MAX_VALIDITY_MONTHS),
    metavar="N",
    help="How long a prescription lasts, where the file has its date and no expiry.",
)
@on_the_portal
def import_(
    file: BinaryIO,
    slug: str,
    check: bool,
    sender: str | None,
    consented_again: bool,
    company_id: str | None = None,
    validity_months: int | None = None,
) -> None:
    """Import FILE and wait. Prints the counts and the refused rows as JSON."""
    with new_session() as session:
        actor = Actor(find_organization(session, slug).id)
        sender_id = _sender_id(session, actor, sender)
        if check:
            with on_disk(parts_of(file)) as copy:
                _check(session, actor, copy, consented_again, company_id, validity_months)
            return
        upload = service.receive(
            session, actor, file, Path(file.name).name, sender_id, consented_again, company_id, validity_months
        )
        _wait(session, upload)
        if upload.state is not State.CHECKED:
            problem = upload.problem or ""
            service.discard(session, upload)
            raise RefusedError(problem)
        service.confirm(session, actor, upload)
        _wait(session, upload)
        _report(upload.counts, queries.refused_rows(session, upload.id))


def _sender_id(session: Session, actor: Actor, name: str | None) -> int | None:
    ids = [each.id for each in senders_of(session, actor.organization_id) if name in (None, each.name)]
    if name and not ids:
        raise RefusedError(f"There is no sender called “{name}”.")
    return ids[0] if len(ids) == 1 else None


def _check(
    session: Session,
    actor: Actor,
    file: IO[bytes],
    consented_again: bool,
    company_id: str | None,
    validity_months: int | None,
) -> None:
    require_shops(session, actor, [company_id] if company_id else [], field="company_id")
    errors: list[RowError] = []
    unstored = Import(organization_id=actor.organization_id, validity_months=validity_months)
    table = work.open_table(session, unstored, file)
    renewed_at = clock.now() if consented_again else None
    survey = Survey(
        session,
        actor.organization_id,
        table,
        renewed_at,
        lambda error, _: errors.append(error._replace(cells=[])),
        Destination(company_id),
    )
    for _batch in survey.batches():
        pass
    _report(survey.counts, sorted(errors))


def _wait(session: Session, upload: Import) -> None:
    """Works alongside any worker, so it needs none."""
    while upload.state in WORKING:
        if not work.advance(session, upload):
            time.sleep(0.1)
            session.refresh(upload)


def _report(counts: Mapping[str, int], errors: Iterable[RowError]) -> None:
    """Prints the result piece by piece, since a million rows may have been refused."""
    good = {name: counts.get(name, 0) for name in ("created", "updated", "unchanged", "merged")}
    start = json.dumps({"rows": sum(good.values()) + counts.get("errors", 0), **good, "errors": []})
    click.echo(start.removesuffix("]}"), nl=False)
    for number, error in enumerate(errors):
        entry = json.dumps({"line": error.line, "message": error.message}, ensure_ascii=False)
        click.echo(f", {entry}" if number else entry, nl=False)
    click.echo("]}")


@contacts.command()
@ORGANIZATION
@click.option("--history", is_flag=True, help="Add shops, RB codes, purchases, prescriptions and tags.")
@on_the_portal
def export(slug: str, history: bool = False) -> None:
    """Print every contact as UTF-8 CSV."""
    with new_session() as session:
        actor = Actor(find_organization(session, slug).id)
        record_read(session, actor, "contact.exported", None)
        for chunk in writing.export_contacts(session, actor.organization_id, for_excel=False, history=history):
            click.echo(chunk.encode(), nl=False)
