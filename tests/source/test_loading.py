import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from recrawl.source import SourceError, load_source, source_files
from recrawl.source.versions import to_time

KEYED = "key: id\nfields: {id: }\n"
API = "api: {url: https://a.example/x}\n" + KEYED
SITE = "site: {sitemaps: https://a.example/sitemap.xml}\n"
BLOCK = """\
schedule: 6h
api:
  url: https://a.example/größe
  method: POST
  rules:
    - status: 403
      then: pause
key: id
fields:
  id:
    type: integer
"""


def api(keys):
    return f"api: {{url: https://a.example/x, {keys}}}\n{KEYED}"


def cursor(keys):
    return api(f"params: {{a: '${{since}}', b: '${{until}}'}}, cursor: {{{keys}}}")


def test_defaults(load):
    source = load(API)
    assert (source.name, source.table_schema, source.table_name) == ("things", None, "things")
    assert (source.schedule, source.full_pass_every, source.max_body) == (
        "@daily",
        timedelta(days=7),
        64 * 2**20,
    )
    assert (source.key_columns, source.api.paginate.max_pages, source.deletes.misses) == (("id",), 1000, 2)
    assert load(api("format: csv")).max_body == 4 * 2**30
    assert load(SITE).key_columns == ("source_url",)
    assert load("site: {feeds: https://a.example/rss}").full_pass_every is None
    http = load(API + "http: {delay: 5s, concurrency: 7}").http
    assert (http.revalidate_delay, http.revalidate_concurrency) == (timedelta(seconds=5), 7)


def test_a_dot_in_the_files_name_is_no_schema(load):
    assert load(API, "example.com.yml").table_name == "example.com"
    source = load(API + "table: raw.Things")
    assert (source.table_schema, source.table_name) == ("raw", "Things")


def test_scalars_mean_what_was_typed(load):
    source = load("""
        api:
          url: https://a.example/x
          method: post
          params: {code: 013, country: no, at: 12:30, version: 1.10, day: 2026-01-31, parent: null}
          body: {n: 5, x: 0.5, yes: true, none: null, code: 013, country: no, quoted: "5", in: [1, off]}
        key: no
        fields:
          no: {one_of: [013, no, 1e3], map: {no: false, 010: null}, default: 007}
    """)
    assert list(source.api.params.values()) == ["013", "no", "12:30", "1.10", "2026-01-31", "null"]
    assert list(source.api.body.values()) == [5, 0.5, True, None, "013", "no", "5", [1, "off"]]
    field = source.fields["no"]
    assert (field.one_of, field.map, field.default) == (
        ("013", "no", "1e3"),
        {"no": "false", "010": None},
        "007",
    )


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + BLOCK,
        BLOCK.replace("\n", "\r\n"),
        BLOCK.replace("\n", "\r"),
        BLOCK.replace("  ", "\t"),
        BLOCK.replace("  ", "\t").replace("\n", "\r"),
        BLOCK.replace(": ", ":\t"),
        BLOCK.replace("\n", "  \n\n"),
        BLOCK.replace("\n", "\n\t\n"),
        "---\n" + BLOCK + "---\n",
        BLOCK.replace("POST", "post")
        .replace("integer", "Integer")
        .replace("pause", "PAUSE")
        .replace("6h", "6 H"),
    ],
)
def test_files_as_people_save_them(load, saved):
    assert dict(load(saved.encode())) == dict(load(BLOCK))


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        ("0", 0),
        ("0s", 0),
        ("250ms", 0.25),
        ("1.5h", 5400),
        ("1h30m", 5400),
        ("2 days", 172800),
        ("1w", 604800),
    ],
)
def test_durations(load, typed, seconds):
    assert load(API + f"http: {{delay: {typed}}}").http.delay == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    "typed", ["*/5 * * * *", "0 6 * * MON-FRI", "0 0 L * *", "0 0 1,15 jan 5#2", "@hourly", "manual"]
)
def test_schedules(load, typed):
    assert load(API + f"schedule: '{typed}'").schedule == typed


@pytest.mark.parametrize(
    ("keys", "start"),
    [
        ("", datetime(2000, 1, 1, tzinfo=UTC)),
        ("start: 2026-01-31T08:00:00+02:00", datetime(2026, 1, 31, 6, tzinfo=UTC)),
        ("start: 2026/1/2", datetime(2026, 1, 2, tzinfo=UTC)),
        ("start: 20260131, format: '%Y%m%d', timezone: asia/seoul", datetime(2026, 1, 30, 15, tzinfo=UTC)),
        ("start: 86400, format: epoch", datetime(1970, 1, 2, tzinfo=UTC)),
    ],
)
def test_cursor_start(load, keys, start):
    assert to_time(load(cursor(keys)).api.cursor.start_version) == start


def test_cursor_spans(load):
    assert load(cursor("")).api.cursor.overlap_span == 600_000_000
    by_id = load(cursor("type: id, field: id, window: 500")).api.cursor
    assert (by_id.start_version, by_id.overlap_span, by_id.window_span) == (0, 0, 500)


def test_counters(load):
    def counter(typed):
        found = load(api(f"params: {{p: '${{page}}'}}, paginate: {{counter: {typed}}}")).api.paginate.counter
        return found.start, found.step

    assert [counter(typed) for typed in ("{}", "", "{step: records}")] == [(1, 1), (1, 1), (0, "records")]


@pytest.mark.parametrize(
    ("typed", "every"),
    [
        ("auto", "auto"),
        ("Never", "never"),
        ("0s", timedelta(0)),
        ("{every: 6h}", timedelta(hours=6)),
        ("[{match: /old/, every: never}]", "auto"),
        ("[{match: /news/, every: 1h}, {every: never}]", timedelta(hours=1)),
    ],
)
def test_revisit(load, typed, every):
    site = load(f"site: {{seeds: https://a.example/, revisit: {typed}}}").site
    assert site.revisit_for("https://a.example/news/1").every == every


def test_cache(load):
    assert load(SITE + "http: {cache: off}").http.cache is None
    assert load(SITE + "http: {cache: {}}").http.cache.ttl_for("u") == timedelta(minutes=15)
    cache = load(SITE + "http: {cache: {ttl: [{match: /a, ttl: 1h}]}}").http.cache
    assert (cache.ttl_for("/a"), cache.ttl_for("/b")) == (timedelta(hours=1), None)


def test_harmless_keys_are_warnings_unless_they_are_shared_defaults(load):
    keys = "deletes: {unlisted: gone}\nhttp: {cache: sqlite}\nalerts: {email: a@example.com}\n"
    assert [line.split(": ")[1] for line in load(API + keys).warnings()] == ["deletes.unlisted", "http.cache"]
    assert load(API, defaults=keys).warnings() == []
    assert "every run reads everything" in load(api("cursor: {field: id}")).warnings()[0]


def test_defaults_merge_deeply_and_keep_the_kind(load):
    defaults = """
        http: {delay: 3s, headers: {Accept: text/xml, X-Team: data}, auth: {connection: main}}
        api: {paginate: {next: link}, params: {limit: 5}}
        site: {exclude: /cart, max_depth: 3}
    """
    source = load(
        api("params: {p: '${page}'}, paginate: {counter: {}}") + "http: {headers: {accept: a/b}}",
        defaults=defaults,
    )
    assert (source.site, source.api.params, source.api.paginate.next) == (
        None,
        {"p": "${page}", "limit": "5"},
        None,
    )
    assert (source.http.headers, source.http.delay.seconds) == ({"accept": "a/b", "X-Team": "data"}, 3)
    site = load(SITE + "http: {auth: null}")
    assert (site.api, site.http.auth, site.site.exclude[0].pattern) == (None, None, "/cart")


def test_anchors_and_merge_keys(load):
    fields = load(SITE + "fields: {a: &money {css: .a, type: decimal}, b: {<<: *money, css: .b}}").fields
    assert (fields["b"].css, fields["b"].type) == (".b", "decimal")


def test_environment_is_text_and_never_shown(load, monkeypatch):
    monkeypatch.setenv("TOKEN", "12345678")
    source = load(api("method: POST, body: {token: '${env.TOKEN}'}"))
    assert (source.api.body, source.env_values) == ({"token": "12345678"}, ("12345678",))
    assert "12345678" not in f"{source} {source!r}"
    with pytest.raises(SourceError, match=r"`\$\{env.TOKEN}` is not a duration"):
        load(API + "lock_timeout: ${env.TOKEN}")


def test_the_folder(load, tmp_path):
    load(API, "b.yaml", defaults="")
    (tmp_path / ".#b.yaml").write_text("")
    assert list(source_files(tmp_path)) == ["b"]
    assert load_source("b.yaml", tmp_path).name == "b"
    with pytest.raises(SourceError, match="no source files"):
        load_source("b", tmp_path / "missing")


def test_loading_imports_nothing_heavy(load):
    code = "import sys, recrawl.source as s; s.load_file(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, load(API).path], text=True).split()
    assert not {"requests", "psycopg", "pandas", "babel", "lxml", "selectolax"} & set(loaded)


@pytest.mark.parametrize(
    ("typed", "budget"), [("none", None), ("None", None), ("null", None), ("1_000", 1000)]
)
def test_budget(load, typed, budget):
    assert load(f"site: {{seeds: https://a.example/, budget: {typed}}}").site.budget == budget


def test_a_bare_cursor_is_a_cursor(load):
    start = "key: id\nfields: {id: }\napi:\n  url: https://a.example/x"
    assert load(start + "?after=${since}\n  cursor:").api.cursor.type == "time"
    assert load(start + "\n  cursor: null").api.cursor is None
