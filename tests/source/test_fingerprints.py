import sys
from datetime import date

import pytest

from recrawl.fetch.auth.confidential import is_secret
from recrawl.source import SourceError
from recrawl.source.fingerprints import extraction, listing, revisits, settings
from recrawl.source.hooks import load_hook
from recrawl.source.placeholders import fill

API = "api: {url: https://a.example/x, params: {a: 1}}\nkey: id\nfields: {id: , name: }\n"
SITE = "site: {seeds: https://a.example/, exclude: [/a, /b]}\n"


def digests(source):
    return {digest.__name__: digest(source) for digest in (extraction, listing, revisits)}


@pytest.mark.parametrize(
    ("text", "old", "new", "moved"),
    [
        (API, "id: , name: ", "name: {type: text, required: false, may_vanish: true}, id: ", []),
        (API, "key:", "schedule: 1h\nhttp: {delay: 3s}\nkey:", []),
        (API, "name: ", "name: {path: title}", ["extraction"]),
        (API, "name: ", "name: {default: null}", ["extraction"]),
        (API, "a: 1", "a: 2", ["listing"]),
        (API, "params", "records: items, params", ["extraction", "listing"]),
        (SITE, "[/a, /b]", "[/b, /a], revisit: auto", []),
        (SITE, "[/a, /b]", "/a", ["listing"]),
        (SITE, "exclude", "revisit: 1d, exclude", ["revisits"]),
    ],
)
def test_only_edits_that_matter_move_a_digest(load, text, old, new, moved):
    before, after = digests(load(text)), digests(load(text.replace(old, new)))
    assert [name for name in before if before[name] != after[name]] == moved


def test_digests_are_the_same_in_every_release(load):
    assert list(digests(load(API)).values()) == [
        "2d119ceae2ee5151f79ecde9a291c579",
        "d895139a322c909671f8f6af8e88a61f",
        "44136fa355b3678a1146ad16f7e8649e",
    ]


def test_a_rotated_secret_moves_nothing_and_a_new_base_url_does(load, monkeypatch):
    def digest(base, token):
        monkeypatch.setenv("BASE", base)
        monkeypatch.setenv("TOKEN", token)
        url = "'${env.BASE}/bot${env.TOKEN}/x?key=${env.TOKEN}'"
        return listing(load(API.replace("https://a.example/x", url).replace("a: 1", "a: '${env.TOKEN}'")))

    assert digest("https://a.example/v1", "one") == digest("https://a.example/v1", "two")
    assert (
        len(
            {
                digest(base, "one")
                for base in ("https://a.example/v1", "https://a.example/v2", "https://b.example/v1")
            }
        )
        == 3
    )


def test_a_hooks_code_counts_but_not_its_comments(load, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    module = tmp_path / "fingerprinted_hook.py"
    source = load(API + "hook: fingerprinted_hook:clean")
    seen = []
    for code in (
        "def clean(r): return r",
        "def clean(r):\n    return r  # as it is",
        "def clean(r): return [r]",
    ):
        module.write_text(code)
        seen.append(extraction(source))
    assert seen[0] == seen[1] != seen[2]
    assert load_hook(source)("x") == "x"
    with pytest.raises(SourceError, match=r"things\.yml:4: hook: .* did you mean `clean`"):
        load_hook(load(API + "hook: fingerprinted_hook:claen"))


def test_fill():
    template = {
        "n": "${page}",
        "q": "at ${since}",
        "in": ["${page}", "${since}", None],
        "day": "${today:%Y%m%d}",
    }
    assert fill(template, {"page": 0, "today": date(2026, 1, 31)}) == {
        "n": 0,
        "in": [0, None],
        "day": "20260131",
    }
    assert fill("/${record.a.b}/${item}", {"record": {"a": {"b": "${item}"}}, "item": 1}) == "/${item}/1"


RENDERED = SITE.replace("seeds:", "render: true, seeds:")


def with_http(http):
    return API.replace("key:", f"http: {http}\nkey:")


@pytest.mark.parametrize(
    ("before", "after", "counted"),
    [
        (API, API + "schedule: 1h\nworkers: 2\ndeletes: {misses: 1}\nhttp: {delay: 3s, retries: 0}", []),
        (API, with_http("{headers: {Accept-Language: de}}"), ["http.headers"]),
        (with_http("{headers: {Accept-Language: de}}"), API, ["http.headers"]),
        (with_http("{headers: {X-Api-Key: old}}"), with_http("{headers: {X-Api-Key: new}}"), []),
        (
            with_http("{headers: {Cookie: cur=EUR}}"),
            with_http("{headers: {Cookie: cur=USD}}"),
            ["http.headers"],
        ),
        (API, API.replace("params", "paginate: {next: next}, params"), ["api.paginate.next"]),
        (RENDERED, RENDERED.replace("render:", "more: scroll, render:"), ["site.more"]),
        (SITE, SITE + "http: {user_agent: mobile}", ["http.user_agent"]),
        (SITE, SITE.replace("[/a, /b]", "[/b, /a], budget: 5"), []),
    ],
)
def test_every_edit_counts_unless_it_is_harmless(load, before, after, counted):
    old, new = settings(load(before), is_secret), settings(load(after), is_secret)
    assert [key for key in old | new if old.get(key) != new.get(key)] == counted


@pytest.mark.parametrize(
    ("variable", "text", "counts"),
    [
        ("CURRENCY", API.replace("a: 1", "cur: '${env.CURRENCY}'"), True),
        ("REGION", API.replace("https://a.example/x", "'https://a.example/${env.REGION}'"), True),
        ("CURRENCY", with_http("{headers: {Cookie: 'cur=${env.CURRENCY}'}}"), True),
        ("TOKEN", API.replace("a: 1", "a: '${env.TOKEN}'"), False),
        ("SHOP", API.replace("a: 1", "api_key: '${env.SHOP}'"), False),
        ("SHOP", with_http("{headers: {Authorization: 'Bearer ${env.SHOP}'}}"), False),
        ("SHOP", with_http("{proxy: 'http://me:${env.SHOP}@proxy.example'}"), False),
    ],
)
def test_a_variable_counts_unless_it_is_a_secret(load, monkeypatch, variable, text, counts):
    digests = []
    for value in ("eur", "usd"):
        monkeypatch.setenv(variable, value)
        digests.append(settings(load(text), is_secret))
    assert (digests[0] != digests[1]) is counts
