"""Loopback ports that no other program is given, before their server starts or after it stops."""

import contextlib
import weakref

from portal.local.throwaway import reserved_port


def reserve_port(owner):
    """For as long as `owner` lives, a socket is bound to the port without listening."""
    reservation = contextlib.ExitStack()
    weakref.finalize(owner, reservation.close)
    return reservation.enter_context(reserved_port())
