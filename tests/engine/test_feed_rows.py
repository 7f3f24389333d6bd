"""Where a field reads `feed`, each entry has exactly one row, or the run says why not."""

import pytest

from recrawl.engine.verify import verify
from recrawl.store.database import Database
from tests.support.server import Reply


def page(title):
    return f"<title>{title}</title><h1>{title}</h1><p>About {title}</p>"


@pytest.fixture
def titles(sql):
    return lambda: [title for (title,) in sql("SELECT title FROM things WHERE is_active ORDER BY 1")]


def feed(*entries):
    items = (
        f"<item><title>{title}</title><guid isPermaLink='false'>{title}</guid><link>{link}</link></item>"
        for title, link in entries
    )
    return f'<rss version="2.0"><channel>{"".join(items)}</channel></rss>'


@pytest.mark.parametrize("link", ["{url}/news#{title}", "{url}/news", ""])
@pytest.mark.parametrize("more", ["", "page: {css: h1}"])
def test_each_entry_of_a_feed_is_a_row(web, server, make_source, run, titles, link, more):
    text = f"site: {{feeds: {server.url}/feed.xml}}\nfields: {{title: {{feed: title}}, {more}}}"
    source, web["/news"] = make_source(text), page("news")
    for shown in ("a", "abc", "d"):
        web["/feed.xml"] = feed(*((title, link.format(url=server.url, title=title)) for title in shown))
        assert run(source).status == "succeeded"
    assert titles() == list("abcd")


def test_a_page_that_has_moved_takes_the_feed_entry_of_its_new_url(web, server, make_source, run, titles):
    source = make_source(
        f"site: {{feeds: {server.url}/feed.xml}}\nfields: {{title: {{feed: title}}, text: {{css: p}}}}"
    )
    web.update({"/feed.xml": feed(("old", f"{server.url}/a")), "/a": page("a")})
    run(source)
    web.update(
        {
            "/feed.xml": feed(("new", f"{server.url}/b")),
            "/b": page("b"),
            "/a": Reply("", 301, {"Location": "/b"}),
        }
    )
    run(source)
    for mode in ("full", "backfill"):
        run(source, mode)
        assert titles() == ["new"]


@pytest.fixture
def entries(web, server, make_source, run, database_url, sql):
    """`entries(key, (id, title, path), ...)` publishes them, each dated by its id, and gives the titles."""

    def publish(key, *items, more="text: {css: h1}", held=0):
        fields = f"fields: {{guid: {{feed: id}}, title: {{feed: title}}, {more}}}"
        source = make_source(f"site: {{feeds: {server.url}/feed.xml}}\n{key}\n{fields}")
        body = "".join(
            f"<item><title>{title}</title><guid isPermaLink='false'>e{id}</guid>"
            f"<link>{server.url}{path}</link><pubDate>0{id} Jan 2026 08:00:00 GMT</pubDate></item>"
            for id, title, path in items
        )
        web["/feed.xml"] = f'<rss version="2.0"><channel>{body}</channel></rss>'
        for mode in ("incremental", "full", "full"):
            report = run(source, mode)
            assert report.status == "succeeded"
            assert report.rows["held"] <= held  # Only a pass is sure to visit a page that has left the feed.
        assert report.rows["held"] == report.rows["unconfirmed"] == held
        assert sql("SELECT FROM crawl_clashes WHERE sure") == []
        with Database(database_url) as db:
            assert held or "no difference" in verify(db, source).summary()
        return [title for (title,) in sql("SELECT title FROM things WHERE is_active ORDER BY 1")]

    web.update({f"/{name}": page(name) for name in "abc"})
    return publish


@pytest.mark.parametrize("key", ["", "key: guid"])
@pytest.mark.parametrize("later", ["menu", "news"])
def test_an_entry_that_follows_another_under_one_link_is_an_edit_unless_ids_are_the_key(entries, key, later):
    entries(key, (1, "menu", "/a"))
    assert entries(key, (2, later, "/a")) == (["menu", later] if key else [later])


def test_posts_that_swap_their_links_keep_one_row_each(entries, sql):
    entries("", (1, "one", "/a"), (2, "two", "/b"))
    assert entries("", (1, "one", "/b"), (2, "two", "/a")) == ["one", "two"]
    assert sql("SELECT title, text FROM things ORDER BY 1") == [("one", "b"), ("two", "a")]


def test_an_entry_keeps_its_row_when_its_link_leads_to_anothers_page(entries, web):
    items = [(1, "one", "/a"), (2, "two", "/b")]
    entries("key: guid", *items, more="")
    web["/a"] = Reply("", 301, {"Location": "/b"})
    assert entries("key: guid", *items, more="") == ["one", "two"]


@pytest.mark.parametrize("key", ["", "key: guid"])
@pytest.mark.parametrize(("target", "held"), [("c", 1), ("a", 0)])
def test_an_entry_follows_its_page_but_is_not_joined_to_another(entries, web, sql, key, target, held):
    entries(key, (1, "one", "/a"), (2, "two", "/b"))
    web.update({"/a": Reply("", 301, {"Location": "/c"}), "/c": page(target)})
    assert entries(key, (2, "two", "/b"), held=held) == ["one", "two"]
    assert sql("SELECT text FROM things WHERE title = 'one' AND is_active") == [("a",)]


@pytest.mark.parametrize("title", ["one", "uno"])
def test_an_entry_takes_its_row_to_its_new_link(entries, sql, server, title):
    entries("key: guid", (1, "one", "/a"), (2, "two", "/b"))
    assert entries("key: guid", (1, title, "/c"), (2, "two", "/b")) == sorted([title, "two"])
    assert sql("SELECT source_url, text FROM things WHERE guid = 'e1'") == [(f"{server.url}/c", "c")]


@pytest.mark.parametrize("status", [301, 302])
def test_entries_without_a_link_keep_their_rows_when_the_feed_redirects(
    web, server, make_source, run, titles, status
):
    source = make_source(f"site: {{feeds: {server.url}/feed.xml}}\nfields: {{title: {{feed: title}}}}")
    web["/feed.xml"] = feed(("a", ""))
    run(source)
    web.update(
        {"/feed.xml": Reply("", status, {"Location": "/new.xml"}), "/new.xml": feed(("a", ""), ("b", ""))}
    )
    assert (run(source).rows["deleted"], titles()) == (0, ["a", "b"])
    run(source := make_source(f"site: {{feeds: {server.url}/new.xml}}\nfields: {{title: {{feed: title}}}}"))
    assert titles() == ["a", "b"]


@pytest.mark.parametrize("title", ["one", "uno"])
@pytest.mark.parametrize("before", ["/a", "/b"])
def test_without_a_key_an_entry_leaves_no_row_under_its_old_link(entries, before, title):
    entries("", (1, "one", before), (2, "two", "/b"))
    assert entries("", (1, title, "/c"), (2, "two", "/b")) == sorted([title, "two"])


def dated(*items):
    """A feed of `(id, title, link)`, each dated by its id."""
    body = "".join(
        f"<item><title>{title}</title><guid isPermaLink='false'>e{id}</guid>"
        f"<link>{link}</link><pubDate>0{id} Jan 2026 08:00:00 GMT</pubDate></item>"
        for id, title, link in items
    )
    return f'<rss version="2.0"><channel>{body}</channel></rss>'


@pytest.mark.parametrize("field", ["css: h1", "feed: title"])
@pytest.mark.parametrize("later_feed", ["/feed.xml", "/new.xml"])
def test_a_new_link_leaves_no_row_whatever_is_read_and_wherever_the_feed_is(
    web, server, make_source, run, sql, pages, field, later_feed
):
    web.update({"/old": page("a"), "/new": page("a"), "/b": page("b"), "/c": page("c")})
    for path, shown in (("/feed.xml", {1: "/old", 2: "/b", 3: "/c"}), (later_feed, {1: "/new", 2: "/b"})):
        web[path] = dated(*((id, "-abc"[id], server.url + link) for id, link in shown.items()))
        source = make_source(f"site: {{feeds: {server.url}{path}}}\nfields: {{title: {{{field}}}}}")
        report = run(source)
    assert (report.rows["deleted"], report.rows["unconfirmed"]) == (1, 0)
    run(source, "full")
    rows = sql("SELECT source_url FROM things WHERE is_active ORDER BY 1")
    assert [url.removeprefix(server.url) for (url,) in rows] == pages() == ["/b", "/c", "/new"]


def test_where_no_field_reads_the_feed_a_link_keeps_an_entrys_old_page(web, server, make_source, run, titles):
    text = f"site: {{seeds: {server.url}/, feeds: {server.url}/feed.xml}}\nfields: {{title: {{css: h1}}}}"
    web.update({"/": page("home") + "<a href=/old>a</a>", "/old": page("old"), "/new": page("new")})
    for link in ("/old", "/new"):
        web["/feed.xml"] = dated((1, "a", server.url + link))
        run(source := make_source(text))
    assert titles() == ["home", "new", "old"]
    web["/"] = page("home")
    run(source, "full")
    assert titles() == ["home", "new"]


def test_entries_without_a_link_may_be_edited_as_their_feed_moves(web, server, make_source, run, titles):
    for path, shown in (("/feed.xml", "ab"), ("/feed.xml", "bc"), ("/new.xml", "ABC")):
        web[path] = dated(*((" abc".index(title.lower()), title, "") for title in shown))
        run(make_source(f"site: {{feeds: {server.url}{path}}}\nfields: {{title: {{feed: title}}}}"))
    assert titles() == ["A", "B", "C"]


@pytest.mark.parametrize("key", ["", "key: guid\n"])
@pytest.mark.parametrize("link", ["", "/show", "/show#v{}"])
def test_an_entry_without_a_page_of_its_own_is_withdrawn_while_older_ones_stay(
    web, server, make_source, run, titles, key, link
):
    web["/show"], link = page("show"), link and server.url + link
    fields = "fields: {title: {feed: title}, guid: {feed: id}}"
    source = make_source(f"site: {{feeds: {server.url}/feed.xml}}\n{key}{fields}")

    def after(shown, ids="e"):
        web["/feed.xml"] = dated(*((int(n), n, link.format(n)) for n in shown)).replace("'>e", f"'>{ids}")
        assert run(source).rows["held"] == 0
        return "".join(titles())

    assert after("12345") == "12345"
    assert after("1245") == after("1245") == "1245"
    assert after("12345") == "12345"
    assert after("13456") == "123456"  # The first is pinned, and the second has scrolled off.
    assert after("13456", ids="new") == "123456"


def test_an_id_that_is_only_a_place_in_the_feed_names_no_entry(web, server, make_source, run, titles):
    source = make_source(f"site: {{feeds: {server.url}/feed.xml}}\nfields: {{title: {{feed: title}}}}")
    for name in "ab":
        web[f"/{name}"] = page(name)
        web["/feed.xml"] = feed((name, f"{server.url}/{name}")).replace(f">{name}</guid>", ">1</guid>")
        run(source)
    assert titles() == ["a", "b"]


@pytest.mark.parametrize("was_deleted", [False, True])
def test_a_link_that_is_used_again_leaves_the_earlier_entrys_row_as_it_is(entries, web, sql, was_deleted):
    entries("key: guid", (1, "one", "/a"), (2, "two", "/b"))
    if was_deleted:
        del web["/a"]
        entries("key: guid", (2, "two", "/b"))
    web["/a"] = page("again")
    entries("key: guid", (3, "three", "/a"), (2, "two", "/b"))
    rows = sql("SELECT title, text, is_active FROM things ORDER BY guid")
    assert rows == [("one", "a", not was_deleted), ("two", "b", True), ("three", "again", True)]
    del web["/a"]
    assert entries("key: guid", (2, "two", "/b")) == ["two"]


def test_entries_whose_links_lead_to_one_page_clash(web, server, make_source, run, notes):
    source = make_source(f"site: {{feeds: {server.url}/feed.xml}}\nfields: {{title: {{feed: title}}}}")
    web.update(
        {path: Reply("", 301, {"Location": "/show"}) for path in ("/a", "/b")} | {"/show": page("show")}
    )
    web["/feed.xml"] = feed(("a", f"{server.url}/a"), ("b", f"{server.url}/b"))
    for _ in range(2):
        assert f"several entries lead to {server.url}/show" in notes(run(source), "key_clash")
    web["/feed.xml"] = feed(("b", f"{server.url}/b"))
    assert notes(run(source), "key_clash") == ""


def test_entries_whose_pages_cannot_be_read_are_told_of(web, server, make_source, run, notes):
    server.route("/robots.txt", Reply("User-agent: *\nDisallow: /private"))
    web["/feed.xml"] = feed(*((name, f"{server.url}/{name}") for name in ("a", "dead", "private")))
    web["/a"], text = (
        page("a"),
        f"site: {{feeds: {server.url}/feed.xml, %s}}\nfields: {{title: {{feed: title}}}}",
    )
    for _ in range(2):
        report = run(make_source(text % ""))
        assert ("answered 404" in notes(report, "warning"), "robots.txt" in notes(report, "drift_found")) == (
            True,
            True,
        )
    report = run(make_source(text % "exclude: [/dead, /private]"))
    assert notes(report, "warning") + notes(report, "drift_found") == ""


@pytest.mark.parametrize("store_pages", ["true", "false"])
@pytest.mark.parametrize("scrolls_off", [False, True])
def test_a_page_that_a_sitemap_lists_has_the_entry_of_a_link_that_redirects_to_it(
    web, server, make_source, run, sql, database_url, scrolls_off, store_pages
):
    def publish(path, *items):
        web["/map.txt"], web["/feed.xml"] = f"{server.url}{path}\n", feed(*items)
        for mode in ("incremental", "full", "backfill"):
            run(source, mode)
        with Database(database_url) as db:
            assert "no difference" in verify(db, source).summary()
        return sql("SELECT title, text FROM things WHERE is_active AND text <> 'c'")

    source = make_source(
        f"site: {{feeds: {server.url}/feed.xml, sitemaps: {server.url}/map.txt, "
        f"store_pages: {store_pages}}}\n"
        "fields: {title: {feed: title}, text: {css: h1}}"
    )
    web.update({"/a": page("post"), "/c": page("c")})
    publish("/a", ("one", f"{server.url}/a"))
    web.update({"/a": Reply("", 301, {"Location": "/b"}), "/b": page("post")})
    listed = ("other", f"{server.url}/c") if scrolls_off else ("one", f"{server.url}/a")
    assert publish("/b", listed) == [("one", "post")]
    assert publish("/b", ("edited", f"{server.url}/a")) == [("edited", "post")]


def test_a_feed_that_is_taken_out_of_the_file_is_told_of(web, server, make_source, run, notes, titles):
    web.update({"/one.xml": feed(("a", "")), "/two.xml": feed(("b", ""))})
    text = f"site: {{feeds: [{server.url}/one.xml, %s]}}\nfields: {{title: {{feed: title}}}}"
    run(make_source(text % f"{server.url}/two.xml"))
    assert ("A feed is no longer read" in notes(run(make_source(text % "")), "warning"), titles()) == (
        True,
        ["a", "b"],
    )


@pytest.mark.parametrize("tail", ["?go", "?ref=rss"])
@pytest.mark.parametrize("is_listed", [False, True])
@pytest.mark.parametrize("from_the_start", [False, True])
def test_an_entry_whose_link_only_leads_to_its_page(
    web, server, make_source, run, sql, database_url, tail, is_listed, from_the_start
):
    def publish(title, tail):
        dated = "<pubDate>01 Jan 2026 08:00:00 GMT</pubDate></item>"
        web["/feed.xml"] = feed((title, f"{server.url}/a{tail}")).replace("</item>", dated)
        assert run(source).records["clashed"] == 0
        with Database(database_url) as db:
            assert "no difference" in verify(db, source).summary()
        return sql("SELECT title, text FROM things WHERE is_active")

    sitemaps = f"sitemaps: {server.url}/map.txt" * is_listed
    source = make_source(
        f"site: {{feeds: {server.url}/feed.xml, {sitemaps}}}\n"
        "fields: {title: {feed: title}, text: {css: h1}}"
    )
    web["/a"] = web["/a?ref=rss"] = "<link rel=canonical href=/a>" + page("post")
    web.update({"/a?go": Reply("", 301, {"Location": "/a"}), "/map.txt": f"{server.url}/a\n"})
    assert publish("one", tail * from_the_start) == [("one", "post")]
    for title in ("two", "three"):
        assert publish(title, tail) == [(title, "post")]


def test_a_feeds_date_does_not_hide_that_a_sitemaps_lastmod_has_moved(web, server, make_source, run, sql):
    source = make_source(
        f"site: {{feeds: {server.url}/feed.xml, sitemaps: {server.url}/map.xml, audit: 0}}\n"
        "fields: {text: {css: h1}}"
    )
    for text, lastmod, published in [("a", 2, 1), ("b", 3, 1), ("c", 4, 1), ("d", 4, 2)]:
        dated = f"<pubDate>0{published} Jan 2026 08:00:00 GMT</pubDate></item>"
        web["/feed.xml"] = feed((text, f"{server.url}/a")).replace("</item>", dated)
        web["/map.xml"] = (
            f"<urlset><url><loc>{server.url}/a</loc><lastmod>2026-01-0{lastmod}T08:00:00Z</lastmod></url></urlset>"
        )
        web["/a"] = page(text)
        run(source)
        assert sql("SELECT text FROM things") == [(text,)]


@pytest.fixture
def two_feeds(web, server, make_source, run, notes):
    """Publishes two lists of `(id, title, path, day)`, and gives the run's clash."""

    def publish(*feeds, key=""):
        for name, items in zip(("one", "two"), feeds, strict=True):
            body = "".join(
                f"<item><title>{title}</title><guid isPermaLink='false'>{id}</guid>"
                f"<link>{server.url}{path}</link><pubDate>0{day} Jan 2026 08:00:00 GMT</pubDate></item>"
                for id, title, path, day in items
            )
            web[f"/{name}.xml"] = f'<rss version="2.0"><channel>{body}</channel></rss>'
        publish.source = make_source(
            f"site: {{feeds: [{server.url}/one.xml, {server.url}/two.xml]}}\n{key}\n"
            "fields: {guid: {feed: id}, title: {feed: title}}"
        )
        return notes(run(publish.source), "key_clash")

    web.update({f"/{name}": page(name) for name in "abc"})
    return publish


@pytest.mark.parametrize("translation", ["eins", "one"])
def test_an_id_that_another_feed_has_too_is_another_entry(two_feeds, titles, translation):
    two_feeds([(1, "one", "/a", 1)], [(1, translation, "/b", 1)])
    two_feeds([(2, "two", "/c", 2)], [(1, translation, "/b", 1)])
    assert titles() == [translation, "one", "two"]


def test_different_entries_of_two_feeds_clash_on_one_link(two_feeds):
    release = [(1, "release", "/a", 1)]
    for title in ("advisory", "advisory", "edited"):
        assert "several entries lead to" in two_feeds(release, [(2, title, "/a", 2)])
    assert two_feeds([(3, "later", "/b", 3)], [(2, "edited", "/a", 2)]) == ""


def test_with_ids_for_a_key_they_have_a_row_each(two_feeds, titles):
    assert two_feeds([(1, "release", "/a", 1)], [(2, "advisory", "/a", 2)], key="key: guid") == ""
    assert titles() == ["advisory", "release"]


def test_two_feeds_of_the_same_posts_do_not_clash(two_feeds, titles, database_url):
    for number, title, day in [(1, "post", 1), (1, "edited", 1), (2, "another", 2)]:
        assert two_feeds([(f"rss{number}", title, "/a", day)], [(f"atom{number}", title, "/a", day)]) == ""
        with Database(database_url) as db:
            assert (titles(), verify(db, two_feeds.source).passed) == ([title], True)


def test_a_crawl_without_its_last_feed_holds_the_rows_that_no_link_leads_to(
    web, server, make_source, run, titles
):
    web.update({"/": page("home") + "<a href=/a>a</a>", "/a": page("a"), "/b": page("b")})
    web["/feed.xml"] = feed(*((name, f"{server.url}/{name}") for name in "ab"))
    text = f"site: {{seeds: {server.url}/, %s}}\nfields: {{title: {{css: h1}}}}"
    run(make_source(text % f"feeds: {server.url}/feed.xml"))
    assert run(make_source(text % "")).rows["held"] == 1
    run(make_source(text % ""), approve_deletes=True)
    assert titles() == ["a", "home"]


def test_a_post_that_moved_and_got_a_new_id_loses_both_rows_when_it_goes(
    web, server, make_source, run, titles
):
    source = make_source(
        f"site: {{feeds: {server.url}/feed.xml}}\nkey: id\n"
        "fields: {id: {feed: id}, title: {feed: title}}"
    )
    other, web["/other"] = ("other", f"{server.url}/other"), page("other")
    for changes in (
        {"/feed.xml": feed(("old", f"{server.url}/a"), other), "/a": page("a")},
        {
            "/feed.xml": feed(("new", f"{server.url}/b"), other),
            "/b": page("a"),
            "/a": Reply("", 301, {"Location": "/b"}),
        },
        {"/feed.xml": feed(other), "/b": Reply("", 404)},
    ):
        web.update(changes)
        run(source, "full"), run(source, "full")
    assert titles() == ["other"]
