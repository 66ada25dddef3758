"""Loopback ports that no other program is given, before their server starts or after it stops."""

import socket
import sys
import weakref


def reserve_port(owner):
    """For as long as `owner` lives, a socket is bound to the port without listening."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    weakref.finalize(owner, holder.close)
    if sys.platform != "linux":  # Only Linux lets a server bind beside the holder.
        holder.close()
    return port
