"""The installation under test: its own PostgreSQL, Redis, web and worker processes, and one shop."""

import contextlib
import os
import secrets
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

import httpx

from drill import story
from portal.app import all_tables
from portal.connections.models import Connection
from portal.connections.service import rotate_secret
from portal.core import schema
from portal.core.actor import Actor
from portal.core.database import engine, new_session
from portal.core.errors import SetupError
from portal.core.settings import Settings
from portal.local.servers import Servers
from portal.local.supervisor import Child, Part, end_survivors
from portal.local.throwaway import reserved_port, throwaway_folder
from portal.local.waiting import wait_for
from portal.provisioning.schema import Setup
from portal.provisioning.service import provision
from portal.rb_events.control import set_enabled

WEBS, WORKERS = 2, 3
LEASE_SECONDS = 10
START_SECONDS = 300


class Site:
    def __init__(self, folder: Path, stack: contextlib.ExitStack, provider_url: str, worker: list[str]) -> None:
        self._folder, self._stack = folder, stack
        self.children: list[Child] = []
        self.servers = Servers(folder)
        (folder / "run").mkdir()
        self.postgres, self.redis = self._launch(self.servers.postgres()), self._launch(self.servers.valkey())
        await_ready(self.postgres, self.redis)

        ports = [stack.enter_context(reserved_port()) for _ in range(WEBS)]
        stack.enter_context(mock.patch.dict(os.environ, self._environment(ports[0], provider_url), clear=True))
        schema.migrate()
        path, self.secret = _open_shop()
        self.webhooks = [f"http://127.0.0.1:{port}{path}" for port in ports]
        self.webs = [self._launch(self._web(number, port)) for number, port in enumerate(ports)]
        self.workers = [
            self._launch(Part(f"worker-{number}", [sys.executable, "-m", *worker], log=self.log, grace_seconds=3))
            for number in range(WORKERS)
        ]
        await_ready(*self.webs)

    @property
    def log(self) -> Path:
        return self._folder / "logs" / "portal.log"

    def _launch(self, part: Part) -> Child:
        child = Child(part, self._folder / "run" / f"{len(self.children)}-{part.name}.pid")
        self.children.append(child)
        self._stack.callback(child.stop)
        return child

    def _web(self, number: int, port: int) -> Part:
        def answers() -> bool:
            with contextlib.suppress(httpx.TransportError):
                return httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False).is_success
            return False

        command = [sys.executable, "-m", "portal", "web", "--port", str(port), "--processes", "1"]
        return Part(f"web-{number}", command, is_ready=answers, log=self.log, grace_seconds=3)

    def _environment(self, port: int, provider_url: str) -> dict[str, str]:
        """None of the caller's own settings gets through."""
        ours = {(field.alias or name).upper() for name, field in Settings.model_fields.items()}
        return {name: value for name, value in os.environ.items() if name.upper() not in ours} | {
            "DATABASE_URL": self.servers.database_url,
            "REDIS_URL": self.servers.redis_url,
            "SECRET_KEY": secrets.token_hex(),
            "RB_JOURNEYS_SECRETS_ENCRYPTION_KEY": secrets.token_hex(32),
            "CRM_BACKEND_PUBLIC_URL": f"http://127.0.0.1:{port}",
            "EVOLUTION_API_URL": provider_url,
            "RB_JOURNEYS_LEASE_SECONDS": str(LEASE_SECONDS),
            "RB_JOURNEYS_WORKER_POLL_MS": "1000",
            "RB_JOURNEYS_RATE_LIMIT_PER_MINUTE": "1000000",
            "JORNADAS_SUPERVISED": "true",
            "no_proxy": "127.0.0.1",
        }


@contextlib.contextmanager
def running_site(provider_url: str, *, recheck: bool) -> Iterator[Site]:
    with throwaway_folder() as folder, contextlib.ExitStack() as stack:
        yield Site(folder, stack, provider_url, ["portal", "worker"] if recheck else ["drill.careless_worker"])


def kill(child: Child) -> None:
    """SIGKILL, to its whole process group."""
    end_survivors(child.pid_file)
    child.process.wait()


def await_ready(*children: Child) -> None:
    def is_ready(child: Child) -> bool:
        child.revive()  # PostgreSQL refuses to start until the last backend of the killed one has gone.
        return child.part.is_ready()

    if not wait_for(lambda: all(map(is_ready, children)), START_SECONDS):
        late = next((child for child in children if not child.part.is_ready()), children[0])
        raise SetupError(f"{late.part.name} did not start. {late.last_words()}")


def _open_shop() -> tuple[str, str]:
    """Returns the webhook's path and its secret."""
    sender = {
        "name": "drill",
        "provider": "evolution",
        "settings": {"instance": "drill", "api_key": secrets.token_hex(), "webhook_secret": secrets.token_hex()},
        "agent": {"name": "drill"},
    }
    automations = [
        {
            "name": trigger,
            "trigger": trigger,
            "sender": "drill",
            "active": True,
            "steps": [{"offset_minutes": at, "text": story.wording(trigger, at, "{rb.order_number}")} for at in steps],
        }
        for trigger, steps in story.STEP_MINUTES.items()
    ]
    setup = {
        "organization": {"slug": "drill", "name": "drill"},
        "connection": {"rb_aces_id": story.SCOPE["ACES_ID"], "companies": {story.SCOPE["EMP_ID"]: "drill"}},
        "users": [
            {"email": "ana@example.com", "name": "Ana", "role": "administrator", "password": secrets.token_hex()}
        ],
        "senders": [sender],
        "automations": automations,
    }
    all_tables()
    with new_session() as session:
        connection = session.get_one(Connection, provision(session, Setup.model_validate(setup))["connection_id"])
        actor = Actor(connection.organization_id)
        secret = rotate_secret(session, actor, connection)
        set_enabled(session, actor, connection, True)
        path = urlsplit(connection.webhook_url).path
    engine().dispose()
    return path, secret
