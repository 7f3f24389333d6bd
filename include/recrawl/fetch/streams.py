"""A body that is read as a file while it arrives."""

import io
import tempfile
import threading
from collections.abc import Callable, Iterator
from typing import IO, Any

from recrawl.fetch.errors import FetchError


class Stream(io.RawIOBase):
    """Holds its connection and its host's slot until the last byte is in, and no longer."""

    def __init__(self, start: bytes, rest: Iterator[bytes], release: Callable[[], None]) -> None:
        self._pending = memoryview(start)
        self._rest = rest
        self._release: Callable[[], None] | None = release
        self._spool: IO[bytes] | None = None
        self._failure: FetchError | None = None
        self._lock = threading.RLock()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._lock:
            if not self._pending:
                self._pending = memoryview(self._spool.read(len(buffer)) if self._spool else self._next())
            if not self._pending and self._failure:
                raise self._failure  # On every read: a failed stream must never look finished.
            count = min(len(buffer), len(self._pending))
            buffer[:count] = self._pending[:count]
            self._pending = self._pending[count:]
            return count

    def spool(self) -> None:
        """Take the rest in at once, to a temporary file, and so free the slot."""
        with self._lock:
            if self._release:
                self._spool = tempfile.TemporaryFile()  # noqa: SIM115
                try:
                    self._spool.writelines(iter(self._next, b""))
                    self._spool.seek(0)
                except OSError as error:
                    self._failure = FetchError(f"cannot keep the body in a temporary file: {error}")
                    self._spool = io.BytesIO()
                    self._finish()

    def close(self) -> None:
        with self._lock:
            self._finish()
            if self._spool:
                self._spool.close()
            super().close()

    def _next(self) -> bytes:
        try:
            if piece := next(filter(None, self._rest), b""):
                return piece
        except FetchError as error:
            self._failure = error
        self._finish()
        return b""

    def _finish(self) -> None:
        release, self._release = self._release, None
        if release:
            release()
