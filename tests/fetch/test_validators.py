import os
import time

import pytest

from recrawl.fetch.client import Request
from recrawl.fetch.errors import FetchError
from recrawl.fetch.validators import Validators, trusted
from tests.support.nginx import Nginx
from tests.support.scripts import redirect
from tests.support.server import Reply

NOW = 1769846400
OLD = "Saturday, 31-Jan-26 07:59:59 GMT"


@pytest.mark.parametrize(
    ("etag", "last_modified", "kept"),
    [
        ('"a"', OLD, ('"a"', OLD)),
        ('"a"', "Sat, 31 Jan 2026 08:00:00 GMT", ('"a"', None)),
        (None, "Thu, 01 Jan 2099 00:00:00 GMT", (None, None)),
        (None, "yesterday", (None, None)),
        (f'"{NOW:x}-1f"', None, (None, None)),
        (f'W/"{NOW:x}-1f"', None, (None, None)),
        (f'"{NOW - 1:x}-1f"', None, (f'"{NOW - 1:x}-1f"', None)),
        ('"a\x00"', None, (None, None)),
    ],
)
def test_which_validators_are_trusted(etag, last_modified, kept):
    assert trusted(Validators(etag, last_modified), NOW) == kept


def test_apaches_etag_goes_in_both_forms_and_the_date_verbatim(server, connect):
    server.route("/", Reply("", 304))
    stored = Validators('"5-abc-gzip"', OLD)
    response = connect().send(Request(server.url, validators=stored))
    assert server.log[0].headers["If-None-Match"] == '"5-abc-gzip", "5-abc"'
    assert server.log[0].headers["If-Modified-Since"] == OLD
    assert (response.status, response.validators, response.offered) == (304, stored, (None, None))


@pytest.mark.parametrize("status", [200, 304])
def test_a_new_etag_with_the_same_date_is_kept(server, connect, status):
    headers = {"ETag": '"new"', "Last-Modified": OLD, "Date": "Sat, 31 Jan 2026 08:00:00 GMT"}
    server.route("/", Reply("", status, headers))
    assert connect().send(Request(server.url, validators=Validators('"old"', OLD))).validators == (
        '"new"',
        OLD,
    )


@pytest.mark.parametrize("validators", [None, Validators(None, None)])
def test_304_to_an_unconditional_request_is_an_error(server, connect, validators):
    server.route("/", Reply("", 304))
    with pytest.raises(FetchError, match="no condition"):
        connect().send(Request(server.url, validators=validators))


def test_a_date_does_not_follow_a_redirect(server, connect):
    server.route("/", redirect("/older"))
    connect().send(Request(server.url, validators=Validators('"a"', OLD)))
    assert server.log[1].headers["If-None-Match"] == '"a"'
    assert "If-Modified-Since" not in server.log[1].headers


def test_nginx_revalidates_old_files_and_misses_no_quick_edit(connect, tmp_path):
    (root := tmp_path / "root").mkdir()
    page = root / "page.html"
    with Nginx(root, tmp_path / "nginx", "gzip on;") as nginx:
        client, url = connect(api={"url": nginx.url}), f"{nginx.url}/page.html"
        page.write_text("a" * 100)
        os.utime(page, (time.time() - 60,) * 2)
        known = client.send(Request(url)).validators
        assert all(known)
        assert client.send(Request(url, validators=known)).status == 304
        for letter in "bcd":
            page.write_text(letter * 100)
            response = client.send(Request(url, validators=known))
            assert response.body == letter.encode() * 100
            known = response.validators
