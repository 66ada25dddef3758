"""The real commands, each in processes of its own, and the most memory that any of them took."""

import contextlib
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import LOOPBACK, Result, peak_megabytes, wait_until
from portal.core import queue
from portal.local.throwaway import reserved_port

MEMORY_LIMIT = 200
Process = subprocess.Popen[bytes]


class Processes:
    """Starts processes for as long as a `with` block lasts, and remembers the peak of each kind."""

    def __init__(self, log: Path | None = None) -> None:
        self._log = log
        self._peaks: dict[str, float] = {}

    @contextlib.contextmanager
    def web(self, command: str = "portal web --processes 2", kind: str = "web") -> Iterator[int]:
        """Gives the port."""
        with reserved_port() as port, self._running(kind, *command.split(), "--port", str(port)):
            wait_until(lambda: _is_listening(port), f"the {kind} server")
            yield port

    @contextlib.contextmanager
    def worker(self) -> Iterator[Process]:
        queue.redis().delete(queue.WORKER_PULSE)
        with self._running("worker", "portal", "worker") as process:
            wait_until(lambda: bool(queue.redis().exists(queue.WORKER_PULSE)), "the worker")
            yield process

    def memory(self, kind: str, doing: str) -> Result:
        return Result(f"Peak memory of a {kind} process, {doing}", "MB", self._peaks[kind], at_most=MEMORY_LIMIT)

    @contextlib.contextmanager
    def _running(self, kind: str, *command: str) -> Iterator[Process]:
        log = self._log.open("a") if self._log else contextlib.nullcontext()
        with log as output, subprocess.Popen([sys.executable, "-m", *command], stdout=output, stderr=output) as process:
            try:
                yield process
                self._peaks[kind] = max(self._peaks.get(kind, 0), *map(peak_megabytes, _family(process.pid)))
            finally:
                process.terminate()


@contextlib.contextmanager
def suspended(process: Process) -> Iterator[None]:
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((LOOPBACK, port)) == 0


def _family(pid: int) -> Iterator[int]:
    yield pid
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        yield from _family(int(child))
