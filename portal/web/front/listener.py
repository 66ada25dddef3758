"""Runs Granian, with a bound on what each connection may cost."""

import resource

from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.http import HTTP1Settings
from granian.log import LogLevels

CONNECTIONS = 2048
"""For one process. Further ones wait in the kernel's backlog."""
HEADERS_SECONDS = 30
HEADERS_BYTES = 64 * 2**10


def serve(factory: str, host: str, port: int, processes: int) -> None:
    """Serves until SIGINT or SIGTERM. `factory` names the function that makes each process's front."""
    files, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    # A connection may need a temporary file besides its socket, and the usual limit is 1,024.
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(files, min(4 * CONNECTIONS, most_files)), most_files))
    Granian(
        factory,
        factory=True,
        address=host,
        port=port,
        interface=Interfaces.RSGI,
        workers=processes,
        backpressure=CONNECTIONS,
        http=HTTPModes.http1,  # While Granian waits to learn a client's version, no deadline runs.
        http1_settings=HTTP1Settings(header_read_timeout=HEADERS_SECONDS * 1000, max_buffer_size=HEADERS_BYTES),
        websockets=False,
        log_level=LogLevels.error,
        log_dictconfig={"loggers": {"_granian": {"propagate": True}}},  # Through our formatter, not its own.
        respawn_failed_workers=True,
        workers_kill_timeout=8,
    ).serve()
