"""The most memory that any one process of each kind took."""

import contextlib
import resource
import subprocess
import sys
import threading
from collections.abc import Iterator

from drill.site import Site

LOOK_SECONDS = 1


@contextlib.contextmanager
def watched(site: Site) -> Iterator[dict[str, float]]:
    """Gives the peaks of resident memory in MB. The portal's are sampled, since its processes are killed."""
    peaks, ended = dict.fromkeys(("web", "worker", "import"), 0.0), threading.Event()

    def watch() -> None:
        while not ended.wait(LOOK_SECONDS):
            kinds = {str(each.process.pid): each.part.name.partition("-")[0] for each in (*site.webs, *site.workers)}
            for line in subprocess.check_output(
                ["ps", "-Awwo", "pgid=,rss=,args="], text=True, errors="replace"
            ).splitlines():
                group, kilobytes, *command = line.split()
                if group in kinds:
                    kind = "import" if "jobs.import_process" in command else kinds[group]
                    peaks[kind] = max(peaks[kind], int(kilobytes) / 2**10)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield peaks
    finally:
        ended.set()
        watcher.join()


def own_peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
