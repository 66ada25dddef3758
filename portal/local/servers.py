"""PostgreSQL and Valkey on a folder of their own, reachable only through private Unix sockets."""

import contextlib
import hashlib
import os
import re
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import psycopg
import redis

from portal.core.errors import SetupError
from portal.local.account import Account
from portal.local.programs import find_postgres, find_valkey
from portal.local.supervisor import Part

NAME = "jornadas"  # Of the database and of its superuser.
PORT = 5432  # Only names the socket file; nothing listens on TCP.
# Under plain "C", lower() and ILIKE would skip accented letters.
LOCALE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"


def socket_folder(folder: Path) -> Path:
    """The folder for the servers' sockets.

    Beside the data, unless that path is too long for a socket (about 104 bytes) or would need escaping in a URL.
    """
    beside = folder / "sockets"
    if re.fullmatch(r"[\w./-]{1,80}", str(beside), re.ASCII):
        return beside
    return Path("/tmp", f"jornadas-{os.geteuid()}-{hashlib.sha256(bytes(folder)).hexdigest()[:16]}")


class Servers:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._cluster = folder / "postgres"
        self._sockets = socket_folder(folder)
        self._account = Account.for_cluster(self._cluster)
        self.database_url = f"postgresql://{NAME}@/{NAME}?host={self._sockets}&port={PORT}"
        self.redis_url = f"unix://{self._sockets}/valkey.sock"

    def postgres(self, *, durable: bool = True, major: int | None = None) -> Part:
        """Finds the program and, the first time, creates the database, with that `major` version if one is given."""
        self._make_folders()
        version_file = self._cluster / "PG_VERSION"
        program = find_postgres(self._account, int(version_file.read_text()) if version_file.exists() else major)
        if not self._cluster.exists():
            self._create_cluster(program, durable)
        options = {
            "listen_addresses": "",
            "unix_socket_directories": self._sockets,
            "port": PORT,
            "timezone": "UTC",
            "fsync": "on" if durable else "off",
            "log_checkpoints": "off",
            # Failed statements and their DETAIL lines quote customers' data.
            "log_error_verbosity": "terse",
            "log_min_error_statement": "panic",
        }
        return Part(
            "postgres",
            [program, "-D", self._cluster, *(f"--{name}={value}" for name, value in options.items())],
            is_ready=self._postgres_answers,
            account=self._account,
            log=self._folder / "logs" / "postgres.log",
            stop_signal=signal.SIGINT,  # SIGTERM would wait for every client to leave.
            grace_seconds=30,
            # PostgreSQL takes a zombie or a reused pid in these for a live server. Its shared memory still keeps
            # a second server off the data.
            stale_files=[self._cluster / "postmaster.pid", self._sockets / f".s.PGSQL.{PORT}.lock"],
        )

    def valkey(self) -> Part:
        """The queue server. It saves nothing to disk, since PostgreSQL keeps all the work."""
        self._make_folders()
        listening = ["--port", "0", "--unixsocket", str(self._sockets / "valkey.sock"), "--unixsocketperm", "700"]
        storage = ["--save", "", "--appendonly", "no", "--dir", str(self._sockets)]
        return Part(
            "valkey",
            [find_valkey(self._account), *listening, *storage],
            is_ready=self._valkey_answers,
            account=self._account,
            log=self._folder / "logs" / "valkey.log",
        )

    def _make_folders(self) -> None:
        self._account.admit_to(self._folder)
        self._account.make_private(self._sockets)
        (self._folder / "logs").mkdir(mode=0o700, exist_ok=True)

    def _create_cluster(self, postgres: Path, durable: bool) -> None:
        """Builds it aside and renames it, so that an interrupted attempt is never taken for data."""
        for abandoned in self._folder.glob("postgres-draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft = Path(tempfile.mkdtemp(prefix="postgres-draft-", dir=self._folder))
        self._account.make_private(draft)
        # Trust is safe here: only the owner can enter the socket's folder.
        options = [f"--username={NAME}", "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8"]
        options += [f"--locale={LOCALE}", *([] if durable else ["--no-sync"])]
        self._run(postgres.with_name("initdb"), "-D", draft, *options)
        options = ["--exit_on_error=on", *([] if durable else ["-F"])]
        self._run(postgres, "--single", "-D", draft, *options, "postgres", stdin=f"CREATE DATABASE {NAME}\n")
        draft.rename(self._cluster)

    def _run(self, *command: str | Path, stdin: str = "") -> None:
        done = self._account.run(*command, stdin=stdin)
        if done.returncode != 0:
            raise SetupError(f"Could not create the database in {self._folder}:\n{done.stderr.strip()}")

    def _postgres_answers(self) -> bool:
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self.database_url, connect_timeout=5):
            return True
        return False

    def _valkey_answers(self) -> bool:
        with contextlib.suppress(redis.RedisError), redis.Redis.from_url(self.redis_url, socket_timeout=5) as client:
            return bool(client.ping())
        return False
