"""Real `jornadas` processes, and waiting for what they do."""

import contextlib
import json
import os
import re
import signal
import smtplib
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg
import redis
from sqlalchemy import text

from portal.core.database import new_session
from portal.local.waiting import wait_for
from tests.support.ports import reserve_port

PATIENCE = 300


def somebody_waits_for_a_lock():
    with new_session() as session:
        return session.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted"))


def living():
    """The parent of every process that is not a zombie."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
    return {int(pid): int(parent) for pid, parent, state in map(str.split, table.splitlines()) if state[0] != "Z"}


def family(pid):
    parents, found = living(), [pid]
    for member in found:
        found += [child for child, parent in parents.items() if parent == member]
    return found


def all_end(pids):
    return wait_for(lambda: living().keys().isdisjoint(pids), PATIENCE)


def works(action):
    with contextlib.suppress(OSError, httpx.TransportError, psycopg.OperationalError, redis.RedisError):
        action()
        return True
    return False


class Up:
    def __init__(self, folder):
        self.folder = folder
        self.output, self.errors = folder.with_name("stdout"), folder.with_name("stderr")
        self.process = None
        self.port = reserve_port(self)

    def command(self, *options):
        return [sys.executable, Path(__file__).with_name("stand_in.py"), "up", str(self.port), *options]

    def start(self, until="Ctrl-C", **settings):
        environment = os.environ | {"JORNADAS_DATA_DIR": str(self.folder)} | settings
        with self.output.open("w") as output, self.errors.open("w") as errors:
            self.process = subprocess.Popen(self.command(), env=environment, stdout=output, stderr=errors)
        wait_for(lambda: until in self.output.read_text() or self.process.poll() is not None, PATIENCE)
        assert until in self.output.read_text(), self.errors.read_text()

    def refusal(self, *options, **settings):
        command, environment = self.command(*options), os.environ | settings
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PATIENCE)
        assert (done.returncode, done.stdout) == (1, "")
        assert "Traceback" not in done.stderr
        return done.stderr

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)

    def saved(self):
        return json.loads((self.folder / "settings.json").read_text())

    def pid(self, part):
        with contextlib.suppress(StopIteration, FileNotFoundError, ValueError):
            return int(next(self.folder.glob(f"run/*-{part}.pid")).read_text())

    def sql(self, statement):
        with psycopg.connect(self.saved()["addresses"]["DATABASE_URL"]) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchone() if cursor.description else None

    def smtp(self):
        return smtplib.SMTP("127.0.0.1", urlsplit(self.saved()["addresses"]["SMTP_URL"]).port, "localhost", PATIENCE)

    def use_every_part(self):
        self.sql("SELECT 1")
        with redis.Redis.from_url(self.saved()["addresses"]["REDIS_URL"]) as client:
            client.ping()
        self.smtp().quit()
        httpx.get(f"http://127.0.0.1:{self.port}/", trust_env=False, timeout=PATIENCE).raise_for_status()


JORNADAS = [sys.executable, "-m", "portal"]


def jornadas(*arguments):
    return subprocess.run([*JORNADAS, *arguments], capture_output=True, text=True, timeout=PATIENCE)


class Demo(Up):
    program = JORNADAS

    def command(self):
        return [*self.program, "up", "--demo", "--port", str(self.port)]

    def sign_in(self, browser):
        email, password = re.search(r"E-mail: +(\S+)\n +Password: (\S+)", self.output.read_text()).groups()
        browser.post("/login", data={"email": email, "password": password, "csrf_token": csrf_token(browser)})

    def has_sent(self, count):
        to_marina = "SELECT count(*) FROM sends WHERE state = 'sent' AND text LIKE 'Olá, Marina!%'"
        return wait_for(lambda: self.sql(to_marina) == (count,), PATIENCE)


def csrf_token(browser):
    return re.search(r'name="csrf-token" content="([^"]+)"', browser.get("/login").text)[1]
