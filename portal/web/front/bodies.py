"""Receives a request's body, under a deadline and a size limit."""

import asyncio
import contextlib
import io
import tempfile
from collections.abc import AsyncIterator
from typing import IO, Any

from granian.rsgi import HTTPProtocol, ProtocolClosed, ProtocolError
from werkzeug.exceptions import ClientDisconnected, HTTPException, RequestEntityTooLarge, RequestTimeout

from portal.web.front.disk import Allowance
from portal.web.unread_bodies import MOST_DISCARDED

IN_MEMORY_BYTES = 32 * 2**10
SILENCE_SECONDS = 20
SLOWEST_BYTES_A_SECOND = 2 * 2**10
DISCARD_SECONDS = 30


class Missing(io.RawIOBase):
    """Stands for a body that was not received. Reading it raises why, so each route refuses in its own way."""

    def __init__(self, why: HTTPException) -> None:
        self.why = why

    def readinto(self, buffer: Any) -> int:
        raise self.why


async def receive(client: HTTPProtocol, declared: int | None, most: int, disk: Allowance) -> IO[bytes] | Missing:
    """The whole body, in memory if it is small. `declared` is None for one that comes in chunks."""
    try:
        if declared is not None and declared > most:
            raise RequestEntityTooLarge
        if declared is not None and declared <= IN_MEMORY_BYTES:
            async with asyncio.timeout(SILENCE_SECONDS):
                return io.BytesIO(await client() if declared else b"")
        return await _spool(client, most, disk)
    except TimeoutError:
        return Missing(RequestTimeout())
    except ProtocolClosed:
        return Missing(ClientDisconnected())
    except HTTPException as refusal:
        return Missing(refusal)


async def _spool(client: HTTPProtocol, most: int, disk: Allowance) -> IO[bytes]:
    now = asyncio.get_running_loop().time
    with contextlib.ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES))
        async with asyncio.timeout_at(due := now() + SILENCE_SECONDS) as deadline:
            async for piece in _pieces(client):
                if (size := file.tell() + len(piece)) > most:
                    raise RequestEntityTooLarge
                if size > IN_MEMORY_BYTES:
                    disk.take(len(piece))
                file.write(piece)
                # Each byte buys time, so a slow upload goes on and a dripping one does not.
                due = min(due + len(piece) / SLOWEST_BYTES_A_SECOND, now() + SILENCE_SECONDS)
                deadline.reschedule(due)
        on_failure.pop_all()
    file.seek(0)
    return file


async def _pieces(client: HTTPProtocol) -> AsyncIterator[bytes]:
    """Granian ends a body with one empty piece, and shows a broken one only by another before it."""
    empty = 0
    async for piece in client:
        empty += not piece
        yield piece
    if empty > 1:
        raise ProtocolClosed


async def discard_rest(client: HTTPProtocol) -> None:
    """Lets a refused client finish sending. A proxy that cannot would report 502 in place of the refusal."""
    discarded = 0
    with contextlib.suppress(TimeoutError, ProtocolClosed, ProtocolError):
        async with asyncio.timeout(DISCARD_SECONDS):
            async for piece in client:
                if (discarded := discarded + len(piece)) > MOST_DISCARDED:
                    return
