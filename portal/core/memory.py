"""How a process manages its memory. Python's garbage collector stops every thread, so it gets little to walk."""

import contextlib
import ctypes
import gc
from collections.abc import Iterator

_M_ARENA_MAX = -8


@contextlib.contextmanager
def loading_for_good() -> Iterator[None]:
    """Collects nothing during the block, and never walks what it made. That saves a third of a command's start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def collect_garbage_seldom() -> None:
    """Keeps each garbage collection short: none walks what start-up loaded."""
    gc.freeze()
    gc.set_threshold(20_000, 2, 2)  # Older objects soon too, or the cycles of past batches would pile up.


def share_one_heap() -> None:
    """Has all threads reuse what any has freed. Call it before starting them.

    glibc would give them many heaps, which gains nothing under the GIL, and each would keep the most that it ever
    held, such as the 19 MiB of a password's check.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
