"""Locks, silence and their time-outs: directly, and behind the real PgBouncer."""

import contextlib
import io
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from portal.contacts.models import ConsentEntry, Contact
from portal.core import database, schema, time_outs
from portal.core.database import fetch_bare, lock_organization, new_session
from portal.core.errors import SetupError
from portal.local.programs import find_postgres_client
from portal.local.waiting import wait_for
from portal.operations import backups
from portal.rb_events.models import Event
from tests.support.pooler import connecting_to, pgbouncer
from tests.support.processes import PATIENCE, somebody_waits_for_a_lock
from tests.support.shop import work
from tests.whatsapp_inbound import hooks

FREEZES = """
import os, signal, sys
from portal.core import database, time_outs

def rows():
    yield [1]
    os.kill(os.getpid(), signal.SIGSTOP)

time_outs.SILENCE_SECONDS = 1
session = database.new_session()
session.connection().exec_driver_sql("CREATE TEMPORARY TABLE numbers (number int) ON COMMIT DROP")
database.lock_organization(session, 7)
print("locked", flush=True)
database.copy_rows(session, "numbers", ["number"], rows()) if sys.argv[1] == "copying" else list(rows())
session.commit()
"""


@pytest.fixture(scope="module")
def pooler(servers):
    with pgbouncer(servers.database_url) as url:
        yield url


@pytest.fixture(params=["direct", "pgbouncer"], autouse=True)
def route(request, servers, monkeypatch):
    monkeypatch.setattr(time_outs, "LOCK_WAIT_SECONDS", 0.1)
    with connecting_to(request.getfixturevalue("pooler") if request.param == "pgbouncer" else servers.database_url):
        yield request.param


@pytest.fixture
def holding(servers):
    @contextlib.contextmanager
    def hold(statement):
        with psycopg.connect(servers.database_url) as other:
            other.execute(statement)
            yield other

    return hold


def lock_of(shop):
    return f"SELECT pg_advisory_xact_lock({shop.id})"


def gets_lock(organization_id):
    with new_session() as session, contextlib.suppress(OperationalError):
        lock_organization(session, organization_id)
        return True
    return False


def test_every_transaction_has_the_settings_and_only_a_direct_one_prepares(route):
    names = ("timezone", "jit", "lock_timeout", time_outs.IDLE)
    query = "SELECT " + ", ".join(f"current_setting('{name}')" for name in names)
    for _ in range(20):
        with new_session() as session:
            assert (
                tuple(session.execute(text(query)).one()) == fetch_bare(query, ()) == ("UTC", "off", "100ms", "10min")
            )
    assert fetch_bare("SELECT count(*) > 0 FROM pg_prepared_statements", ()) == (route == "direct",)


def test_events_stops_imports_and_exports_work(shop):
    schema.migrate()
    for who in range(1, 9):
        shop.send(who=who, order=str(who))
    shop.send("consentimento_revogado")
    assert len(shop.texts()) == 8

    file = (io.BytesIO("nome;telefone\nJoão Dias;41988887777\n".encode()), "clientes.csv")
    checked = shop.admin.open("/contacts/imports").submit(file=file).page.request.path
    work()
    shop.admin.open(checked, having="confirm").submit()
    work()
    assert shop.one(Contact, Contact.name == "João Dias").phone == "+5541988887777"
    assert "João Dias" in shop.admin.get("/contacts/export.csv").text


@pytest.mark.parametrize("moment", ["idle", "copying"])
def test_a_frozen_holder_of_the_lock_is_cut_off_and_commits_nothing(monkeypatch, moment):
    monkeypatch.setattr(time_outs, "SILENCE_SECONDS", 1 if moment == "copying" else PATIENCE * 2)
    command = [sys.executable, "-c", FREEZES, moment]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as frozen:
        try:
            assert frozen.stdout.readline() == "locked\n"
            os.waitpid(frozen.pid, os.WUNTRACED)
            assert wait_for(lambda: gets_lock(7), PATIENCE)
        finally:
            frozen.send_signal(signal.SIGCONT)
        assert "psycopg" in frozen.stderr.read()
    assert frozen.returncode == 1


def test_a_holder_that_is_busy_in_the_database_is_left_alone(monkeypatch, holding):
    monkeypatch.setattr(time_outs, "SILENCE_SECONDS", 0)
    with holding("SELECT pg_advisory_xact_lock(7)") as busy:
        with holding("SELECT pg_advisory_xact_lock(8)"):
            waiting = threading.Thread(target=busy.execute, args=["SELECT pg_advisory_xact_lock(8)"])
            waiting.start()
            assert wait_for(somebody_waits_for_a_lock, PATIENCE)
            assert not gets_lock(7)
        waiting.join()
        assert busy.execute("SELECT 1").fetchone() == (1,)


def test_a_workers_transactions_are_brisk_unless_they_ask_for_patience(monkeypatch):
    monkeypatch.setattr(time_outs, "_is_brisk", False)
    time_outs.keep_transactions_brisk()
    limits = text(f"SELECT current_setting('lock_timeout'), current_setting('{time_outs.IDLE}')")
    with new_session() as session:
        time_outs.be_patient(session)
        assert tuple(session.execute(limits).one()) == ("10min", "10min")
        lock_organization(session, 7)
        assert tuple(session.execute(limits).one()) == ("10min", "20s")
        session.commit()
        assert tuple(session.execute(limits).one()) == ("100ms", "20s")


def test_a_migration_outwaits_another(holding):
    with ThreadPoolExecutor() as threads:
        with holding("SELECT pg_advisory_xact_lock(0)"):
            migration = threads.submit(schema.migrate)
            assert wait_for(somebody_waits_for_a_lock, PATIENCE)
            time.sleep(3 * time_outs.LOCK_WAIT_SECONDS)
        assert migration.exception() is None


@pytest.mark.parametrize("kind", ["consentimento_revogado", "venda_convertida"])
def test_rb_gets_503_for_a_lock_and_nothing_is_stored_until_it_repeats(shop, holding, kind):
    shop.send(who=2)
    event, stored = shop.event(kind), (shop.all(Event), shop.all(ConsentEntry))
    with holding(lock_of(shop) if kind == "consentimento_revogado" else "SELECT FROM connections FOR UPDATE"):
        reply = shop.post(event)
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "60")
    assert (reply.json["accepted"], reply.json["code"]) == (False, "RB_JOURNEYS_UNAVAILABLE")
    assert (shop.all(Event), shop.all(ConsentEntry)) == stored
    assert shop.post(event).status_code == 202


def test_pages_the_admin_api_and_providers_get_503_for_the_lock(new_shop, evolution, holding):
    shop = new_shop(provider="evolution")
    form = shop.admin.open("/contacts/new")
    with holding(lock_of(shop)):
        assert "indisponível" in form.submit(name="Ana Dias", phone="41988887777", status=503).words
        reply = shop.admin.call(f"{shop.api}/rotate-secret")
        assert (reply.status_code, reply.json["code"]) == (503, "RB_JOURNEYS_UNAVAILABLE")
        hooks.post(shop, hooks.upsert("SAIR"), status=503)
    hooks.post(shop, hooks.upsert("SAIR"))
    assert "Ana Dias" in form.submit(name="Ana Dias", phone="41988887777").words


def test_a_long_hold_of_the_lock_is_logged_once(monkeypatch, caplog):
    monkeypatch.setattr(database, "NOTED_HOLD_MS", 0)
    monkeypatch.setattr(database, "LONG_HOLD_MS", 10)
    with new_session() as session:
        lock_organization(session, 7)
        time.sleep(0.02)
        with session.begin_nested():
            lock_organization(session, 7)
        assert not caplog.records
        session.commit()
    [line] = caplog.records
    assert (line.message, line.levelno, line.fields["organization_id"]) == ("Lock held", logging.WARNING, 7)
    assert line.fields["ms"] >= 20


def test_a_backup_never_goes_through_a_pooler(route, servers, configure, tmp_path):
    pg_dump = find_postgres_client("pg_dump", backups.server_major_version())
    if route == "pgbouncer":
        with pytest.raises(SetupError, match="JORNADAS_DIRECT_DATABASE_URL"):
            backups.write(tmp_path / "backup.zip", pg_dump)
        configure(JORNADAS_DIRECT_DATABASE_URL=servers.database_url)
    backups.write(tmp_path / "backup.zip", pg_dump)
    assert backups.Backup.read(tmp_path / "backup.zip").key_settings
