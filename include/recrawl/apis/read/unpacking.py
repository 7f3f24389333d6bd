"""Plain, gzipped and zipped files as one stream of bytes, within limits."""

import gzip
import io
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatch
from pathlib import PurePosixPath
from typing import IO, Any

from recrawl.wording import count

GZIP, ZIP, PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"PAR1"
BLOCK = 256 * 1024
MAX_LINE = 16 * 1024 * 1024
MAX_LAYERS = 3
SUFFIXES = {
    "csv": (".csv", ".tsv"),
    "json": (".json", ".geojson"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "xml": (".xml",),
    "html": (".html",),
}


def unpack(body: bytes, file_format: str, member: str | None, max_body: int) -> bytes:
    if not body.startswith((GZIP, ZIP)):
        return body
    with unpacked(io.BytesIO(body), file_format, member, max_body) as stream:
        return stream.read()


@contextmanager
def unpacked(packed: Any, file_format: str, member: str | None, max_body: int) -> Iterator[io.BufferedReader]:
    """Known by content, since names and headers lie. Raises ValueError for a damaged file, also later."""
    max_line = MAX_LINE if file_format in ("csv", "jsonl") else max_body
    try:
        with ExitStack() as stack:
            for _ in range(MAX_LAYERS + 1):
                magic = _read_exactly(packed, len(ZIP))
                stream: Any = io.BufferedReader(_Metered(magic, packed, max_body, max_line), BLOCK)
                if magic.startswith(GZIP):
                    packed = stack.enter_context(gzip.GzipFile(fileobj=stream))
                elif magic == ZIP:
                    archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(spooled(stream))))
                    packed = stack.enter_context(_open_member(archive, file_format, member))
                else:
                    yield stream
                    return
            raise ValueError(f"it is compressed more than {MAX_LAYERS} times over")
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise ValueError(f"the compressed file is cut off or damaged ({error})") from None


@contextmanager
def spooled(stream: Any) -> Iterator[IO[bytes]]:
    """On disk, for a format whose directory is at its end, so that it cannot be read as it arrives."""
    with tempfile.TemporaryFile() as spool:
        shutil.copyfileobj(stream, spool)
        spool.seek(0)
        yield spool


def _open_member(archive: zipfile.ZipFile, file_format: str, member: str | None) -> IO[bytes]:
    names = [
        name
        for name in archive.namelist()
        if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
    ]
    if member:
        chosen = [name for name in names if fnmatch(name, member) or PurePosixPath(name).name == member]
    else:
        chosen = [name for name in names if name.lower().endswith(SUFFIXES[file_format])] or names
    if len(chosen) != 1:
        matches = f"`{member}` matches {count(len(chosen), 'file')}; " if member else ""
        listed = ", ".join((chosen or names)[:20])
        raise ValueError(f"{matches}set `api.member` to one of the files in the zip: {listed}")
    try:
        return archive.open(chosen[0])
    except (RuntimeError, NotImplementedError) as error:  # a password, or an unknown method
        raise ValueError(f"{chosen[0]} cannot be unzipped ({error})") from None


def _read_exactly(stream: Any, size: int) -> bytes:
    data = b""
    while len(data) < size and (more := stream.read(size - len(data))):
        data += more
    return data


class _Metered(io.RawIOBase):
    """`head`, then the rest of `stream`; refuses too many bytes in all, or in one line."""

    def __init__(self, head: bytes, stream: Any, max_body: int, max_line: int) -> None:
        self._head, self._stream = head, stream
        self._max_body, self._max_line = max_body, max_line
        self._size = self._line = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def readinto(self, buffer: Any) -> int:
        data, self._head = self._head + self._stream.read(min(len(buffer), BLOCK) - len(self._head)), b""
        self._size += len(data)
        last_break = max(data.rfind(b"\n"), data.rfind(b"\r"))
        self._line = len(data) - last_break - 1 if last_break >= 0 else self._line + len(data)
        if self._size > self._max_body:
            raise ValueError(f"unpacked, it is larger than `http.max_body` ({self._max_body:,} bytes)")
        if self._line > self._max_line:
            raise ValueError(f"it has a line of more than {self._max_line:,} bytes")
        buffer[: len(data)] = data
        return len(data)
