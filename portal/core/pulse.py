"""What workers tell `/readyz` through Redis: that one lives, and which jobs are hung. Both expire unless repeated."""

from collections.abc import Iterable
from typing import cast

from portal.core import queue
from portal.core.queue import Job

_HUNG = "jornadas:hung:{}"


def write(hung: Iterable[Job]) -> None:
    """Each hung job has a key of its own, so that a sound worker's pulse does not hide another's trouble."""
    for key in (*map(_HUNG.format, hung), queue.WORKER_PULSE):
        queue.redis().set(key, 1, ex=queue.PULSE_SECONDS)


def read() -> tuple[bool, list[Job]]:
    """Whether any worker lives, and the jobs that are hung in any."""
    alive, *hung = cast(list[bytes | None], queue.redis().mget(queue.WORKER_PULSE, *map(_HUNG.format, Job)))
    return bool(alive), [job for job, is_hung in zip(Job, hung, strict=True) if is_hung]
