import itertools
import json
from datetime import UTC, datetime

import pytest

from tests.support.server import Reply

CLEAN = {"missing": [], "stale": [], "extra": []}


def keys(*numbers):
    return [[str(number)] for number in numbers]


@pytest.fixture
def load(recrawl, make_source):
    def load(text):
        make_source(text)
        assert recrawl("run", "things").status == 0

    return load


@pytest.fixture
def verify(recrawl):
    def verify(*options):
        result = recrawl("verify", "things", "--json", *options)
        found = result.json()
        assert result.status == int("error" in found or any(found[kind] for kind in CLEAN))
        return found

    return verify


def everything(sql):
    tables = sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'crawl_hosts'")
    return {name: sql(f"SELECT xmin::text, t::text FROM {name} t") for (name,) in tables}


def test_it_says_what_differs_and_why_and_changes_nothing(api, load, verify, recrawl, sql):
    load(api.yaml(api="deleted_if: gone"))
    assert verify() == {"checked": 25, **CLEAN}

    api.records[2]["name"] = "edited in silence"
    api.records[3]["name"] = "far too long for the field"
    api.records[7]["name"] = "item \n 7"
    api.put(26)
    api.put(27, name="invalid from its very start")
    api.put(4, gone=True)
    del api.records[5]
    sql("UPDATE things SET name = 'by hand' WHERE id = 1; UPDATE things SET is_active = false WHERE id = 6")
    before = everything(sql)
    assert verify() == {"checked": 26, "missing": keys(26, 6), "stale": keys(1, 2, 3), "extra": keys(4, 5)}
    assert recrawl("verify", "things").out.splitlines() == [
        "things: 26 records checked: 2 missing, 3 stale, 2 extra within the range",
        "  missing 26: the table has no such row",
        "  missing 6: its row is flagged as deleted",
        "  stale   1: name differs",
        "  stale   2: name differs",
        "  stale   3: the row has old values, as the record now fails validation "
        "(name: is longer than max_length 20)",
        "  extra   4: the source lists it as deleted",
        "  extra   5: the source does not list it",
        "  not compared, as failing validation, with no row: 1",
        "  not compared: any records that ${since} hides, such as undated ones: "
        "see `api.without_range` and `cursor.start`",
    ]
    assert everything(sql) == before


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Reply("down", 500), "500"),
        ({"items": [], "total": 25}, "10 of the 25"),
        ("<html>Back soon", "as JSON"),
    ],
)
def test_an_incomplete_reading_is_an_error_and_calls_no_row_extra(api, load, verify, answer, cause):
    # With an `until`, a range that ends short would be split, and so read whole after all.
    load(api.yaml(api="total: total").replace(', until: "${until}"', ""))
    api.intercept = lambda seen: answer if "offset" in seen.query else None
    found = verify()
    assert cause in found.pop("error")
    assert found == {"checked": 10, **CLEAN}


def test_what_changes_during_the_reading_is_no_difference(api, load, verify, sql):
    load(api.yaml(api="paginate: {next: next, max_pages: 3}"))
    api.page_size = 5
    requests = itertools.count(1)

    def change(seen):
        if next(requests) == 2:
            # The first moves to the end, which shifts the sixth out of sight. A run rewrites the third.
            api.records[1] |= {"name": "new", "updated_at": datetime.now(UTC).isoformat()}
            api.records[9] |= {"name": "new", "updated_at": datetime.now(UTC).isoformat()}
            sql("UPDATE things SET name = 'newer', last_changed_at = now() WHERE id = 3")

    api.intercept = change
    assert verify() == {"checked": 22, **CLEAN}


def test_details_and_each_are_read_past_every_shortcut(server, load, verify):
    prices = {1: 10, 2: 20, 3: 30}
    server.route("/a", [{"id": 1}, {"id": 2}])
    server.route("/b", [{"id": 3}])
    server.fallback = lambda seen: (
        {"price": prices[n]} if (n := int(seen.path[3:])) in prices else Reply({}, 404)
    )
    load(f"""
        api: {{url: "{server.url}/${{item}}", each: [a, b], detail: {{url: "{server.url}/d/${{record.id}}"}}}}
        key: id
        fields: {{id: {{type: integer}}, price: {{type: decimal}}}}
        http: {{cache: {{ttl: 1h}}}}
    """)
    prices.update({1: "10.00", 3: 31})
    del prices[2]
    assert verify() == {"checked": 3, "missing": [], "stale": keys(3), "extra": keys(2)}


def test_every_type_equals_itself_and_a_shared_key_shows(server, load, verify, recrawl):
    records = [
        {
            "a": "x\ty",
            "b": 1.50,
            "j": {"k": ["v  w", 1.0]},
            "m": ["p q", 'r"'],
            "f": 0.1,
            "seen": 1,
            "e": "a b",
        }
    ]
    server.route("/things", lambda seen: records)
    load(f"""
        api: {{url: "{server.url}/things"}}
        key: [a, b]
        fields: {{a: , b: {{type: decimal}}, j: {{type: json}}, m: {{many: true}}, f: {{type: float}},
                 seen: {{volatile: true}}, e: {{exact: true}}}}
    """)
    records[0] |= {"j": {"k": ["v\nw", 1]}, "m": ["p  q", 'r"'], "seen": 2}
    assert verify() == {"checked": 1, **CLEAN}
    records[0] |= {"j": {"k": ["vw", 1]}, "m": ["p", "q", 'r"'], "e": "a  b"}
    assert "j, m, e differ" in recrawl("verify", "things").out
    records.append(records[0] | {"f": 2})
    assert "different records share this key" in recrawl("verify", "things").out


def test_a_sample_of_an_api_reads_little(api, load, verify):
    for number in range(26, 301):
        api.put(number)
    load(api.yaml())
    for record in api.records.values():
        record["name"] = "edited in silence"
    api.server.log.clear()
    found = verify("--sample", 20)
    assert (found["checked"], len(found["stale"]), found["extra"]) == (20, 20, [])
    assert len(api.server.log) <= 13
    del api.records[1]
    assert verify("--sample", 1000)["extra"] == keys(1)


def test_a_site_is_read_past_its_lastmod_validators_and_cache(site, load, verify, sql):
    site.etag = lambda body: '"stuck"'
    load(site.yaml(rest="http: {cache: {ttl: 1h}}"))
    site.unlisted.add(4)
    assert verify() == {"checked": 20, **CLEAN}

    site.put(1, 100, announce=False)
    site.put(21, 21)
    site.remove(2)
    before = everything(sql)
    assert verify() == {"checked": 21, "missing": keys(21), "stale": keys(1), "extra": keys(2)}
    assert everything(sql) == before

    site.server.log.clear()
    assert verify("--sample", 5)["checked"] == 5
    assert sum("/product/" in seen.path for seen in site.server.log) == 5


@pytest.mark.parametrize(
    ("path", "answer", "cause"),
    [
        ("/product/3", Reply("oops", 500), "500"),
        ("/product/3", "<h1>Checking your browser</h1>", "block page"),
        ("/sitemap.xml", "<urlset><url><loc>", "cannot be read to its end"),
        ("/sitemap.xml", "<urlset/>", "list no page"),
        ("/robots.txt", "User-agent: *\nDisallow: /product/3", "robots.txt"),
    ],
)
def test_a_site_that_cannot_be_read_whole_is_an_error(site, load, verify, path, answer, cause):
    load(site.yaml())
    site.intercept = lambda seen: answer if seen.path == path else None
    found = verify()
    assert cause in found["error"]
    assert found["extra"] == []


def test_links_copies_and_an_archive(server, load, verify):
    server.route(
        "/", '<a href="/a">a</a> <a href="/a?print">copy</a> <a href="/b">b</a> <a href="/404">x</a>'
    )
    server.route("/a", "<p>one")
    server.route("/a?print", '<link rel="canonical" href="/a"><p>one, to print')
    server.route("/b", '<link rel="canonical" href="/404"><p>two')
    load(f"site: {{seeds: '{server.url}/'}}")
    assert verify() == {"checked": 3, **CLEAN}
    server.route("/a", '<p>one <a href="/c">more</a>')
    server.route("/c", "<p>three")
    assert verify() == {
        "checked": 4,
        "missing": [[f"{server.url}/c"]],
        "stale": [[f"{server.url}/a"]],
        "extra": [],
    }


def test_it_keeps_the_pace_that_other_runs_have_booked(things, server, recrawl, sql):
    recrawl("run", "things")
    ((free_at,),) = sql(
        "INSERT INTO crawl_hosts VALUES (%s, clock_timestamp() + interval '0.5s') RETURNING next_at",
        server.host,
    )
    asked_at = []
    server.route("/things", lambda seen: asked_at.append(datetime.now(UTC)) or things)
    assert recrawl("verify", "things").status == 0
    assert asked_at[0] >= free_at


def test_each_stream_has_a_line_and_one_that_never_ran_is_an_error(server, recrawl, tmp_path, make_source):
    server.fallback = lambda seen: [{"id": 1}]
    streams = {name: {"api": {"url": f"{server.url}/{name}"}} for name in "ab"}
    file = {"key": "id", "fields": {"id": {}}, "streams": streams}
    (tmp_path / "sources" / "shop.yml").write_text(json.dumps(file))
    recrawl("run", "shop_a")
    result = recrawl("verify", "shop", "--json")
    first, second = map(json.loads, result.out.splitlines())
    assert (result.status, first) == (1, {"source": "shop_a", "checked": 1, **CLEAN})
    assert "run it first" in second["error"]


def test_it_finds_the_records_that_no_since_lets_through(api, load, verify):
    dated = dict(api.records)
    undated = dated | {26: {"id": 26, "name": "never edited", "updated_at": None}}
    api.intercept = lambda seen: setattr(api, "records", dated if seen.query.get("since") else undated)
    load(api.yaml(api="total: total"))
    assert verify() == {"checked": 26, **CLEAN, "missing": keys(26)}


@pytest.mark.parametrize(("unasked", "extra"), [(range(2, 26), [1]), ([2], [])], ids=["ignored", "pinned"])
def test_older_rows_are_checked_where_the_api_ignores_the_start(api, load, verify, unasked, extra):
    api.intercept = lambda seen: {"items": list(api.records.values())}
    load(api.yaml(cursor="{field: updated_at, start: 2026-02-01}"))
    api.intercept = lambda seen: {"items": [api.records[number] for number in unasked]}
    assert verify()["extra"] == keys(*extra)


def test_rows_that_only_a_former_feed_entry_named_are_counted(server, load, recrawl):
    for name in "ab":
        item = f"<item><title>{name}</title><link>{server.url}/{name}</link></item>"
        server.route("/feed.xml", f"<rss version='2.0'><channel>{item}</channel></rss>")
        server.route(f"/{name}", f"<h1>{name}</h1>")
        load(f"site: {{feeds: {server.url}/feed.xml}}\nfields: {{title: {{feed: title}}}}")
    assert recrawl("verify", "things").out.splitlines()[1:] == ["  not compared, as no longer in the feed: 1"]


def test_a_listed_page_keeps_the_values_of_an_entry_that_scrolled_off(server, load, verify):
    def feed(name):
        item = f"<item><title>{name}</title><link>{server.url}/{name}</link></item>"
        server.route("/feed.xml", f"<rss version='2.0'><channel>{item}</channel></rss>")

    listed = "".join(f"<url><loc>{server.url}/{name}</loc></url>" for name in "ab")
    server.route("/sitemap.xml", f"<urlset>{listed}</urlset>")
    for name in "ab":
        server.route(f"/{name}", f"<h1>{name}</h1>")
    text = f"site: {{sitemaps: {server.url}/sitemap.xml, feeds: {server.url}/feed.xml}}\n"
    for name in "ab":
        feed(name)
        load(text + "fields: {title: {feed: title}, heading: {css: h1}}")
    assert verify() == {"checked": 2, **CLEAN}
    server.route("/a", "<h1>edited</h1>")
    assert verify()["stale"] == [[f"{server.url}/a"]]


def test_rows_that_are_kept_on_purpose_are_counted(api, load, verify, recrawl):
    load(api.yaml("deleted_if: gone", rest="deletes: {misses: never}"))
    del api.records[1]
    api.records[2]["gone"] = True
    assert verify()["extra"] == keys(2)
    assert "kept by `deletes.misses: never`: 1" in recrawl("verify", "things").out
