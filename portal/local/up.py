"""`jornadas up`: the whole portal on one machine, with whatever server the operator has not configured."""

import contextlib
import http.client
import os
import shutil
import socket
import sys
from collections.abc import Callable
from pathlib import Path

import psycopg

from portal.core.deadlines import STOP_GRACE_SECONDS
from portal.core.errors import SetupError
from portal.core.settings import settings
from portal.local import mail_sink
from portal.local.backup_timer import BackupTimer
from portal.local.folder import SUPERVISED, SavedSettings, data_folder, locked
from portal.local.servers import Servers, socket_folder
from portal.local.stopping import StopSignals
from portal.local.supervisor import Part, Supervisor, say

HOST = "127.0.0.1"
PORTAL = [sys.executable, "-P", "-m", "portal"]
PUBLIC_URL = "CRM_BACKEND_PUBLIC_URL"


def run(*, demo: bool, port: int, prepare: Callable[[], str]) -> None:
    """Runs until told to stop. `prepare` is called once the servers answer, and returns the text to print."""
    folder = data_folder(demo)
    with StopSignals() as stop, locked(folder), contextlib.ExitStack() as cleanup:
        saved = SavedSettings.claim(folder, demo)
        saved.generate_missing_keys()
        cleanup.callback(shutil.rmtree, socket_folder(folder), ignore_errors=True)
        supervisor = cleanup.enter_context(Supervisor(folder, stop.sleep))
        _require_free(port)  # Only now, since the supervisor has ended any orphan that held it.

        with stop.interruptible():
            parts, addresses = _missing_servers(folder, saved, cleanup)
        saved.database = saved.current_database()
        saved.addresses = addresses | {PUBLIC_URL: os.environ.get(PUBLIC_URL) or f"http://{HOST}:{port}"}
        saved.write(folder)
        cleanup.callback(saved.forget_mail_sink, folder)
        os.environ.update(saved.addresses | {SUPERVISED: "true"})
        saved.fill_environment()
        supervisor.start(*parts)

        with stop.interruptible():
            welcome = prepare()
        supervisor.start(
            Part("worker", [*PORTAL, "worker"], grace_seconds=STOP_GRACE_SECONDS),
            Part("web", [*PORTAL, "web", "--host", HOST, "--port", str(port)], is_ready=lambda: _is_ready(port)),
        )
        backups = _backup_folder(folder, demo)
        print(_banner(folder, backups, port, saved.addresses, welcome), flush=True)
        cleanup.callback(say, f"Stopping... A call under way gets up to {STOP_GRACE_SECONDS} seconds to end.")
        if backups is None:
            supervisor.supervise()
        supervisor.supervise(BackupTimer(supervisor, Part("backup", [*PORTAL, "daily-backup", backups])).look)


def _backup_folder(folder: Path, demo: bool) -> Path | None:
    """The demo has no daily backups: its data is invented, and it may inherit a real portal's settings."""
    if demo or not settings().daily_backups:
        return None
    return (settings().backup_dir or folder / "backups").expanduser().resolve()


def _missing_servers(
    folder: Path, saved: SavedSettings, cleanup: contextlib.ExitStack
) -> tuple[list[Part], dict[str, str]]:
    """The parts to run, and the settings that point at them."""
    parts, addresses = [], {}
    if database_url := saved.configured("DATABASE_URL"):
        _require_reachable(database_url)
    else:
        servers = Servers(folder)
        parts.append(servers.postgres())
        addresses["DATABASE_URL"] = servers.database_url
    if not saved.configured("REDIS_URL"):
        servers = Servers(folder)
        parts.append(servers.valkey())
        addresses["REDIS_URL"] = servers.redis_url
    if not saved.configured("SMTP_URL"):
        listener = cleanup.enter_context(socket.create_server((HOST, 0)))
        parts.append(mail_sink.part(listener, folder / "mail"))
        addresses["SMTP_URL"] = f"smtp://{HOST}:{listener.getsockname()[1]}"
        addresses["JORNADAS_CAPTURED_MAIL_DIR"] = str(folder / "mail")
    return parts, addresses


def _require_free(port: int) -> None:
    # The web server shares its port among its processes, and would as silently share it with another portal.
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise SetupError(f"Cannot listen on port {port}: {reason}. Choose another with --port.") from None


def _require_reachable(database_url: str) -> None:
    """Comes before saving, so that the folder's keys are never tied to a mistyped address."""
    try:
        psycopg.connect(database_url.replace("+psycopg://", "://", 1), connect_timeout=10).close()
    except psycopg.OperationalError as error:
        raise SetupError(f"Cannot connect to DATABASE_URL: {error}") from None
    except psycopg.ProgrammingError:  # Its text quotes the address, password included.
        raise SetupError("DATABASE_URL must look like postgresql://user:password@host/database.") from None


def _is_ready(port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=5)) as connection:
        try:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == http.HTTPStatus.OK
        except (OSError, http.client.HTTPException):
            return False


def _banner(folder: Path, backups: Path | None, port: int, addresses: dict[str, str], welcome: str) -> str:
    local = f"http://{HOST}:{port}"
    address = local if addresses[PUBLIC_URL] == local else f"{addresses[PUBLIC_URL]} (listening on {local})"
    footer = [f"Data: {folder}"]
    if backups:
        footer.append(f"Daily backups: {backups}")
    if mail := addresses.get("JORNADAS_CAPTURED_MAIL_DIR"):
        footer.append(f"E-mail is not delivered, but kept in {mail}")
    paragraphs = [f"Jornadas is running at {address}", welcome.strip("\n"), "\n".join([*footer, "Ctrl-C stops it."])]
    return "\n" + "\n\n".join(filter(None, paragraphs)) + "\n"
