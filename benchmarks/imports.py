"""Check plus apply of a file of new contacts, against a bare COPY of the same rows."""

import csv
import random
import tempfile
import time
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from sqlalchemy.orm import Session

from benchmarks.harness import SENDER, Result, connect, expect, fresh_organization, in_child, medians
from jobs import worker
from portal.core.actor import Actor
from portal.core.database import new_session
from portal.imports import service, work
from portal.imports.models import Import
from portal.imports.rules import WORKING
from portal.senders.queries import senders_of

GIVEN_NAMES = ("Ana", "João", "Márcia", "Luís", "Beatriz", "Antônio", "Helena", "Caio", "Inês", "Rafael", "Lúcia")
SURNAMES = ("Silva", "Araújo", "Souza", "Conceição", "Lima", "Gonçalves", "Pereira", "Simões", "Rocha", "Brandão")
GREETING = {
    "name": "Aniversário",
    "trigger": "aniversario",
    "sender": SENDER,
    "active": True,
    "steps": [{"text": "Oi"}],
}


def run(quick: bool) -> Iterator[Result]:
    rows = 2_000 if quick else 100_000
    with tempfile.TemporaryDirectory() as folder:
        small, large = Spreadsheet(Path(folder), rows), Spreadsheet(Path(folder), rows * 10)
        imported, copied = medians(small.import_, small.copy, rounds=1 if quick else 3)
        yield Result(f"Import {rows:,} contacts, against COPY", "s", imported, copied, at_most=40)
        yield Result(f"Import {large.rows:,}, against {rows:,}", "s", large.import_(), imported, at_most=12)
        yield Result(f"Peak memory importing {large.rows:,}", "MB", large.peak_megabytes, at_most=500)
        yield Result(f"Import {rows:,} again, against the first time", "s", small.import_again(), imported)
        few = Spreadsheet(Path(folder), rows // 10)
        greeted = few.import_(GREETING)
        expect("SELECT count(DISTINCT contact_id) FROM sends", few.rows)
        yield Result(f"Import {few.rows:,} with birthdays, against without", "s", greeted, few.import_())


class Spreadsheet:
    """Distinct mobiles in no order, each with a birth date and consent, as Brazilian Excel saves them."""

    def __init__(self, folder: Path, rows: int) -> None:
        self.path, self.rows, self.peak_megabytes = folder / f"{rows}.csv", rows, 0.0
        chance = random.Random(rows)
        with self.path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=";")
            writer.writerow(["nome", "telefone", "data_nascimento", "consentimento_whatsapp"])
            for number in chance.sample(range(60_000_000, 100_000_000), rows):
                name = " ".join([chance.choice(GIVEN_NAMES), *chance.sample(SURNAMES, 2)])
                born = date(1940, 1, 1) + timedelta(days=chance.randrange(25_000))
                writer.writerow([name, f"(41) 9{number // 10_000}-{number % 10_000:04}", f"{born:%d/%m/%Y}", "S"])

    def copy(self) -> float:
        """The client hands over the file's bytes, and the table has no index or constraint."""
        with connect() as connection:
            connection.execute("SET datestyle = 'ISO, DMY'")
            connection.execute("DROP TABLE IF EXISTS bare")
            connection.execute("CREATE TABLE bare (name text, phone text, birth_date date, consent text)")
            started = time.perf_counter()
            with connection.cursor().copy("COPY bare FROM STDIN (FORMAT csv, DELIMITER ';', HEADER)") as copy:
                copy.write(self.path.read_bytes())
            seconds = time.perf_counter() - started
        expect("SELECT count(birth_date) FROM bare", self.rows)
        return seconds

    def import_(self, *automations: dict[str, Any]) -> float:
        seconds, self.peak_megabytes = in_child(check_and_apply, fresh_organization(*automations), self.path)
        expect("SELECT count(*), count(birth_date) FROM contacts", self.rows, self.rows)
        expect("SELECT count(DISTINCT contact_id) FROM consent_entries WHERE kind = 'grant'", self.rows)
        return seconds

    def import_again(self) -> float:
        organization_id = fresh_organization()
        _first, second = (in_child(check_and_apply, organization_id, self.path)[0] for _ in range(2))
        expect("SELECT (counts ->> 'unchanged')::int FROM imports ORDER BY id DESC", self.rows)
        return second


def check_and_apply(organization_id: int, path: Path) -> float:
    """What the upload page, the confirm button and the worker do, in that order."""
    worker.collect_garbage_seldom()
    actor = Actor(organization_id)
    with new_session() as session, path.open("rb") as file:
        [sender] = senders_of(session, organization_id)
        started = time.perf_counter()
        upload = service.receive(session, actor, file, path.name, sender.id, consented_again=False)
        _work_on(session, upload)
        service.confirm(session, actor, upload)
        _work_on(session, upload)
        return time.perf_counter() - started


def _work_on(session: Session, upload: Import) -> None:
    while upload.state in WORKING:
        work.advance(session, upload)
