"""Real servers and real signals around `stand_in.py`."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from email.message import EmailMessage
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from portal.local.throwaway import throwaway_servers
from portal.local.waiting import wait_for
from tests.support.processes import PATIENCE, Up, all_end, family, living, works
from tests.support.thorough import first_of


@pytest.fixture
def up(data_dir):
    up = Up(data_dir)
    yield up
    if up.process:
        up.stop()


@pytest.mark.parametrize(
    "number", first_of([signal.SIGINT, signal.SIGTERM, signal.SIGHUP]), ids=lambda number: number.name
)
def test_it_serves_until_a_signal_and_leaves_no_process(up, number):
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may be running under nohup.
    up.start()
    signal.signal(signal.SIGHUP, inherited)
    up.use_every_part()
    assert f"running at http://127.0.0.1:{up.port}\n\nSign in as ana@example.com" in up.output.read_text()
    assert up.sql("SELECT current_setting('fsync'), current_setting('listen_addresses'), lower('Ó')") == ("on", "", "ó")
    everyone = family(up.process.pid)

    assert up.stop(number) == 0

    assert all_end(everyone)
    assert "database system is shut down" in (up.folder / "logs/postgres.log").read_text()
    assert "SMTP_URL" not in up.saved()["addresses"]


def test_a_signal_interrupts_a_start_that_hangs(up):
    up.start(until="preparing", STAND_IN_HANGS="yes")
    everyone = family(up.process.pid)
    assert up.stop() == 0
    assert all_end(everyone)


def test_it_replaces_each_killed_part_and_its_subprocesses(up):
    up.start()
    for part in ("postgres", "valkey", "mail", "worker", "web"):
        victims = family(up.pid(part))
        os.kill(victims[0], signal.SIGKILL)

        assert all_end(victims)
        assert wait_for(lambda part=part: living().get(up.pid(part)) == up.process.pid, PATIENCE)
        assert wait_for(lambda: works(up.use_every_part), PATIENCE)


@pytest.mark.parametrize("killed", first_of(["everything", "up", "up and the leaders"], 2))
def test_data_and_keys_survive_a_hard_kill(up, killed):
    up.start()
    up.sql("CREATE TABLE kept AS SELECT 'Ótica' AS name")
    keys, everyone = up.saved()["keys_by_database"], family(up.process.pid)
    victims = {"everything": everyone[1:], "up": [], "up and the leaders": [up.pid("web"), up.pid("postgres")]}[killed]
    up.stop(signal.SIGKILL)
    for pid in victims:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    up.start()

    assert all_end(everyone)
    up.use_every_part()
    assert up.sql("SELECT name FROM kept") == ("Ótica",)
    assert up.saved()["keys_by_database"] == keys


def test_it_starts_despite_reused_pids_and_a_half_made_database(up):
    up.start()
    up.stop()
    (up.folder / "postgres-draft-x/base").mkdir(parents=True)
    (up.folder / "postgres").rename(up.folder / "postgres-draft-y")
    up.start()
    assert not list(up.folder.glob("postgres-draft-*"))
    up.stop()

    owner = {"user": (up.folder / "postgres").stat().st_uid} if os.geteuid() == 0 else {}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True, **owner) as stranger:
        for name in ("postgres/postmaster.pid", "run/0-postgres.pid"):
            (up.folder / name).write_text(str(stranger.pid))
        up.start()
        assert stranger.poll() is None


def test_a_long_awkward_path_gets_private_sockets_elsewhere(up):
    up.folder = up.folder.with_name("Ótica Aurora, 100% " + "longa " * 20 + "pasta")
    up.start()
    up.use_every_part()
    sockets = Path(urlsplit(up.saved()["addresses"]["REDIS_URL"]).path).parent
    assert sockets.stat().st_mode & 0o777 == 0o700
    up.stop()
    assert not sockets.exists()


def test_captured_mail_is_private_and_its_links_can_be_copied(up):
    link = f"http://127.0.0.1/reset?token={'x' * 120}"
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "a@example.com", "b@example.com", "Recuperação"
    message.set_content(f"Olá!\n{link}\n", cte="quoted-printable")
    up.start()

    with up.smtp() as smtp:
        smtp.send_message(message)

    raw, text = sorted((up.folder / "mail").iterdir())
    assert (raw.suffix, text.suffix) == (".eml", ".txt")
    assert f"Subject: Recuperação\n\nOlá!\n{link}\n" in text.read_text()
    assert {file.stat().st_mode & 0o777 for file in (raw, text, up.folder / "settings.json")} == {0o600}
    assert str(text) in up.errors.read_text()
    assert "token" not in up.errors.read_text()


def test_it_uses_configured_servers_and_saves_none_of_the_operators_secrets(up):
    with throwaway_servers() as own:
        assert "Cannot connect" in up.refusal(DATABASE_URL=own.database_url.replace("@/jornadas", "@/mistyped"))
        up.start(
            DATABASE_URL=own.database_url.replace("@", ":hush-hush@"),
            REDIS_URL=own.redis_url,
            SMTP_URL="smtp://ana:hush-hush@127.0.0.1",
            SECRET_KEY="hush-hush" * 4,
        )
        assert sorted(file.stem for file in up.folder.glob("run/*")) == ["0-worker", "1-web"]
        assert list(up.saved()["addresses"]) == ["CRM_BACKEND_PUBLIC_URL"]
        assert "hush" not in json.dumps(up.saved())


def test_a_second_up_is_refused_and_disturbs_nothing(up):
    up.start()
    assert "already running" in up.refusal()
    assert f"Cannot listen on port {up.port}" in up.refusal(JORNADAS_DATA_DIR=str(up.folder.with_name("other")))
    up.use_every_part()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root runs the servers as another user")
def test_root_is_told_when_postgres_cannot_reach_the_folder(up):
    up.folder.parent.chmod(0o700)
    assert "other users cannot reach" in up.refusal()


def test_throwaway_servers_go_away_even_when_their_owner_is_killed():
    script = "import portal.local.throwaway as t\nwith t.throwaway_servers() as s: input(s.redis_url + '\\n')"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        socket_file = Path(urlsplit(owner.stdout.readline().decode().strip()).path)
        assert socket_file.is_socket()
        everyone = family(owner.pid)
        owner.kill()
        assert all_end(everyone)
    assert not socket_file.parent.parent.exists()
