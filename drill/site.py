"""The installation under test: its own PostgreSQL, Redis, and web and worker processes."""

import contextlib
import os
import re
import secrets
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest import mock

import httpx

from drill.database import Database
from portal.core import schema
from portal.core.errors import SetupError
from portal.core.settings import Settings
from portal.local.servers import Servers
from portal.local.supervisor import Child, Part, end_survivors, say
from portal.local.throwaway import reserved_port, throwaway_folder
from portal.local.waiting import wait_for

WEBS = 2
LEASE_SECONDS = 10
START_SECONDS = 300
_STACKS = re.compile(r"^Fatal Python error.*?(?=^Extension modules)", re.MULTILINE | re.DOTALL)


class Site:
    def __init__(
        self, folder: Path, stack: contextlib.ExitStack, provider_url: str, workers: Sequence[list[str]]
    ) -> None:
        self.folder, self._stack = folder, stack
        self.children: list[Child] = []
        self.ended_by_themselves: list[str] = []
        self.servers = Servers(folder)
        (folder / "run").mkdir()
        self.postgres, self.redis = self._launch(self.servers.postgres()), self._launch(self.servers.valkey())
        await_ready(self.postgres, self.redis)
        self.database = stack.enter_context(contextlib.closing(Database(self.servers.database_url)))

        ports = [stack.enter_context(reserved_port()) for _ in range(WEBS)]
        self.urls = [f"http://127.0.0.1:{port}" for port in ports]
        stack.enter_context(mock.patch.dict(os.environ, self._environment(provider_url), clear=True))
        schema.migrate()
        self.webs = [self._launch(self._web(number, port)) for number, port in enumerate(ports)]
        self.workers = [self._launch(self._worker(number, worker)) for number, worker in enumerate(workers)]

    @property
    def log(self) -> Path:
        return self.folder / "logs" / "portal.log"

    def last_crash(self) -> str:
        """The stacks that the last interpreter to crash left in the log, if one has."""
        return "".join(_STACKS.findall(self.log.read_text(errors="replace"))[-1:])

    def command(self, *arguments: str | Path) -> None:
        """Runs `jornadas` as an operator would."""
        done = subprocess.run([sys.executable, "-m", "portal", *arguments], capture_output=True, text=True)
        if done.returncode != 0:
            raise SetupError(f"`jornadas {arguments[0]}` failed: {done.stderr}")

    def restart_ended(self) -> None:
        """Reports and restarts whatever has ended. Call it between faults, when everything should run."""
        for child in self.children:
            if (status := child.process.poll()) is not None:
                self.ended_by_themselves.append(f"{child.part.name} with status {status}")
                say(f"{child.part.name} ended by itself with status {status}.\n{self.last_crash()}")
                end_survivors(child.pid_file)
                start(child)

    def crash_postgresql(self) -> None:
        """SIGKILL, to the server and to each of its processes, which have groups of their own."""
        its_own = self.database.rows("SELECT pid FROM pg_stat_activity")
        self.database.close()
        self.postgres.process.kill()
        for (pid,) in its_own:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        kill(self.postgres)

    def _launch(self, part: Part) -> Child:
        child = Child(part, self.folder / "run" / f"{len(self.children)}-{part.name}.pid")
        self.children.append(child)
        self._stack.callback(child.stop)
        return child

    def _web(self, number: int, port: int) -> Part:
        def answers() -> bool:
            with contextlib.suppress(httpx.TransportError):
                return client.get(f"{self.urls[number]}/healthz").is_success
            return False

        client = self._stack.enter_context(httpx.Client(trust_env=False, headers={"Connection": "close"}))
        command = [sys.executable, "-m", "portal", "web", "--port", str(port), "--processes", "1"]
        return Part(f"web-{number}", command, is_ready=answers, log=self.log, grace_seconds=3)

    def _worker(self, number: int, module: list[str]) -> Part:
        """Its connections bear its name, so PostgreSQL can say which worker holds a lock."""
        name = f"worker-{number}"
        return Part(name, ["env", f"PGAPPNAME={name}", sys.executable, "-m", *module], log=self.log, grace_seconds=3)

    def _environment(self, provider_url: str) -> dict[str, str]:
        """None of the caller's own settings gets through."""
        ours = {(field.alias or name).upper() for name, field in Settings.model_fields.items()}
        return {name: value for name, value in os.environ.items() if name.upper() not in ours} | {
            "DATABASE_URL": self.servers.database_url,
            "REDIS_URL": self.servers.redis_url,
            "SECRET_KEY": secrets.token_hex(),
            "RB_JOURNEYS_SECRETS_ENCRYPTION_KEY": secrets.token_hex(32),
            "CRM_BACKEND_PUBLIC_URL": self.urls[0],
            "EVOLUTION_API_URL": provider_url,
            "META_GRAPH_URL": provider_url,
            "RB_JOURNEYS_LEASE_SECONDS": str(LEASE_SECONDS),
            "RB_JOURNEYS_WORKER_POLL_MS": "2000",
            "RB_JOURNEYS_RATE_LIMIT_PER_MINUTE": "1000000",
            "JORNADAS_SUPERVISED": "true",
            "no_proxy": "127.0.0.1",
            "PYTHONDONTWRITEBYTECODE": "",  # Or each of its many restarts would compile the portal again.
        }


@contextlib.contextmanager
def running_site(provider_url: str, workers: int, *, recheck: bool) -> Iterator[Site]:
    with throwaway_folder() as folder, contextlib.ExitStack() as stack:
        module = ["portal", "worker"] if recheck else ["drill.careless_worker"]
        yield Site(folder, stack, provider_url, [module] * workers)


def kill(*children: Child) -> None:
    """SIGKILL, to each one's whole process group."""
    for child in children:
        if child.process.poll() not in (None, -signal.SIGKILL):
            raise SetupError(f"{child.part.name} had ended by itself. {child.last_words()}")
        end_survivors(child.pid_file)
        child.process.wait()


def start(*children: Child) -> None:
    for child in children:
        child.start()
    await_ready(*children)


def await_ready(*children: Child) -> None:
    def is_ready(child: Child) -> bool:
        child.revive()  # PostgreSQL refuses to start until the last backend of the killed one has gone.
        return child.part.is_ready()

    if not wait_for(lambda: all(map(is_ready, children)), START_SECONDS):
        late = next((child for child in children if not child.part.is_ready()), children[0])
        raise SetupError(f"{late.part.name} did not start. {late.last_words()}")
