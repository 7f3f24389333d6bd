import socket

import pytest

from recrawl.fetch import connections
from recrawl.fetch.client import Request
from recrawl.fetch.errors import OutOfScope
from recrawl.fetch.hosts import Hosts, is_private
from recrawl.fetch.urls import split

SITE = {
    "seeds": ["https://Example.com/", "http://www.b.test:8080/", "https://bücher.test/"],
    "hosts": ["*.cdn.test", "files.test:81", "10.0.0.7"],
}
ROWS = {"source": "shops", "field": "id"}


def test_named_hosts_twins_globs_and_ports(source_for):
    hosts = Hosts(source_for(site=SITE))
    admitted = """http://example.com https://WWW.example.com:443/a?b http://b.test:8080 http://a.b.cdn.test:9/
        http://files.test:81/ http://10.0.0.7/ https://xn--bcher-kva.test/"""
    refused = r"""https://example.com:8443/ http://b.test/ http://a.example.com/ http://example.com.x.test/
        http://example.com@x.test/ http://x.test\@example.com/ http://x.test#@example.com/ http://cdn.test/
        http://x.test/.cdn.test http://files.test/ ftp://example.com/ //example.com/ http://example.com:x/"""
    assert [url for url in admitted.split() if not hosts.admits(url)] == []
    assert [url for url in refused.split() if hosts.admits(url)] == []


@pytest.mark.parametrize(
    "name",
    [
        *(
            "localhost",
            "a.localhost.",
            "127.0.0.1",
            "127.1",
            "2130706433",
            "0x7f.0.0.1",
            "0177.0.0.1",
            "0.0.0.0",
        ),
        *("10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"),
        *("[::1]", "[fe80::1]", "[fd00::1]", "[::ffff:10.0.0.1]", "[64:ff9b::a00:1]", "[2002:a00:1::]"),
    ],
)
def test_a_glob_never_admits_a_private_address(source_for, name):
    assert not Hosts(source_for(site={"hosts": ["*"]})).admits(f"http://{name}/")


def test_public_names_and_addresses_are_not_private():
    assert not any(map(is_private, ["example.com", "93.184.215.14", "[2606:2800::1]", "64:ff9b::5db8:d70e"]))


@pytest.fixture
def resolves_to_loopback(monkeypatch):
    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *args, **named: real("127.0.0.1", *args, **named))


@pytest.mark.usefixtures("resolves_to_loopback")
@pytest.mark.parametrize("proxied", [False, True])
def test_a_glob_never_admits_a_name_that_resolves_to_a_private_address(server, connect, proxied):
    http, url = {"proxy": server.url} if proxied else None, f"http://inner.shop.test:{server.port}/"
    client = connect(http, site={"hosts": ["*.shop.test"]})
    with pytest.raises(OutOfScope, match="private address"):
        client.send(Request(url))
    assert (server.log, client.take_usage()["requests"]) == ([], 0)
    assert connect(http, site={"hosts": ["inner.shop.test"]}).send(Request(url)).status == 404


def test_the_checked_addresses_are_the_ones_connected_to(server, connect, monkeypatch):
    monkeypatch.setattr(connections, "public_addresses", lambda name: ["127.0.0.1"])
    connect(site={"hosts": ["*.shop.test"]}).send(Request(f"http://a.shop.test:{server.port}/"))
    assert server.log[-1].headers["Host"] == f"a.shop.test:{server.port}"


@pytest.mark.parametrize(
    ("api", "admitted", "refused"),
    [
        ({"url": "https://a.test/", "detail": {"url": "https://b.test/${record.id}"}}, "b.test", "c.test"),
        ({"url": "https://a.test/", "detail": {"url": "https://${record.host}/"}}, "a.test", "c.test"),
        ({"url": "https://${item}.a.test/", "each": ["eu", "us"]}, "us.a.test", "asia.a.test"),
        ({"url": "https://${item}.a.test/", "each": ROWS}, "asia.a.test", "asia.a.test:8443"),
        ({"url": "https://${item}/x", "each": ROWS}, "any.test", "10.0.0.1"),
        ({"url": "https://a.test/${item}?b=${item}", "each": ROWS}, "a.test", "b.test"),
    ],
)
def test_an_apis_hosts(source_for, make_source, api, admitted, refused):
    make_source("{api: {url: 'https://a.test/'}, key: id, fields: {id: {type: text}}}", "shops")
    hosts = Hosts(source_for(api=api))
    assert hosts.admits(f"https://{admitted}/")
    assert not hosts.admits(f"https://{refused}/")


def test_credentials_are_for_the_files_own_urls(source_for):
    hosts = Hosts(source_for(site=SITE))
    urls = ["https://example.com", "https://www.example.com", "http://example.com", "https://a.cdn.test"]
    assert [hosts.trusts(split(url).origin) for url in urls] == [True, True, False, False]
