"""What is sent, where redirects lead, and the way there: proxies and TLS."""

import select
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from recrawl.fetch import connections
from recrawl.fetch.client import Request
from recrawl.fetch.errors import FetchError, OutOfScope, Refused
from tests.support.programs import program
from tests.support.scripts import redirect
from tests.support.server import Reply, Server


def test_params_headers_and_json_are_sent_exactly(server, connect):
    client = connect({"headers": {"X-Fixed": "1", "X-Page": "${item}"}}, api={"each": ["a"]})
    params = {"q": "a b&c+", "tag": ["x", "y"], "all": True, "none": None}
    body = {"price": Decimal("12345678901234567.89")}
    client.send(Request(f"{server.url}/é?next=a%2Fb#top", "POST", params, {"X-Page": None}, body))
    (seen,) = server.log
    assert seen.target == "/%C3%A9?next=a%2Fb&q=a%20b%26c%2B&tag=x&tag=y&all=true"
    assert (seen.body, seen.headers["Content-Type"]) == (
        b'{"price":12345678901234567.89}',
        "application/json",
    )
    assert (seen.headers["X-Fixed"], seen.headers.get("X-Page")) == ("1", None)


def test_a_line_break_in_a_header_is_refused(server, connect):
    client = connect()
    with pytest.raises(FetchError, match="cannot be sent"):
        client.send(Request(server.url, headers={"X-Page": "a\r\nX-Other: b"}))
    assert not server.log
    assert client.send(Request(server.url)).status == 404


@pytest.mark.parametrize(
    ("first", "second", "moved"), [(301, 308, True), (301, 302, False), (307, 301, False)]
)
def test_moved_needs_every_hop_to_be_permanent(server, connect, first, second, moved):
    server.route("/a", redirect("b", first))
    server.route("/b", redirect("/c é#part".encode().decode("latin-1"), second))
    response = connect().send(Request(f"{server.url}/a"))
    assert (response.url, response.redirected, response.moved) == (f"{server.url}/c%20%C3%A9", True, moved)


@pytest.mark.parametrize(
    ("status", "method", "body"), [(301, "POST", b"q"), (307, "POST", b"q"), (303, "GET", b"")]
)
def test_a_moved_post_keeps_its_body(server, connect, status, method, body):
    server.route("/a", redirect("/b", status))
    connect().send(Request(f"{server.url}/a", "POST", data="q"))
    assert (server.log[1].method, server.log[1].body) == (method, body)


def test_redirects_without_end_are_refused(server, connect):
    server.route("/loop", redirect("/loop"))
    server.fallback = lambda seen: redirect(f"{seen.path}x")
    client = connect({"retries": 3})
    with pytest.raises(Refused, match="redirect loop"):
        client.send(Request(f"{server.url}/loop"))
    with pytest.raises(Refused, match="more than 10 redirects"):
        client.send(Request(f"{server.url}/x"))
    assert len(server.log) == 1 + 11


def test_a_cookie_lasts_for_its_redirect_chain(server, connect):
    gate = redirect("/", **{"Set-Cookie": "seen=1; Path=/"})
    server.route("/", lambda seen: "in" if seen.headers.get("Cookie") == "seen=1" else gate)
    client = connect()
    assert [client.send(Request(server.url)).attempts for _ in range(2)] == [2, 2]


def test_no_link_or_redirect_leaves_the_hosts(server, other, connect):
    client = connect()
    for url in (other.url, f"http://{server.host}@{other.host}/", "ftp://127.0.0.2/", "http://[/"):
        server.route("/", redirect(url))
        for request in (Request(url), Request(server.url)):
            with pytest.raises(OutOfScope):
                client.send(request)
    assert not other.log


def test_follow_vetoes_a_redirect(server, connect):
    server.route("/", redirect("/login"))
    with pytest.raises(OutOfScope) as caught:
        connect().send(Request(server.url, follow=lambda url: "login" not in url))
    assert (caught.value.url, len(server.log)) == (f"{server.url}/login", 1)


def test_a_closed_port_is_named(connect):
    with Server() as gone:
        client = connect(api={"url": gone.url})
    with pytest.raises(FetchError, match="Connection refused"):
        client.send(Request(gone.url))


def test_the_files_proxy_is_used_with_its_password(server, other, connect):
    other.fallback = lambda seen: "proxied"
    assert (
        connect({"proxy": f"http://me:pw@{other.host}"}).send(Request(f"{server.url}/a")).body == b"proxied"
    )
    assert (other.log[0].target, other.log[0].headers["Proxy-Authorization"]) == (
        f"{server.url}/a",
        "Basic bWU6cHc=",
    )


def test_the_environments_proxy_is_used_unless_exempt(server, other, connect, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url)
    connect().send(Request(server.url))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    connect().send(Request(server.url))
    assert (len(other.log), len(server.log)) == (1, 1)


@pytest.fixture
def secure(make_source, tmp_path):
    """An HTTPS server whose certificate lies beside the source files, as ca.pem."""
    certificate, key = tmp_path / "sources" / "ca.pem", tmp_path / "key.pem"
    options = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=test"
    names = "subjectAltName=IP:127.0.0.1,DNS:a.shop.test"
    command = [program("openssl"), *options.split(), "-addext", names, "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Server(tls=context) as server:
        server.route("/", Reply(b"x" * 500_000, headers={"Connection": "close"}))
        yield server


def test_tls_needs_a_trusted_certificate(secure, connect):
    api, request = {"url": secure.url}, Request(secure.url)
    assert len(connect({"ca_bundle": "ca.pem"}, api=api).send(request).body) == 500_000
    with pytest.raises(FetchError, match=r"not trusted.*http\.ca_bundle") as caught:
        connect({"retries": 3}, api=api).send(request)
    assert caught.value.attempts == 1
    with pytest.raises(FetchError, match=r"http\.ca_bundle.*missing\.pem"):
        connect({"ca_bundle": "missing.pem"}, api=api).send(request)


def test_tls_to_a_checked_address_verifies_the_name(secure, connect, monkeypatch):
    monkeypatch.setattr(connections, "public_addresses", lambda name: ["127.0.0.1"])
    client = connect({"ca_bundle": "ca.pem"}, site={"hosts": ["*.shop.test"]})
    assert client.send(Request(f"https://a.shop.test:{secure.port}/")).status == 200
    with pytest.raises(FetchError, match="not trusted"):
        client.send(Request(f"https://b.shop.test:{secure.port}/"))


def test_tls_goes_through_a_proxys_tunnel(secure, connect):
    def tunnel(listener):
        with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", secure.port)) as far:
            greeting = near.recv(65536)
            near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while data := (ready := select.select([near, far], [], [], 20)[0][0]).recv(65536):
                (far if ready is near else near).sendall(data)
        return greeting

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(20)
        greeting = pool.submit(tunnel, listener)
        http = {"ca_bundle": "ca.pem", "proxy": f"http://127.0.0.1:{listener.getsockname()[1]}"}
        assert len(connect(http, api={"url": secure.url}).send(Request(secure.url)).body) == 500_000
    assert greeting.result().startswith(f"CONNECT {secure.host} ".encode())


def test_cache_libraries_are_not_imported_until_used():
    code = "import sys, recrawl.fetch.client; print({'requests_cache', 'redis'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
