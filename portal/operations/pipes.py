"""Joins functions that read or write whole streams, so that what passes between them never reaches a disk."""

import contextlib
import io
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any

CHUNK = 1 << 20
Writer = Callable[[IO[bytes]], object]
"""Writes a whole stream to the file that it is given."""


@contextlib.contextmanager
def input_of(read: Callable[[IO[bytes]], object]) -> Iterator[IO[bytes]]:
    """Runs `read` on a thread, over what is written to the file yielded. Its failure is raised here."""
    source, sink = _pipe()
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(_closing, read, source)
        try:
            with sink:
                yield sink
        except BrokenPipeError:
            reading.result()
            raise
    reading.result()


@contextlib.contextmanager
def output_of(write: Writer) -> Iterator[IO[bytes]]:
    """Runs `write` on a thread, and yields what it writes. If it fails, reading raises that instead of ending."""
    source, sink = _pipe()
    with ThreadPoolExecutor(1) as pool, source:
        yield io.BufferedReader(_Output(source, pool.submit(_closing, write, sink)))


def seekable(write: Writer) -> Callable[[], IO[bytes]]:
    """Runs `write` to its end, and returns how to open what it wrote as a file.

    Only the end stays in memory, which is where a ZIP file has its index. Reading the rest runs `write` again.
    """
    size, tail = 0, b""
    with output_of(write) as stream:
        while chunk := stream.read(CHUNK):
            size, tail = size + len(chunk), tail[-CHUNK:] + chunk
    return lambda: io.BufferedReader(_Repeated(write, size, tail))


def _pipe() -> tuple[io.BufferedReader, io.BufferedWriter]:
    source, sink = os.pipe()
    return io.BufferedReader(io.FileIO(source), CHUNK), io.BufferedWriter(io.FileIO(sink, "w"), CHUNK)


def _closing(function: Writer, file: IO[bytes]) -> None:
    with file:
        function(file)


class _Output(io.RawIOBase):
    def __init__(self, source: io.BufferedReader, writing: Future[None]) -> None:
        self._source, self._writing = source, writing

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (count := self._source.readinto(buffer)):
            self._writing.result()
        return count


class _Repeated(io.RawIOBase):
    def __init__(self, write: Writer, size: int, tail: bytes) -> None:
        self._write, self._size, self._tail = write, size, tail
        self._running = contextlib.ExitStack()
        self._stream: IO[bytes] | None = None
        self._position = self._streamed = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError("Negative position")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        in_tail = self._position - (self._size - len(self._tail))
        data = self._tail[in_tail : in_tail + len(buffer)] if in_tail >= 0 else self._read_stream(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _read_stream(self, most: int) -> bytes:
        if self._stream is None or self._streamed > self._position:
            self._running.close()
            self._stream, self._streamed = self._running.enter_context(output_of(self._write)), 0
        while skipped := self._stream.read(min(CHUNK, self._position - self._streamed)):
            self._streamed += len(skipped)
        data = self._stream.read(most)
        self._streamed += len(data)
        return data

    def close(self) -> None:
        self._running.close()
        super().close()
