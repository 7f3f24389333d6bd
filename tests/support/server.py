"""A real HTTP/1.1 server on loopback whose answers a test scripts."""

import contextlib
import json
import socket
import threading
import time
import traceback
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from requests.structures import CaseInsensitiveDict


@dataclass
class Seen:
    """One request. `path` has no query; `target` is the request line's own text."""

    method: str
    path: str
    query: dict
    headers: CaseInsensitiveDict
    body: bytes
    started: float
    finished: float | None = None
    status: int | None = None
    target: str = ""
    client_port: int = 0

    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    """An answer. The body is bytes, str (HTML), dict or list (JSON), or an iterator of bytes.

    An iterator is sent in chunks; if it raises ConnectionError, the connection is cut.
    A Content-Length that differs from the body's is sent as given, and the connection closed.
    Status 0 sends the body alone, with no status line or headers, and closes.
    A header whose value is None is left out; one whose value is a list is repeated.
    """

    body: Any = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class Server:
    def __init__(self, host="127.0.0.1", tls=None):
        self.log: list[Seen] = []
        self.fallback = lambda seen: Reply("not found", 404)
        self._routes = {}
        self._listener = _Listener((host, 0), _Handler)
        self._listener.script = self
        self._listener.connections = set()
        if tls:
            self._listener.socket = tls.wrap_socket(self._listener.socket, server_side=True)
        self.port = self._listener.server_address[1]
        self.host = f"{host}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def route(self, path, handler_or_reply):
        """Answer `path` (with or without a query) with a handler, a Reply or a bare body."""
        self._routes[path] = handler_or_reply

    def seen(self, path):
        return [seen for seen in self.log if seen.path == path]

    def answer(self, seen):
        handler = self._routes.get(seen.target, self._routes.get(seen.path, self.fallback))
        try:
            reply = handler(seen) if callable(handler) else handler
        except Exception:
            traceback.print_exc()
            return Reply(traceback.format_exc(), 500)
        return reply if isinstance(reply, Reply) else Reply(reply)

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown()
        self._listener.server_close()
        for connection in list(self._listener.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def server_bind(self):
        # HTTPServer's own looks the address up in DNS, which can take seconds.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(OSError):
            super().handle()
        self.server.connections.discard(self.connection)

    def respond(self):
        parts = urlsplit(self.path)
        seen = Seen(
            method=self.command,
            path=parts.path,
            query=dict(parse_qsl(parts.query, keep_blank_values=True)),
            headers=CaseInsensitiveDict(self.headers.items()),
            body=self.rfile.read(int(self.headers.get("Content-Length", 0))),
            started=time.monotonic(),
            target=self.path,
            client_port=self.client_address[1],
        )
        self.server.script.log.append(seen)
        reply = self.server.script.answer(seen)
        # Set before the client can have its answer, so that a test never reads them too early.
        seen.status, seen.finished = reply.status, time.monotonic()
        body, content_type = _encode(reply.body)
        if reply.status == 0:
            self.close_connection = True
            for piece in [body] if isinstance(body, bytes) else body:
                self.wfile.write(piece)
            return
        headers = CaseInsensitiveDict(Date=self.date_time_string())
        bodiless = reply.status in (204, 304)
        if not bodiless:
            headers["Content-Type"] = content_type
            if isinstance(body, bytes):
                headers["Content-Length"] = len(body)
            elif "content-length" not in map(str.lower, reply.headers):
                headers["Transfer-Encoding"] = "chunked"
        headers.update(reply.headers)
        self.send_response_only(reply.status)
        for name, values in headers.items():
            for value in values if isinstance(values, list) else [values]:
                if value is not None:
                    self.send_header(name, str(value))
        self.end_headers()
        if not bodiless and self.command != "HEAD":
            self.send_body(body, headers, seen)

    def send_body(self, body, headers, seen):
        if isinstance(body, bytes):
            self.close_connection |= str(headers["Content-Length"]) != str(len(body))
            self.wfile.write(body)
            return
        chunked = headers.get("Transfer-Encoding") == "chunked"
        self.close_connection |= not chunked
        for piece in filter(None, body):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece) if chunked else piece)
        seen.finished = time.monotonic()
        if chunked:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_HEAD = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass


def _encode(body):
    if isinstance(body, dict | list):
        return json.dumps(body).encode(), "application/json"
    if isinstance(body, str):
        return body.encode(), "text/html; charset=utf-8"
    return body, "application/octet-stream"
