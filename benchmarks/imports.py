"""Check plus apply of a file of new contacts, against a bare COPY of the same rows, and other imports against that."""

import csv
import random
import tempfile
import time
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from sqlalchemy.orm import Session

from benchmarks.harness import SENDER, Result, connect, expect, fresh_organization, in_child, medians
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import new_session, owned
from portal.core.memory import collect_garbage_seldom
from portal.imports import service, work
from portal.imports.models import Import
from portal.imports.rules import WORKING
from portal.orders.variables import money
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
REMINDER = {
    **GREETING,
    "name": "Receita",
    "trigger": "receita_vencida",
    "steps": [{"text": "Oi", "offset_minutes": -43_200}],
}
PRODUCTS = ("Armação", "Lentes multifocais", "Lentes de contato", "Óculos de sol", "Lentes antirreflexo")


def run(quick: bool) -> Iterator[Result]:
    rows, rounds = (2_000, 1) if quick else (100_000, 5)
    with tempfile.TemporaryDirectory() as folder:
        plain, history = Spreadsheet(Path(folder), rows), Spreadsheet(Path(folder), rows, with_history=True)
        copied, imported, undone, again, greeted, with_history, reminded = medians(
            plain.copy,
            plain.import_,
            plain.undo,
            plain.import_again,
            plain.import_with_birthdays,
            history.import_,
            history.import_with_reminders,
            rounds=rounds,
        )
        yield Result(f"Import {rows:,} contacts, against COPY", "s", imported, copied, at_most=25)
        yield Result("With a birthday automation, against the plain import", "s", greeted, imported, at_most=2)
        yield Result("The same file again", "s", again, imported, at_most=1)
        yield Result("With a purchase and a prescription in each row", "s", with_history, imported, at_most=4)
        yield Result("The same, with a prescription automation", "s", reminded, imported)
        yield Result("Undo", "s", undone, imported, at_most=2)
        large = Spreadsheet(Path(folder), rows * 10)
        yield Result(f"Import {large.rows:,}, against {rows:,}", "s", large.import_(), imported, at_most=12)
        yield Result(f"Peak memory importing {large.rows:,}", "MB", large.peak_megabytes, at_most=500)
        large = Spreadsheet(Path(folder), rows * 15 // 2, with_history=True)  # A million would pass the size limit.
        large.import_()
        yield Result(f"Peak memory importing {large.rows:,} with history", "MB", large.peak_megabytes, at_most=500)


class Spreadsheet:
    """Distinct mobiles in no order, each with a birth date and consent, as Brazilian Excel saves them."""

    def __init__(self, folder: Path, rows: int, with_history: bool = False) -> None:
        self.path, self.rows, self.peak_megabytes = folder / f"{rows}-{with_history}.csv", rows, 0.0
        self._with_history, chance = with_history, random.Random(rows)
        with self.path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=";")
            past = ["data_compra", "valor_compra", "produto", "data_receita", "validade_receita"] * with_history
            writer.writerow(["nome", "telefone", "data_nascimento", "consentimento_whatsapp", *past])
            for number in chance.sample(range(60_000_000, 100_000_000), rows):
                name = " ".join([chance.choice(GIVEN_NAMES), *chance.sample(SURNAMES, 2)])
                born = date(1940, 1, 1) + timedelta(days=chance.randrange(25_000))
                phone = f"(41) 9{number // 10_000}-{number % 10_000:04}"
                writer.writerow([name, phone, f"{born:%d/%m/%Y}", "S", *(_history(chance) if with_history else ())])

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
        for table in ("orders", "prescriptions"):
            expect(f"SELECT count(DISTINCT contact_id) FROM {table}", self.rows * self._with_history)
        return seconds

    def import_with_birthdays(self) -> float:
        seconds = self.import_(GREETING)
        expect("SELECT count(*), count(DISTINCT contact_id) FROM sends WHERE state = 'scheduled'", self.rows, self.rows)
        return seconds

    def import_with_reminders(self) -> float:
        seconds = self.import_(REMINDER)
        expect("SELECT count(DISTINCT prescription_id) FROM decisions", self.rows)
        expect(
            "SELECT count(*) > 0, count(*) = (SELECT count(*) FROM decisions WHERE reason = 'enrolled') FROM sends",
            True,
            True,
        )
        return seconds

    def import_again(self) -> float:
        organization_id = fresh_organization()
        _first, second = (in_child(check_and_apply, organization_id, self.path)[0] for _ in range(2))
        expect("SELECT (counts ->> 'unchanged')::int FROM imports ORDER BY id DESC", self.rows)
        return second

    def undo(self) -> float:
        in_child(check_and_apply, organization_id := fresh_organization(), self.path)
        seconds = in_child(undo_last, organization_id)[0]
        expect("SELECT count(*) FROM contacts", 0)
        expect("SELECT count(*) FROM consent_entries WHERE kind = 'withdrawal'", self.rows)
        return seconds


def _history(chance: random.Random) -> list[str]:
    """A purchase of the last four years, with a prescription that lasts one."""
    bought = clock.day_of(clock.now()) - timedelta(days=chance.randrange(1, 1460))
    issued = bought - timedelta(days=chance.randrange(30))
    total = money(Decimal(chance.randrange(8_000, 400_000)) / 100)
    days = [f"{day:%d/%m/%Y}" for day in (bought, issued, issued + timedelta(days=365))]
    return [days[0], total, chance.choice(PRODUCTS), *days[1:]]


def check_and_apply(organization_id: int, path: Path) -> float:
    """What the upload page, the confirm button and the worker do, in that order."""
    collect_garbage_seldom()
    actor = Actor(organization_id)
    with new_session() as session, path.open("rb") as file:
        [sender] = senders_of(session, organization_id)
        started = time.perf_counter()
        upload = service.receive(session, actor, file, path.name, sender.id, consented_again=False)
        _work_on(session, upload)
        service.confirm(session, actor, upload)
        _work_on(session, upload)
        return time.perf_counter() - started


def undo_last(organization_id: int) -> float:
    collect_garbage_seldom()
    with new_session() as session:
        upload = session.scalars(owned(Import, organization_id).order_by(Import.id.desc())).first()
        assert upload is not None
        started = time.perf_counter()
        service.undo(session, Actor(organization_id), upload)
        _work_on(session, upload)
        return time.perf_counter() - started


def _work_on(session: Session, upload: Import) -> None:
    while upload.state in WORKING:
        work.advance(session, upload)
