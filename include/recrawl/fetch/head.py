"""Reads a response's status line and headers (RFC 9112, sections 4 to 6).

http.client hands them to the mail parser, which takes a third of a small page's CPU time and drops every
header after a malformed one. It also takes 103 Early Hints, or headers that are cut off, for the response.
"""

import http.client
from typing import Any

LARGEST_HEAD = 256 * 1024


class Headers(http.client.HTTPMessage):
    """The type that http.client and urllib3 expect, answering the two questions they ask of it."""

    def __init__(self, pairs: list[tuple[str, str]]) -> None:
        super().__init__()
        self._headers = pairs
        self._last = {name.lower(): value for name, value in pairs}

    def items(self) -> list[tuple[str, str]]:
        return self._headers.copy()

    def get(self, name: str, failobj: Any = None) -> Any:
        return self._last.get(name.lower(), failobj)


class QuickResponse(http.client.HTTPResponse):
    def begin(self) -> None:
        status = 100
        while status < 200:
            version, status, reason = self._read_status()  # type: ignore[attr-defined]
            headers = Headers(self._read_pairs())
        self.code = self.status = status
        self.reason = reason.strip()
        self.version = 10 if version == "HTTP/1.0" else 11
        self.headers = self.msg = headers
        bodiless = status in (204, 304) or self._method == "HEAD"  # type: ignore[attr-defined]
        self.chunked = not bodiless and headers.get("transfer-encoding", "").lower().endswith("chunked")
        self.chunk_left = None
        length = headers.get("content-length", "").partition(",")[0]
        self.length = 0 if bodiless else int(length[:20]) if length.isdecimal() and not self.chunked else None
        ends_by_closing = self.length is None and not self.chunked
        self.will_close = ends_by_closing or self._check_close()  # type: ignore[attr-defined]

    def _read_pairs(self) -> list[tuple[str, str]]:
        pairs: list[tuple[str, str]] = []
        room = LARGEST_HEAD
        while (line := self.fp.readline(room).decode("latin-1")) not in ("\r\n", "\n"):
            room -= len(line)
            if not line.endswith("\n"):
                problem = "were cut off" if room else f"are longer than {LARGEST_HEAD:,} bytes"
                raise http.client.HTTPException(f"the headers {problem}")
            name, colon, value = line.partition(":")
            if line[0] in " \t" and pairs:
                pairs[-1] = pairs[-1][0], f"{pairs[-1][1]} {line.strip()}"
            elif colon:
                pairs.append((name.strip(), value.strip(" \t\r\n")))
        return pairs
