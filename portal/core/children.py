"""Child processes for heavy work. None outlives its parent."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence

_FINDS_THE_INTERPRETER = ("LD_LIBRARY_PATH", "PYTHONHOME")


def start(
    arguments: Sequence[str], environment: Mapping[str, str], *, files: Sequence[int] = (), quiet: bool = False
) -> subprocess.Popen[bytes]:
    """Starts this Python with only that environment and those open files. Use it in a `with` block.

    The child must call `follow_parent`. Its standard input closes when the block or the parent ends.
    """
    paths = {name: os.environ[name] for name in _FINDS_THE_INTERPRETER if name in os.environ}
    return subprocess.Popen(
        [sys.executable, "-P", *arguments],
        env={**environment, **paths, "PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL if quiet else None,
        pass_fds=files,
    )


def follow_parent() -> None:
    """Has this process end at once when its standard input closes."""
    for number in (signal.SIGINT, signal.SIGTERM):  # They reach the whole group, and the parent decides when to stop.
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
