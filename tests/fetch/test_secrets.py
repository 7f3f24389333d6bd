import base64
import json
import logging
import traceback
from urllib.parse import quote, quote_plus

import pytest

from recrawl.fetch.auth.confidential import is_secret
from recrawl.fetch.auth.credentials import Credentials
from recrawl.fetch.auth.secrets import Secrets
from recrawl.fetch.client import Request
from recrawl.fetch.errors import FetchError
from tests.support.scripts import redirect
from tests.support.server import Reply

SECRET = 'Zq9/x+7 "é"&Wm41'
FORMS = [
    SECRET,
    quote(SECRET, safe=""),
    quote(SECRET),
    quote_plus(SECRET),
    json.dumps(SECRET)[1:-1],
    json.dumps(SECRET, ensure_ascii=False)[1:-1],
    json.dumps(SECRET)[1:-1].replace("/", "\\/"),
    base64.b64encode(SECRET.encode()).decode(),
]
QUERY = {"auth": {"connection": "c", "as": "query", "name": "token"}}


def password(secret):
    return lambda _: Credentials("me", secret)


def knowing(secret, prefix=""):
    secrets = Secrets()
    secrets.add("x", secret, prefix)
    return secrets


@pytest.mark.parametrize("form", FORMS)
def test_every_spelling_is_hidden(form):
    assert knowing(SECRET).hide(f"<{form}>").partition(".")[0].rstrip("~>") == "<~redacted-x"


@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_a_secret_inside_a_base64_token_is_hidden_and_restored(before):
    secrets = knowing(SECRET)
    token = base64.urlsafe_b64encode(f"{before}{SECRET}:page=2".encode()).decode()
    assert "~redacted-" in secrets.clean_text(token)
    assert secrets.reveal(secrets.clean_text(token)) == token


@pytest.mark.parametrize(("secret", "prefix"), [(SECRET, ""), ("abc", "key=")])
def test_a_stream_is_cleaned_wherever_it_is_cut(secret, prefix):
    secrets = knowing(secret, prefix)
    body = f"{'.' * 70}key={secret},key={secret}d {secret}{'.' * 70}key={secret}".encode()
    assert secrets.clean(body) != body
    for size in range(1, len(body)):
        pieces = (body[at : at + size] for at in range(0, len(body), size))
        assert b"".join(secrets.clean_pieces(pieces)) == secrets.clean(body)


@pytest.mark.parametrize("secret", [SECRET, "abc"])
def test_an_echoed_next_link_can_be_stored_and_sent_after_a_rotation(server, connect, secret):
    def page(seen):
        link = f"{server.url}/items?token={quote_plus(seen.query['token'])}&page=2"
        return Reply({"next": link}, headers={"Link": f'<{link}>; rel="next"'})

    server.route("/items", page)
    response = connect(QUERY, credentials=password(secret)).send(Request(f"{server.url}/items"))
    assert quote_plus(secret) not in f"{response.url} {response.body} {dict(response.headers)}"
    connect(QUERY, credentials=password("rotated")).send(Request(json.loads(response.body)["next"]))
    assert server.log[1].target == "/items?page=2&token=rotated"


@pytest.mark.parametrize("secret", ["t0k3n:AAbb/9", "abc"])
@pytest.mark.parametrize("template", ["/items?access=%s", "/bot%s/items?a=1"])
def test_an_env_token_is_hidden_and_restored(server, connect, monkeypatch, secret, template):
    monkeypatch.setenv("SHOP_TOKEN", secret)
    server.fallback = lambda seen: {"next": f"{server.url}{seen.target}&page=2"}
    api = {"url": server.url + template % "${env.SHOP_TOKEN}"}
    response = connect(api=api).send(Request(server.url + template % secret))
    assert secret not in f"{response.url} {response.body}"
    connect(api=api).send(Request(json.loads(response.body)["next"]))
    assert server.log[1].target == f"{template % secret}&page=2"


def test_a_marker_in_a_link_to_another_host_stays_a_marker(server, other, connect, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "t0k3n-12345")
    client = connect({"headers": {"X-Door": "${env.SHOP_TOKEN}"}}, site={"hosts": [other.host]})
    target = "/?a=" + client.hide("t0k3n-12345")
    client.send(Request(other.url + target))
    assert other.log[-1].target == target
    assert not any("X-Door" in seen.headers for seen in other.log)


@pytest.mark.parametrize("secret", ["1", "shop", "password", "12345678"])
def test_a_short_secret_leaves_data_and_urls_alone(server, connect, secret):
    body = b'{"id": 12345678, "name": "shop", "field": "password", "url": "/?token=1x"}'
    server.route("/shop/1", body)
    response = connect(QUERY, credentials=password(secret)).send(Request(f"{server.url}/shop/1"))
    assert (response.url, response.body) == (f"{server.url}/shop/1", body)


def test_harmless_env_values_leave_data_and_urls_alone(server, connect, monkeypatch):
    values = {"BASE": server.url, "WHERE": "eu-west-1", "ACCOUNT_ID": "acct_1Nv0FGQ9RKHgCVdK"}
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    server.fallback = lambda seen: values
    client = connect(
        api={"url": "${env.BASE}/${env.WHERE}/${env.ACCOUNT_ID}", "params": {"sort_key": "updated_at"}}
    )
    url = "/".join(values.values()) + "?sort_key=updated_at"
    response = client.send(Request(url))
    assert (response.url, client.hide(url), json.loads(response.body)) == (url, url, values)


@pytest.mark.parametrize(
    ("value", "variable", "place", "secret"),
    [
        ("abc", "GITHUB_TOKEN", "q", True),
        ("abc", "DART", "crtfc_key", True),
        ("abc", "X", "Authorization", True),
        ("abc", "WEATHER", "appid", True),
        ("9f8e7d6c5b4a39281706", "X", "q", True),
        ("9f8e7d6c5b4a39281706", "TENANT_ID", "q", False),
        ("3f2b8c1e-5d0a-4c55-9f43-1f8a2a7c9e11", "WORKSPACE", "q", False),
        ("3f2b8c1e-5d0a-4c55-9f43-1f8a2a7c9e11", "ORG_UUID", "q", False),
        ("3f2b8c1e-5d0a-4c55-9f43-1f8a2a7c9e11", "WORKSPACE", "api_key", True),
        ("updated_at", "SORT_KEY", "sort", False),
        ("ada.lovelace", "AUTHOR", "author", False),
        ("https://id.test/token", "TOKEN_URL", "q", False),
        ("2026-01-31T08:00:00Z", "FROM", "since", False),
    ],
)
def test_which_env_values_are_secrets(value, variable, place, secret):
    assert is_secret(value, [variable], [place]) is secret


@pytest.mark.parametrize(
    "handler",
    [
        lambda seen: Reply(f"{'.' * 290}{seen.query['token']} {seen.target}", 500),
        lambda seen: Reply(f"{seen.target} is not HTTP\r\n".encode(), 0),
        lambda seen: Reply(f"{'.' * 190}{seen.query['token']}\r\n".encode(), 0),
        lambda seen: redirect(seen.target),
        lambda seen: redirect(f"ftp://127.0.0.2{seen.target}"),
        lambda seen: redirect(f"http://127.0.0.2/{seen.query['token']}"),
    ],
)
@pytest.mark.parametrize("secret", ["Zq9x7Wm41-long", "Zq9x7"])
def test_errors_and_logs_hold_no_secret(server, connect, caplog, handler, secret):
    caplog.set_level(logging.DEBUG)
    server.route("/", handler)
    with pytest.raises(FetchError) as caught:
        connect(QUERY | {"retries": 1}, credentials=password(secret)).send(Request(server.url))
    assert "urllib3" in caplog.text
    assert "Zq9" not in f"{caplog.text} {traceback.format_exception(caught.value)} {vars(caught.value)}"


def test_a_streamed_file_is_cleaned(server, connect):
    server.route("/", f"1,{SECRET}\n" * 50_000)
    with connect(QUERY, credentials=password(SECRET)).stream(Request(server.url)) as response:
        assert response.reader.read() == b"1,~redacted-auth~\n" * 50_000
