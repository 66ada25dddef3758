"""Real servers on a temporary folder, for tests and benchmarks."""

import contextlib
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from portal.local.account import is_root
from portal.local.servers import Servers, socket_folder
from portal.local.supervisor import Supervisor, end_orphans


@contextlib.contextmanager
def throwaway_folder() -> Iterator[Path]:
    """Afterwards it is removed, and whatever has a pid file in its `run/` is ended."""
    # Root's TMPDIR may be closed to the account that runs the servers.
    folder = Path(tempfile.mkdtemp(prefix="jornadas-throwaway-", dir="/tmp" if is_root() else None))
    # The janitor acts when its input closes, which also happens if this process is killed.
    janitor = [sys.executable, "-P", "-m", __name__, str(folder)]
    with subprocess.Popen(janitor, stdin=subprocess.PIPE, start_new_session=True):
        yield folder


@contextlib.contextmanager
def throwaway_servers(*, durable: bool = False) -> Iterator[Servers]:
    """Yields `.database_url` (a superuser's) and `.redis_url`. Only `durable` servers wait for the disk."""
    with throwaway_folder() as folder, Supervisor(folder) as supervisor:
        servers = Servers(folder)
        supervisor.start(servers.postgres(durable=durable), servers.valkey())
        yield servers


@contextlib.contextmanager
def reserved_port() -> Iterator[int]:
    """Holds a loopback port without listening, so that no other program gets it while its server is down."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":  # Only Linux lets a server bind beside the holder.
            holder.close()
        yield port


def _clean_up_afterwards(folder: Path) -> None:
    sys.stdin.read()
    end_orphans(folder)
    shutil.rmtree(socket_folder(folder), ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _clean_up_afterwards(Path(sys.argv[1]))
