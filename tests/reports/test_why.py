import pytest

from recrawl.errors import RecrawlError, UsageError
from recrawl.reports.why import MAX_QUESTION, explain
from tests.reports.world import Api, Site, run
from tests.support.server import Reply


@pytest.fixture
def site(server):
    return Site(server)


@pytest.fixture
def load(make_source, database_url):
    def load(yaml_text):
        source = make_source(yaml_text)
        assert run(source, database_url).status == "succeeded"
        return source

    return load


def test_a_page_under_any_spelling(db, site, load):
    source = load(site.yaml())
    url = f"{site.url}/p/2"
    host = site.server.host
    for typed in (
        url,
        f" {url}?utm_source=x#top ",
        f"HTTP://{host}/x/../p/%32",
        f"{url}/",
        "/p/2",
        f"{host}/p/2",
    ):
        answer = explain(db, source, typed)
        facts = dict(answer.facts)
        assert answer.summary.startswith("This page is live"), typed
        assert (facts["URL"], facts["Page title"], facts["Row"]) == (url, "Lamp 2", "sku=S2 (active)")
    assert facts["Field price"] == "9.50"
    assert facts["Found"] == f"in {site.url}/sitemap.xml"
    assert facts["Next due"] == "when its lastmod in the sitemap moves, or in the full pass in 6 days"


def test_a_site_row_by_its_key_says_when_its_page_is_due(db, site, load):
    source = load(site.yaml("revisit: 6h"))
    answer = explain(db, source, "S3")
    facts = dict(answer.facts)
    assert answer.summary.startswith("This row is active")
    assert facts["Read from"] == f"{site.url}/p/3"
    assert facts["Next due"].endswith("(in 5 hours); its interval of 6 hours is set by `revisit`")


def test_a_site_keyed_by_url(db, site, load):
    facts = dict(explain(db, load(site.yaml(rest="")), f"{site.url}/p/1").facts)
    assert (facts["Row"], facts["Field sku"]) == ("active", "S1")


def test_a_page_by_where_it_redirects(db, site, load):
    site.server.route("/new", Reply("<p id=sku>S1<h1>Moved</h1>"))
    site.answer(1, Reply("", 301, {"Location": "/new"}))
    source = load(site.yaml())
    facts = dict(explain(db, source, f"{site.url}/new").facts)
    assert (facts["URL"], facts["Field name"]) == (f"{site.url}/p/1", "Moved")
    assert "Next due" in dict(explain(db, source, "S1").facts)


def test_urls_that_were_never_requested(db, site, load):
    site.server.route("/robots.txt", Reply("User-agent: *\nDisallow: /p/3"))
    source = load(site.yaml("exclude: /p/2, include: /p/"))
    for typed, found, cause in [
        ("https://other.example/p/1", False, "add other.example to `site.hosts`"),
        ("/p/2", False, "`site.exclude`"),
        ("/p/3", True, "robots"),
        ("/about", False, "`site.include`"),
        ("/p/99", False, "No sitemap or feed has named it"),
        ("S99", False, "No page that was read holds it"),
    ]:
        answer = explain(db, source, typed)
        assert (answer.found, cause in answer.summary) == (found, True), answer.summary


def test_urls_whose_links_are_not_followed(db, site, load):
    source = load(site.yaml(f"seeds: {site.url}/p/1"))
    for typed, cause in [
        ("/a/b/a/b/a/b/a/b", "looks like a trap"),
        ("/formats/.zip", "name its extension in `site.include`"),
        ("/p/99", "no link to it has been followed"),
    ]:
        assert cause in explain(db, source, typed).summary


def test_quarantined_failed_and_gone_pages(db, database_url, site, load):
    source = load(site.yaml())
    site.put(1, price="12,50")
    site.answer(2, Reply("oops", 500))
    site.remove(3)
    site.put(4, price="ask")
    run(source, database_url)

    kept = explain(db, source, "S1")
    assert "keeps its last good values" in kept.summary
    assert "12,50" in dict(kept.facts)["Rejected record"]
    assert dict(kept.facts)["Field price"] == "9.50"
    assert "in quarantine (price:" in explain(db, source, "/p/1").summary
    assert "in quarantine and has no row" in explain(db, source, "S4").summary
    failed = explain(db, source, "/p/2")
    assert "failed" in failed.summary
    assert "500" in failed.summary
    assert "404 or 410" in explain(db, source, "/p/3").summary
    assert "flagged as deleted" in explain(db, source, "S3").summary


def test_a_held_delete(db, database_url, server, load):
    site = Site(server, 15)
    source = load(site.yaml())
    site.remove(*range(1, 13))
    run(source, database_url)
    for typed in ("S1", "/p/1"):
        assert "`recrawl run things --approve-deletes`" in explain(db, source, typed).summary


def test_a_composite_key_as_people_type_it(db, server, load):
    api = Api(server, [{"shop": "a b", "id": 7, "day": "31.01.2026", "n": "12345678901234567.89"}])
    fields = "{shop: {}, id: {type: integer}, day: {type: date, format: '%d.%m.%Y'}, n: {type: decimal}}"
    source = load(api.yaml(f"key: [shop, id, day]\nfields: {fields}"))
    for typed in (
        "a b,7,2026-01-31",
        '"a b", 7, 31.01.2026',
        "a b | 7 | 2026-01-31",
        "a b\t7\t2026-01-31",
        "day=2026-01-31, ID=7, shop=a b",
        '["a b", 7, "2026-01-31"]',
        '{"id": 7, "shop": "a b", "day": "2026-01-31"}',
    ):
        facts = dict(explain(db, source, typed).facts)
        assert facts.get("Key") == "shop=a b, id=7, day=2026-01-31", typed
    assert facts["Field n"] == "12345678901234567.89"
    assert facts["Next due"] == "in the next run, which reads the whole API"
    assert "give a row's key (shop, id, day)" in explain(db, source, "7").summary
    assert not explain(db, source, "a b,seven,never").found


def test_a_hashed_key_by_its_values_or_its_hash(db, server, load, sql):
    api = Api(server, [{"title": "Night  Train", "price": "1.50"}])
    source = load(api.yaml("key: {hash: [title, price]}\nfields: {title: {}, price: {type: decimal}}"))
    ((digest,),) = sql("SELECT record_key FROM things")
    for typed in ("night train, 1.5", "price=1.500 title=NIGHT TRAIN", digest.upper()):
        assert dict(explain(db, source, typed).facts).get("Key") == f"record_key={digest}", typed


def test_odd_keys_and_names_stay_text(db, server, load):
    odd = ["50% {t}'; --", "https://example.com/a,b", "[1]", "a=b"]
    api = Api(server, [{"t": key, "key": 1} for key in odd])
    source = load(api.yaml("key: t\nfields: [t, key]"))
    for key in odd:
        assert dict(explain(db, source, key).facts)["Field t"] == key
    assert not explain(db, source, "nul\0\ud800").found


def test_a_timestamp_key_in_another_zone(db, server, load):
    source = load(Api(server, [{"t": "2026-01-31T08:00:00Z"}]).yaml("key: t\nfields: {t: {type: timestamp}}"))
    key = dict(explain(db, source, "2026-01-31T09:00:00+01:00").facts)["Key"]
    assert explain(db, source, key).found


def test_questions_that_cannot_be_answered(db, site, make_source, load, sql):
    assert "has not run yet" in explain(db, make_source(site.yaml()), "S1").summary
    source = load(site.yaml())
    for typed in (" ", "x" * (MAX_QUESTION + 1)):
        with pytest.raises(UsageError):
            explain(db, source, typed)
    assert "is keyed by sku" in explain(db, make_source(site.yaml(rest="key: name")), "Lamp 1").summary
    sql("DROP TABLE things")
    with pytest.raises(RecrawlError, match="cannot read things"):
        explain(db, source, "S1")


def test_a_skipped_page_that_is_due_after_a_change_to_the_file(db, site, load):
    site.server.route("/robots.txt", Reply("User-agent: *\nDisallow: /p/3"))
    source = load(site.yaml())
    db.execute("frontier.reread_all", source=source.name)
    assert dict(explain(db, source, "/p/3").facts)["Next due"] == "in the next run"


def test_why_a_record_is_deleted_or_was_never_stored(db, database_url, server, load):
    api = Api(server, [{"id": 1}, {"id": 2}, {"id": 3}, {"id": 4, "gone": True}, {"id": "x-5"}])
    source = load(api.yaml("key: id\nfields: {id: {type: integer}}", "deleted_if: gone"))
    assert (
        explain(db, source, "4").summary
        == "This record has no row: the source marked it as deleted (a tombstone)."
    )
    for typed in ("x-5", api.url):
        assert "is in quarantine (id:" in explain(db, source, typed).summary
    assert "names nothing" in explain(db, source, f"{api.url}?page=2").summary

    api.records = [{"id": 1, "gone": True}, {"id": 3}]
    run(source, database_url)
    assert "flagged as deleted just now: the source marked it" in explain(db, source, "1").summary
    assert "active but unconfirmed" in explain(db, source, "2").summary
    run(source, database_url)
    assert "it was missing from 2 complete passes in a row" in explain(db, source, "2").summary


def test_a_clash(db, server, load):
    source = load(
        Api(server, [{"id": 1, "shop": "a"}, {"id": 1, "shop": "b"}]).yaml("key: id\nfields: [id, shop]")
    )
    answer = explain(db, source, "1")
    assert "A different record has the same key" in answer.summary
    assert "differs in shop" in dict(answer.facts)["Clashes with"]


def test_listings_and_copies_are_no_pages_with_rows(db, site, load):
    site.answer(
        2, Reply(f'<link rel=canonical href="{site.url}/p/1"><h1>Lamp 1</h1><p id=sku>S1<p class=price>9.50')
    )
    source = load(site.yaml("include: /p/", rest=""))
    sitemap = explain(db, source, f"{site.url}/sitemap.xml")
    assert sitemap.found and "This is a sitemap" in sitemap.summary and "3 entries" in str(sitemap.facts)
    assert "the host's rules" in explain(db, source, "/robots.txt").summary
    assert f"its canonical link names {site.url}/p/1" in explain(db, source, "/p/2").summary


def test_feed_entries_that_share_a_page_are_found_by_their_anchors(db, server, load):
    items = "".join(
        f"<item><title>{name}</title><link>{server.url}/log#{name}</link></item>" for name in "ab"
    )
    server.route(
        "/feed", Reply(f"<rss><channel>{items}</channel></rss>", headers={"Content-Type": "text/xml"})
    )
    server.route("/log", Reply("<h1>Log</h1>"))
    source = load(f"site: {{feeds: '{server.url}/feed'}}\nfields: {{title: {{feed: title}}}}")
    assert dict(explain(db, source, f"{server.url}/log#b").facts)["Field title"] == "b"
