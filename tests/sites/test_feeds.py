import json

import pytest

from recrawl.records.extract.feed_entries import FeedPart
from recrawl.sites.listings import feeds
from recrawl.sites.listings.reader import Entry, read_listing
from recrawl.source import Field

HOME = "https://blog.example/"
POST = {
    "title": "Fish & chips",
    "link": HOME + "post?a=1&b=2",
    "id": "17",
    "published": "2026-01-30T08:00:00Z",
    "updated": "2026-01-31T08:00:00Z",
    "summary": "Short",
    "content": "<p>Long</p>",
    "author": "Editor",
    "tags": ["food", "fish"],
}


def rss(*items):
    items = "".join(f"<item>{item}</item>" for item in items)
    namespaces = (
        'xmlns:content="http://purl.org/rss/1.0/modules/content/" xmlns:dc="http://purl.org/dc/elements/1.1/"'
    )
    return f'<rss version="2.0" {namespaces}><channel><link>{HOME}</link>{items}</channel></rss>'


def atom(*entries):
    entries = "".join(f"<entry>{entry}</entry>" for entry in entries)
    return f'<feed xmlns="http://www.w3.org/2005/Atom">{entries}</feed>'


def json_feed(*items):
    return json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": items})


def read(text):
    return read_listing(text.encode(), HOME + "feed", 2**26)


def urls(text):
    listing = read(text)
    assert listing.problem is None
    return [entry.url for entry in listing.entries]


FEEDS = {
    "rss": rss(
        "<title>Fish & chips</title><link>/post?a=1&b=2</link><guid>17</guid><description>Short</description>"
        "<pubDate>Fri, 30 Jan 2026 09:00:00 +0100</pubDate><dc:date>2026-01-31T08:00:00Z</dc:date>"
        "<content:encoded><![CDATA[<p>Long</p>]]></content:encoded><dc:creator>Editor</dc:creator>"
        "<category>food</category><category>fish</category>"
    ),
    "atom": atom(
        '<title>Fish &amp; chips</title><link rel="edit" href="/edit"/><link href="post?a=1&amp;b=2"/>'
        "<id>17</id><published>2026-01-30T08:00:00Z</published><updated>2026-01-31T09:00:00+01:00</updated>"
        '<summary>Short</summary><content type="html">&lt;p>Long&lt;/p></content>'
        '<author><name>Editor</name></author><category term="food"/><category term="fish"/>'
    ),
    "json": json_feed(
        {
            "title": "Fish & chips",
            "url": "/post?a=1&b=2",
            "id": 17,
            "date_published": "2026-01-30T03:00:00-05:00",
            "date_modified": "2026-01-31T08:00:00Z",
            "summary": "Short",
            "content_html": "<p>Long</p>",
            "authors": [{"name": "Editor"}],
            "tags": ["food", "fish"],
        }
    ),
}


@pytest.mark.parametrize("name", FEEDS)
def test_every_format_gives_the_same_entry(name):
    assert read(FEEDS[name])[:3] == ("feed", [Entry(POST["link"], POST["updated"], POST)], None)


def test_entries_that_share_an_id_are_all_listed():
    expected = [HOME + "a", HOME + "b"]
    assert urls(rss(*(f"<guid>{HOME}1</guid><link>{url}</link>" for url in expected))) == expected
    assert urls(atom(*(f'<id>{HOME}1</id><link href="{url}"/>' for url in expected))) == expected
    assert urls(json_feed(*({"id": "1", "url": url} for url in expected))) == expected


def test_no_url_is_invented_from_an_id():
    assert urls(atom(f"<id>{HOME}1</id>", f'<id>{HOME}2</id><link rel="enclosure" href="/a.mp3"/>')) == []
    assert urls(rss("<guid>17</guid>", f'<guid isPermaLink="false">{HOME}?p=1</guid>')) == []
    assert urls(json_feed({"id": HOME + "1"})) == []


def test_an_rss_permalink_is_a_link():
    assert urls(rss(f"<guid>{HOME}1</guid>")) == [HOME + "1"]


def test_xml_base_counts():
    assert urls(atom('<link xml:base="https://blog.example/2026/" href="a"/>')) == [HOME + "2026/a"]


def test_an_unreadable_date_is_passed_on_as_typed():
    (entry,) = read(rss("<link>/a</link><pubDate>03/04/2026</pubDate>")).entries
    assert (entry.lastmod, entry.feed["published"], entry.feed["updated"]) == (
        "?03/04/2026",
        "03/04/2026",
        None,
    )


def test_raw_html_in_a_description_loses_no_entry_and_changes_no_link():
    items = [f"<description>a<br>b</description><link>/{name}?a=1&amp;b=2&c=3</link>" for name in "ab"]
    assert urls(rss(*items)) == [HOME + "a?a=1&b=2&c=3", HOME + "b?a=1&b=2&c=3"]


def test_values_of_the_wrong_type_are_left_out():
    odd = {"url": "/a", "title": "a\0", "tags": "x", "authors": 1, "date_modified": [], "summary": {}}
    (entry,) = read(json_feed(None, {"url": 5}, odd)).entries
    assert entry.feed == dict.fromkeys(POST) | {"link": HOME + "a", "title": "a", "tags": []}


@pytest.mark.parametrize(
    "text",
    [
        rss("<link>/first</link>", "<link>/second</link><title><![CDATA[</item></rss>]]></title>"),
        atom('<link href="/first"/>', '<link href="/second"/>'),
        json_feed({"url": "/first"}, {"url": "/second"}),
    ],
    ids=["rss", "atom", "json"],
)
def test_a_feed_cut_anywhere_gives_a_problem_and_no_part_of_a_link(text):
    whole = read(text).entries
    assert len(whole) == 2
    for end in range(len(text)):
        _, entries, problem, _ = read(text[:end])
        assert problem
        assert entries == whole[: len(entries)]


def test_entries_that_run_together_are_a_problem():
    assert "broken" in read(rss("<link>/a</link><link>/b</link></item><item><item>")).problem


@pytest.mark.parametrize("name", FEEDS)
def test_too_many_entries_are_refused(name, monkeypatch):
    monkeypatch.setattr(feeds, "MAX_FEED_ENTRIES", 0)
    assert "more than" in read(FEEDS[name]).problem


def test_too_much_markup_is_refused_before_it_is_parsed():
    assert "tags and entities" in read(rss("<a/>" * feeds.MAX_FEED_MARKUP)).problem


def test_xml_base_nests_and_ends_with_its_element():
    feed = (
        '<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/a//">'
        '<entry xml:base="b/"><link xml:base="c/" href="1?x=1&amp;y=2"/></entry>'
        "<entry><link href='2'/></entry></feed>"
    )
    assert urls(feed) == [HOME + "a//b/c/1?x=1&y=2", HOME + "a//2"]
    assert urls(rss('<link xml:base="/a//">1</link>', "<link>2</link>")) == [HOME + "a//1", HOME + "2"]


@pytest.mark.parametrize(
    ("feed", "title"),
    [
        (
            atom('<title type="html"><![CDATA[<b>Tom</b>&#8217;s &lt;p&gt;]]></title><link href="/a"/>'),
            "Tom’s <p>",
        ),
        (atom('<title>&lt;b&gt; &amp;amp;</title><link href="/a"/>'), "<b> &amp;"),
        (rss("<title><![CDATA[Tom&#8217;s <b>]]></title><link>/a</link>"), "Tom’s <b>"),
    ],
)
def test_a_title_is_plain_text(feed, title):
    assert read(feed).entries[0].feed["title"] == title


CAPTION = '<media:content url="a.jpg"><media:description>Caption</media:description></media:content>'
TEXTS = ["<description>Short</description>", "<content:encoded>Long</content:encoded>"]


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("other", [CAPTION, "<itunes:summary>Teaser</itunes:summary>"])
def test_an_entrys_own_texts_outweigh_any_other(other, place):
    spaces = 'xmlns:media="http://search.yahoo.com/mrss/"'
    spaces += ' xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd"'
    feed = rss("<link>/a</link>" + "".join([*TEXTS[:place], other, *TEXTS[place:]]))
    entry = read(feed.replace("<rss", f"<rss {spaces}")).entries[0].feed
    assert (entry["summary"], entry["content"]) == ("Short", "Long")


def test_authors_are_the_entrys_or_else_the_feeds():
    by = "<author><name>{}</name></author>".format
    feed = atom('<link href="/a"/>', '<link href="/b"/>' + by("A") + by("B")).replace(
        "<entry>", by("F") + "<entry>", 1
    )
    entries = [entry.feed for entry in read(feed).entries]
    assert [entry["author"] for entry in entries] == ["F", "A"]
    assert list(map(FeedPart(Field(feed="author", many=True)).find, entries)) == ["F", ["A", "B"]]
