"""Starts the parts as children, restarts one that dies, and stops them all.

Each part leads a process group and gets, as its standard input, a locked file that holds its pid. Its subprocesses
inherit both. The kernel frees the lock when the last of them dies, so the lock tells what a pid cannot after a hard
kill: whether that number is still ours, rather than a zombie or a stranger.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, Self

from portal.core.deadlines import STOP_GRACE_SECONDS
from portal.core.errors import SetupError
from portal.core.logs import STDERR
from portal.local.account import Account
from portal.local.waiting import try_lock, wait_for

START_SECONDS = 120
START_ATTEMPTS = 3
KILL_SECONDS = 5
GRACE_SECONDS = 10
STABLE_SECONDS = 30


@dataclass(frozen=True)
class Part:
    name: str
    command: Sequence[str | Path]
    is_ready: Callable[[], bool] = lambda: True
    account: Account | None = None
    log: Path | None = None  # Otherwise our standard error.
    stop_signal: signal.Signals = signal.SIGTERM
    grace_seconds: float = GRACE_SECONDS
    stale_files: Sequence[Path] = ()  # Removed before each start.
    pass_fds: Sequence[int] = ()


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # The terminal may be gone.
        print(text, file=sys.stderr, flush=True)


def restart_delay(failures: int) -> float:
    return min(1 << (failures - 1), 60) / 4


def end_survivors(pid_file: Path, grace_seconds: float = 0) -> None:
    """Ends whatever still runs of the part that was started with `pid_file`."""
    with contextlib.suppress(FileNotFoundError), pid_file.open("rb") as file:
        group = file.read()
        for ending, seconds in ((signal.SIGINT, grace_seconds), (signal.SIGKILL, KILL_SECONDS)):
            if seconds and not try_lock(file):
                if group.isdigit():
                    with contextlib.suppress(ProcessLookupError, PermissionError):
                        os.killpg(int(group), ending)
                wait_for(lambda: try_lock(file), seconds)
        pid_file.unlink()


def end_orphans(folder: Path) -> None:
    """Ends the parts of a supervisor that was killed, last started first."""
    for pid_file in sorted(folder.glob("run/*.pid"), reverse=True):
        end_survivors(pid_file, STOP_GRACE_SECONDS if pid_file.stem.endswith("-worker") else GRACE_SECONDS)


class Child:
    """One part, through all its restarts."""

    def __init__(self, part: Part, pid_file: Path) -> None:
        self.part = part
        self.pid_file = pid_file
        self.failures = 0
        self.start()

    def start(self) -> None:
        part = self.part
        for file in part.stale_files:
            file.unlink(missing_ok=True)
        with self.pid_file.open("w+b", buffering=0) as lock, contextlib.ExitStack() as files:
            try_lock(lock)
            output = files.enter_context(part.log.open("ab")).fileno() if part.log else STDERR
            self.process = subprocess.Popen(
                part.command,
                stdin=lock,
                stdout=output,
                stderr=output,
                pass_fds=part.pass_fds,
                start_new_session=True,  # Ctrl-C reaches only the supervisor, which stops the parts in order.
                **(part.account.process_options() if part.account else {}),
            )
            os.pwrite(lock.fileno(), str(self.process.pid).encode(), 0)
        self.started_at = time.monotonic()
        self.restart_at: float | None = None

    def revive(self) -> None:
        now = time.monotonic()
        if self.restart_at is not None:
            if now >= self.restart_at:
                self.start()
        elif (status := self.process.poll()) is not None:
            self.failures = 1 if now - self.started_at > STABLE_SECONDS else self.failures + 1
            self.restart_at = now + restart_delay(self.failures)
            cause = f"signal {-status}" if status < 0 else f"status {status}"
            say(f"{self.part.name} ended with {cause}." + (f" Its log is {self.part.log}." if self.part.log else ""))
            end_survivors(self.pid_file)

    def stop(self) -> None:
        self.process.send_signal(self.part.stop_signal)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(self.part.grace_seconds)
        end_survivors(self.pid_file)
        self.process.kill()
        self.process.wait()

    def last_words(self) -> str:
        if self.part.log is None:
            return "Its messages are above."
        return "\n".join([f"{self.part.log} ends with:", *self.part.log.read_text(errors="replace").splitlines()[-10:]])


class Supervisor:
    """The caller must have `folder` to itself. To stop supervising, let `sleep` raise."""

    def __init__(self, folder: Path, sleep: Callable[[float], None] = time.sleep) -> None:
        self._folder = folder
        self._sleep = sleep
        self._children: list[Child] = []
        self._single: Child | None = None
        self._stops = contextlib.ExitStack()

    def __enter__(self) -> Self:
        (self._folder / "run").mkdir(mode=0o700, exist_ok=True)
        end_orphans(self._folder)
        return self

    def __exit__(self, *_: object) -> None:
        with self._stops:
            self._stop_single()

    def start(self, *parts: Part) -> None:
        """Starts the parts side by side and returns when all are ready."""
        for part in parts:
            child = Child(part, self._folder / "run" / f"{len(self._children)}-{part.name}.pid")
            self._children.append(child)
            self._stops.callback(child.stop)
        deadline = time.monotonic() + START_SECONDS
        while late := next((c for c in self._children if c.part in parts and not c.part.is_ready()), None):
            if time.monotonic() > deadline:
                raise SetupError(f"{late.part.name} was not ready after {START_SECONDS} s. {late.last_words()}")
            self._sleep(0.05)
            for child in self._children:
                child.revive()
                if child.failures >= START_ATTEMPTS:
                    raise SetupError(f"{child.part.name} does not start. {child.last_words()}")

    def start_once(self, part: Part) -> Child:
        """Starts a part that ends by itself, one at a time. If it still runs at the end, it is stopped first."""
        self._stop_single()
        self._single = Child(part, self._folder / "run" / f"{len(self._children)}-{part.name}.pid")
        return self._single

    def _stop_single(self) -> None:
        if self._single:
            self._single.stop()

    def supervise(self, meanwhile: Callable[[], None] = lambda: None) -> NoReturn:
        while True:
            self._sleep(0.2)
            for child in self._children:
                child.revive()
            meanwhile()
