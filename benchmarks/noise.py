"""The large things that the neighbours do. Each has an organization of its own, and checks that it was done."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from sqlalchemy import select

from benchmarks import meta, rb
from benchmarks.harness import SENDER, add_organization, connect, expect, wait_until
from benchmarks.imports import Spreadsheet
from portal.core.actor import Actor
from portal.core.database import new_session
from portal.imports import service as imports
from portal.imports.rules import WORKING
from portal.journeys.services import moves
from portal.journeys.services import senders as sender_service
from portal.providers.registry import PROVIDERS
from portal.senders.models import Agent
from portal.senders.queries import senders_of
from portal.senders.rules import SenderDraft

LONGEST_SECONDS = 1200
RELEASES = 8
THANKS = {"name": "Obrigada", "trigger": "venda_convertida", "sender": SENDER, "steps": [{"text": "Obrigada!"}]}
# Written straight into the tables, since the engine would take many minutes. Each contact has one pending send.
_FILL = """
    WITH people AS (
        INSERT INTO contacts (organization_id, name, name_key, phone, phone_key, observed, sender_id, created_at)
        SELECT senders.organization_id, 'Cliente ' || n, 'cliente ' || n, phone, phone, '{}', senders.id, now()
        FROM senders, generate_series(1, %(rows)s) AS n, LATERAL (SELECT '+55009' || (60000000 + n)) AS its (phone)
        WHERE senders.organization_id = %(organization)s
        RETURNING id, sender_id
    ), consents AS (
        INSERT INTO consent_entries (organization_id, kind, source, observed_at, contact_id, created_at)
        SELECT %(organization)s, 'grant', 'rb', now(), id, now() FROM people
    ), bought AS (
        INSERT INTO orders (organization_id, access_version, company_id, rb_id, number, contact_id, observed)
        SELECT %(organization)s, 1, '1', id, id, id, '{}' FROM people
        RETURNING id, contact_id
    ), entered AS (
        INSERT INTO runs (organization_id, automation_id, identity, contact_id, order_id, anchor_at, data, created_at)
        SELECT organization_id, automations.id, bought.id, contact_id, bought.id, now(), '{}', now()
        FROM bought, automations WHERE organization_id = %(organization)s
        RETURNING id, automation_id, contact_id
    )
    INSERT INTO sends (organization_id, kind, run_id, step_id, contact_id, sender_id, company_id, state, reason,
                       due_at, next_try_at, failures, created_at)
    SELECT %(organization)s, 'journey', entered.id, steps.id, contact_id, sender_id, '1', 'scheduled', 'not_due',
           now() + interval '1 day', now() + interval '1 day', 0, now()
    FROM entered JOIN steps USING (automation_id) JOIN people ON people.id = contact_id
"""


class Noise:
    def __init__(self, provider: meta.Meta, folder: Path, scale: float, seconds: float) -> None:
        self._provider, self._seconds = provider, seconds
        self._moved, self._held = int(300_000 * scale), int(100_000 * scale)
        self._file = Spreadsheet(folder, int(1_000_000 * scale))
        self._mover, self._holder, self._importer = (
            add_organization(slug, THANKS) for slug in ("move", "hold", "import")
        )
        self._hanger = provider.add_shop("hang", 0, phone_number_id=meta.OTHER_NUMBER).organization_id
        rb.switch_on(self._holder)
        with connect() as database:
            database.execute("SET session_replication_role = replica")
            for organization, rows in ((self._mover, self._moved), (self._holder, self._held), (self._hanger, 1000)):
                database.execute(_FILL, {"organization": organization, "rows": rows})
            database.execute("VACUUM ANALYZE")
            database.execute("CHECKPOINT")

    def scenarios(self) -> Iterator[tuple[str, Callable[[], None]]]:
        """What stands between two of them only sets the scene, and is not measured."""
        _make_due(self._holder)
        yield f"has {self._held:,} held sends", self.hold
        self._hang_at_full_speed()
        yield "has a provider that hangs", self.hang
        yield f"moves {self._moved:,} contacts", self.move
        yield f"imports {self._file.rows:,} rows", self.import_

    def hold(self) -> None:
        """The sends are due in an inactive automation, and each save of the agent has them looked at again."""
        for _ in range(RELEASES):
            with new_session() as session:
                agent = session.scalars(select(Agent).where(Agent.organization_id == self._holder)).one()
                sender_service.save_agent(session, Actor(self._holder), agent, agent.name, agent.instructions)
            time.sleep(self._seconds / RELEASES)
        theirs = f"WHERE organization_id = {self._holder}"
        expect(f"SELECT count(*) FROM sends {theirs} AND state = 'scheduled'", self._held)
        expect(f"SELECT reason FROM holds {theirs}", "automation_inactive")

    def _hang_at_full_speed(self) -> None:
        _make_due(self._hanger)
        sent = f"SELECT count(*) >= 50 FROM sends WHERE organization_id = {self._hanger} AND state = 'sent'"
        with connect() as database:
            wait_until(lambda: database.execute(sent).fetchone() == (True,), "the neighbour's first sends")
        self._provider.is_hanging = True

    def hang(self) -> None:
        time.sleep(self._seconds)
        if self._provider.hung < 10:
            raise AssertionError(f"Only {self._provider.hung} calls hung")

    def move(self) -> None:
        actor = Actor(self._mover)
        with new_session() as session:
            [source] = senders_of(session, self._mover)
            draft = SenderDraft("nova", PROVIDERS.named("sandbox"), source.agent_id)
            moves.move_everything(
                session, actor, source, target := sender_service.save_sender(session, actor, None, draft)
            )
        _wait_while(f"bulk_changes WHERE organization_id = {self._mover}")
        for table in ("contacts", "sends"):
            expect(f"SELECT count(*) FROM {table} WHERE sender_id = {target.id}", self._moved)

    def import_(self) -> None:
        actor = Actor(self._importer)
        working = "imports WHERE state IN ({})".format(", ".join(f"'{state.value}'" for state in WORKING))
        with new_session() as session, self._file.path.open("rb") as file:
            [sender] = senders_of(session, self._importer)
            upload = imports.receive(session, actor, file, "contatos.csv", sender.id, consented_again=False)
            _wait_while(working)
            session.expire_all()
            imports.confirm(session, actor, upload)
        _wait_while(working)
        expect(f"SELECT count(*) FROM contacts WHERE organization_id = {self._importer}", self._file.rows)


def _make_due(organization_id: int) -> None:
    with connect() as database:
        database.execute(
            "UPDATE sends SET due_at = now(), next_try_at = now() WHERE organization_id = %s", [organization_id]
        )
        database.execute("VACUUM ANALYZE sends")


def _wait_while(rows: str) -> None:
    deadline = time.monotonic() + LONGEST_SECONDS
    with connect() as database:
        while database.execute(f"SELECT 1 FROM {rows} LIMIT 1").fetchone():
            if time.monotonic() > deadline:
                raise TimeoutError(f"Waited {LONGEST_SECONDS} s in vain for the end of {rows}")
            time.sleep(0.5)
