"""An import and a campaign, with PostgreSQL killed in the middle of each.

The drill locks a row that the work needs last. A worker that waits for it has written the rest, and not committed.
"""

import contextlib
import time
from collections.abc import Iterator
from typing import LiteralString

import psycopg

from drill import chains
from drill.database import StuckError
from drill.evidence import SAIR, Event, Key
from drill.site import start
from drill.spreadsheet import Spreadsheet
from drill.traffic import Round, Traffic

LEAVERS = 2
"""Of a campaign's audience, how many write SAIR before their turn. Five could make it pause itself."""
_IS_HALFWAY = """
    SELECT true FROM pg_locks
    WHERE relation = %s::regclass AND mode = 'RowExclusiveLock' AND granted AND %s = ANY(pg_blocking_pids(pid))
"""
_NEXT_TO_ENTER = """
    SELECT FROM decisions WHERE automation_id = %s AND reason = 'awaiting_turn' ORDER BY id LIMIT 1 FOR UPDATE
"""
_HAS_ENTERED = """
    SELECT count(*) FROM decisions WHERE automation_id = %s AND event_id IS NULL AND prescription_id IS NULL
    AND reason = 'enrolled'
"""


class Crashes:
    def __init__(self, traffic: Traffic, sheet: Spreadsheet) -> None:
        """Uploads the file, which is checked meanwhile."""
        self._traffic, self._database, self._sheet = traffic, traffic.database, sheet
        self._administrator = traffic.administrators[sheet.chain]
        file = {"file": ("clientes.csv", sheet.content)}
        self._page = self._administrator.submit("/contacts/imports", {"sender_id": ""}, files=file)
        self._import_id = int(self._page.rpartition("/")[2])

    def kill_postgresql_in_an_import(self, under_way: Round) -> None:
        """In its second batch, so that one is committed and another half written."""
        self._await_import("checked")
        second = "SELECT FROM import_batches WHERE import_id = %s AND number = 1 FOR UPDATE"
        deed = Event(self._page, "import", self._sheet.chain, calls_for=tuple(self._sheet.on_import))
        with self._crashing_at(under_way, second, self._import_id, "contacts"), self._traffic.acting(deed):
            self._administrator.submit(f"{self._page}/confirm")

    def kill_postgresql_as_a_campaign_fixes_its_audience(self, under_way: Round) -> None:
        """The audience is of those whom the file tagged."""
        sheet = self._sheet
        self._await_import("applied")
        self._administrator.provision(chains.campaign(sheet.chain, sheet.campaign))
        campaign_id, _ = self._campaign()
        deed = Event(sheet.campaign, "campaign", sheet.chain, calls_for=tuple(sheet.audience.values()))
        # The weakest lock, which lets the administrator start it.
        its_row = "SELECT FROM campaigns WHERE id = %s FOR KEY SHARE"
        with self._crashing_at(under_way, its_row, campaign_id, "decisions"), self._traffic.acting(deed):
            self._administrator.submit(f"/campaigns/{campaign_id}/start")

    def kill_postgresql_as_people_enter_a_campaign(self, under_way: Round) -> None:
        """Once the first day's people are in, two of the others leave and the administrator lifts the pace."""
        campaign_id, automation_id = self._campaign()
        self._database.until(
            lambda: self._database.value(_HAS_ENTERED, automation_id) >= chains.FIRST_PER_DAY, "a day's people to enter"
        )
        self._traffic.deliver(
            self._traffic.story.reply(SAIR, customer, int(time.time()), self._messages_to(customer.phone))
            for customer in list(self._sheet.audience)[-LEAVERS:]
        )
        with self._crashing_at(under_way, _NEXT_TO_ENTER, automation_id, "runs"):
            pace = {"per_day": "", "holdout_percent": chains.HOLDOUT_PERCENT}
            self._administrator.submit(f"/campaigns/{campaign_id}/pace", pace)

    @contextlib.contextmanager
    def _crashing_at(self, under_way: Round, locking: LiteralString, its_id: int, table: str) -> Iterator[None]:
        """The block sets the work going. PostgreSQL is killed when that has written to the table and meets the lock."""
        site = self._traffic.site
        with under_way.in_a_call(), contextlib.closing(psycopg.connect(self._database.url)) as holder:
            if not holder.execute(locking, [its_id]).fetchall():
                raise StuckError(f"There is no row to stop the work at: {locking}")
            yield
            pid = holder.info.backend_pid
            self._database.until(lambda: self._database.value(_IS_HALFWAY, table, pid), f"uncommitted {table}")
            site.crash_postgresql()
        under_way.post_until_seen(503)
        start(site.postgres)

    def _await_import(self, state: str) -> None:
        """Waits for as long as it advances: it has a low priority, so a large one is slow on a busy machine."""
        while (seen := self._progress())[0] != state:
            self._database.until(lambda: self._progress() != seen, f"the file to be {state}")

    def _progress(self) -> tuple[str, int]:
        [(state, done)] = self._database.rows("SELECT state, batches_done FROM imports WHERE id = %s", self._import_id)
        return state, done

    def _campaign(self) -> tuple[int, int]:
        """Its id and its automation's."""
        [ids] = self._database.rows(
            "SELECT id, automation_id FROM campaigns WHERE name_in_file = %s", self._sheet.campaign
        )
        return ids[0], ids[1]

    def _messages_to(self, phone: str) -> list[Key]:
        return [each.key for each in (*self._sheet.on_import, *self._sheet.audience.values()) if each.phone == phone]
