"""Real PostgreSQL and Redis for each test process, and an empty database for each test."""

import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pytest
import time_machine
from argon2 import PasswordHasher, profiles

from jobs import tick
from portal.accounts import passwords
from portal.app import create_app
from portal.core import database, i18n, queue, schema, time_outs
from portal.core import settings as settings_module
from portal.core.memory import collect_garbage_seldom
from portal.local.servers import socket_folder
from portal.local.supervisor import end_orphans
from portal.local.throwaway import throwaway_servers
from portal.providers.evolution import transport as evolution_api
from portal.providers.meta import media as meta_media
from portal.rb_events import intake
from tests.support import shop as shops
from tests.support.evolution import FakeEvolution
from tests.support.meta import FakeMeta
from tests.support.providers import FakeModel
from tests.support.shop import PUBLIC_URL, START, Shop, restart_serial
from tests.support.smtp import MailServer

OURS = (
    "JORNADAS_",
    "RB_JOURNEYS_",
    "DATABASE_",
    "REDIS_",
    "SMTP_",
    "MAIL_",
    "SECRET_KEY",
    "CRM_",
    "EVOLUTION_",
    "META_",
    "LLM_",
)
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")  # The first is the quickest.
# A closed port of our own, so that a test which forgets its stand-in reaches nothing.
NO_META = {"META_GRAPH_URL": "http://127.0.0.1:9"}


def pytest_collection_modifyitems(items):
    """The fuzzer goes first. Last, it would keep one core at work for minutes after the others had ended."""
    items.sort(key=lambda item: item.path.name != "test_fuzz_forms.py")


@pytest.fixture(scope="session")
def servers():
    with throwaway_servers() as running:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(OURS)} | {
            "DATABASE_URL": running.database_url,
            "REDIS_URL": running.redis_url,
            "SECRET_KEY": "a key for the tests alone",
            "RB_JOURNEYS_SECRETS_ENCRYPTION_KEY": "5a" * 32,
            "CRM_BACKEND_PUBLIC_URL": PUBLIC_URL,
            **NO_META,
            "JORNADAS_SUPERVISED": "true",
        }
        with mock.patch.dict(os.environ, environment, clear=True):
            settings_module.settings.cache_clear()
            schema.migrate()
            collect_garbage_seldom()
            yield running


@pytest.fixture(scope="session", autouse=True)
def real_hasher():
    """Tests hash passwords at the least cost that argon2 allows. This is the hasher that they stand in for."""
    real = passwords._hasher
    with mock.patch.object(passwords, "_hasher", PasswordHasher.from_parameters(profiles.CHEAPEST)):
        yield real


@pytest.fixture(autouse=True)
def default_language():
    """A request sets its thread's language, which must not reach the next test."""
    i18n.language.set(i18n.DEFAULT_LANGUAGE)


@pytest.fixture
def empty_database(servers):
    with database.engine().begin() as connection:
        time_outs.be_patient(connection)
        connection.exec_driver_sql("SET LOCAL session_replication_role = replica")  # Past the append-only triggers.
        connection.exec_driver_sql("".join(f"DELETE FROM {table};" for table in database.Base.metadata.tables))
    queue.redis().flushall()
    intake._last_seen.clear()  # The next shop may have an earlier one's address.
    restart_serial()


@pytest.fixture
def db(empty_database):
    with database.new_session() as session:
        yield session


@pytest.fixture
def configure(servers):
    """Changes settings for one test: `configure(RB_JOURNEYS_LEASE_SECONDS=5)`."""

    def change(**values):
        os.environ.update({name: str(value) for name, value in values.items()})
        settings_module.settings.cache_clear()

    with mock.patch.dict(os.environ):
        yield change
    settings_module.settings.cache_clear()


@pytest.fixture
def data_dir():
    """An unused JORNADAS_DATA_DIR, with no other setting. Unlike `tmp_path`, root's PostgreSQL can reach it."""
    parent = Path(tempfile.mkdtemp(prefix="jornadas-test-", dir="/tmp")).resolve()
    parent.chmod(0o755)
    folder = parent / "data"
    others = {name: value for name, value in os.environ.items() if not name.startswith(OURS)}
    with mock.patch.dict(os.environ, others | NO_META | {"JORNADAS_DATA_DIR": str(folder)}, clear=True):
        yield folder
    for used in parent.iterdir():
        end_orphans(used)
        shutil.rmtree(socket_folder(used), ignore_errors=True)
    shutil.rmtree(parent)


@pytest.fixture(scope="session")
def app(servers):
    return create_app()


@pytest.fixture
def clock():
    """Stands still at START, a Tuesday noon in São Paulo, until the test calls `shift` or `move_to`."""
    with time_machine.travel(START, tick=False) as traveller:
        yield traveller


@pytest.fixture
def checking_senders(monkeypatch):
    """Has `work` ask about senders and their templates too."""
    monkeypatch.setattr(shops, "POLLED", {*shops.POLLED, queue.Job.CHECK_SENDERS})


@pytest.fixture
def sweeping(monkeypatch):
    """Has `work` sweep too: lost calls, incidents, summaries, erasures and what has expired."""
    monkeypatch.setattr(shops, "POLLED", {*tick.PERIODIC})


@pytest.fixture
def evolution(configure, checking_senders):
    evolution_api._seen_open.clear()  # An earlier test's stand-in may have had the same port.
    with FakeEvolution() as server:
        configure(EVOLUTION_API_URL=server.url)
        yield server


@pytest.fixture
def new_shop(app, db, clock):
    return lambda *automations, **options: Shop(app, db, *automations, **options)


@pytest.fixture
def shop(new_shop):
    """Open to events, with a sandbox sender and one automation that thanks for a sale at once."""
    return new_shop(Shop.automation("venda_convertida", "Pedido {rb.order_number}"))


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def smtp(configure):
    with MailServer() as server:
        configure(SMTP_URL=f"smtp://127.0.0.1:{server.port}", MAIL_FROM="Jornadas <portal@example.com>")
        yield server


@pytest.fixture
def meta(configure, checking_senders):
    meta_media.uploads.cache_clear()  # An earlier test's stand-in may have had the same port.
    with FakeMeta() as server:
        configure(META_GRAPH_URL=f"{server.url}/v26.0")
        yield server


@pytest.fixture
def model(configure):
    with FakeModel() as server:
        configure(LLM_BASE_URL=f"{server.url}/v1", LLM_MODEL="stand-in", LLM_API_KEY="model-key")
        yield server
