import shutil
import subprocess
from pathlib import Path

import pytest

from recrawl.records.extract.page import Page
from recrawl.sites.links.finder import find_links, is_trap
from recrawl.sites.links.paging import next_page
from recrawl.sites.scope import Scope
from tests.support.server import Reply

HOME = "https://shop.example/"
MANUAL = Path("/usr/share/doc/postgresql-doc-15/html")


@pytest.fixture
def links(make_source):
    def find(html, keys="", content_type="text/html"):
        scope = Scope(make_source(f"site: {{seeds: ['{HOME}'], {keys}}}"))
        found = find_links(Page(HOME + "dir/page?n=1", html.encode(), content_type), scope)
        return [url.removeprefix(HOME) for url in found.urls], found.canonical

    return find


def anchors(*references):
    return "".join(f'<a href="{reference}">link</a>' for reference in references)


def test_each_kind_of_link_is_found(links):
    html = """<link rel="Next" href="?n=2"><link rel=stylesheet href=/style><link rel=alternate href=/feed>
        <A HREF=" a?x=1&amp;y=2 "></A><map><area href="/area"></map><iframe src="../iframe"></iframe>
        <img src=/image><form action="/form"></form><!-- <a href="/comment"> --><a name=x></a><a href></a>"""
    assert links(html)[0] == ["dir/page?n=2", "dir/a?x=1&y=2", "area", "iframe"]
    assert links("<frameset><frame src=left></frameset>")[0] == ["dir/left"]


def test_links_are_distinct_and_in_scope(links):
    html = anchors("a", "./a#x", "/dir/a?utm_source=b", "#top", "//other.example/", "mailto:a@b", "/cart")
    assert links(html, "exclude: /cart")[0] == ["dir/a"]


def test_a_link_must_be_followed_or_yield_records(links):
    assert links(anchors("/c/1", "/p/1", "/about"), "follow: /c/, include: /p/")[0] == ["c/1", "p/1"]


def test_the_first_base_counts_wherever_it_stands(links):
    assert links(anchors("a") + "<base target=x><base href=/one/><base href=/two/>")[0] == ["one/a"]
    assert links("<base href='https://other.example/'>" + anchors("a", "/b", HOME + "c"))[0] == ["c"]
    assert links("<base href='javascript:x'>" + anchors("a"))[0] == ["dir/a"]


def test_the_same_reference_means_another_page_elsewhere(make_source):
    scope = Scope(make_source(f"site: {{seeds: '{HOME}'}}"))
    for path in ("a/1", "a/2", "b/1"):
        found = find_links(Page(HOME + path, anchors("x", "?n=2").encode(), "text/html"), scope)
        assert found.urls == [f"{HOME}{path[0]}/x", f"{HOME}{path}?n=2"]


def test_a_nofollow_link_is_left_unless_another_leads_there(links):
    assert links("<a rel='ugc NoFollow' href=/a></a><a rel=nofollow href=/b></a><a href=/b></a>")[0] == ["b"]


@pytest.mark.parametrize(
    ("name", "content", "followed"),
    [
        ("ROBOTS", "noindex,NOFOLLOW", False),
        ("recrawl", "none", False),
        ("robots", "noindex, max-image-preview: none", True),
        ("otherbot", "nofollow", True),
    ],
)
def test_a_robots_meta_tag_can_forbid_all_links(links, name, content, followed):
    html = f"<meta name={name} content='{content}'><link rel=canonical href=/c>" + anchors("/a")
    assert links(html) == (["a"] if followed else [], HOME + "c")


def test_a_canonical_link_must_be_in_scope(links):
    assert links("<link rel=canonical href='page?utm_a=1'>") == ([], HOME + "dir/page")
    assert links("<link rel=canonical href='https://other.example/'>") == ([], None)


def test_assets_are_left_and_pages_named_like_them_are_not(links):
    assets = ["a.PNG", "a.css?v=1", "/a.js", "a.tar.gz", "a.pdf"]
    pages = ["/view?file=a.png", "/a.json", "/a.zip/"]
    assert links(anchors(*assets, *pages))[0] == [page[1:] for page in pages]


@pytest.mark.parametrize(
    ("path", "found"), [("wiki/Web", ["wiki/Node.js"]), ("wiki/", []), ("wiki/a.html", [])]
)
def test_a_name_like_a_scripts_is_a_page_beside_one_without_an_extension(make_source, path, found):
    html = anchors("/wiki/Node.js", "/wiki/static/app.js", "/wiki/a.png")
    links = find_links(
        Page(HOME + path, html.encode(), "text/html"), Scope(make_source(f"site: {{seeds: '{HOME}'}}"))
    )
    assert links.urls == [HOME + each for each in found]


def test_a_pattern_that_names_the_extension_asks_for_it(links):
    assert links(anchors("/wiki/Node.js", "/wiki/a.png"), r"include: '/wiki/.*\.js$'")[0] == ["wiki/Node.js"]


@pytest.mark.parametrize(
    ("rest", "trap"),
    [
        ("ab/cd/" * 4, True),
        ("a/" * 4, True),
        ("/".join(map(str, range(31))), True),
        ("?" + "&".join(f"p{number}=1" for number in range(21)), True),
        ("?" + "sort=up&" * 4, True),
        ("docs/en/docs/2001/01/01/01/01", False),
        ("?size=1&size=2&size=3&size=4", False),
    ],
)
def test_traps(links, rest, trap):
    assert is_trap(HOME + rest) == trap
    assert links(anchors(HOME + rest))[0] == ([] if trap else [rest])


def test_only_html_has_links(links):
    assert links('{"a": "<a href=/a>"}', content_type="application/json") == ([], None)


@pytest.mark.slow
@pytest.mark.skipif(not (MANUAL.is_dir() and shutil.which("wget")), reason="needs postgresql-doc-15 and wget")
def test_one_seed_finds_the_pages_that_wget_finds(server, make_source, tmp_path):
    files = {f"/{file.name}": file.read_bytes() for file in MANUAL.glob("*.html")}
    html = {"Content-Type": "text/html"}
    server.fallback = lambda seen: Reply(files.get(seen.path, b""), 200 if seen.path in files else 404, html)
    seed = server.url + "/index.html"
    subprocess.run(
        ["wget", "--spider", "-r", "-l", "inf", "-q", "--no-proxy", seed], cwd=tmp_path, check=False
    )
    by_wget = {seen.path for seen in server.log if seen.status == 200}

    scope = Scope(make_source(f"site: {{seeds: '{seed}'}}"))
    found, waiting = {seed}, [seed]
    while waiting:
        url = waiting.pop()
        page = Page(url, files.get(url.removeprefix(server.url), b""), "text/html")
        new = set(find_links(page, scope).urls) - found
        found |= new
        waiting += new
    assert len(by_wget) > 1000
    assert {url.removeprefix(server.url) for url in found} == by_wget


@pytest.mark.parametrize(
    ("path", "html", "following"),
    [
        ("", anchors("index3.html", "index2.html"), "index2.html"),
        ("tag/a.html", anchors("a-page-2.html"), "tag/a-page-2.html"),
        ("blog/page/2/", anchors("/blog/", "/shop/page/3/", "/blog/page/3/"), "blog/page/3/"),
        ("all?sort=a", anchors("?page=2", "?page=2&sort=a"), "all?page=2&sort=a"),
        ("all", "<a href='?page=1' rel=next>Weiter</a>", "all?page=1"),
        ("wiki/C", "<a href='/w?title=C&pagefrom=M#top'>next page</a>", "w?title=C&pagefrom=M"),
        ("log/", "<a href='?ofs=10'>[next]</a>", "log/?ofs=10"),
        ("log/?h=a&ofs=10", "<a href='?h=a'>[prev]</a><a href='?h=a&ofs=20'>[next]</a>", "log/?h=a&ofs=20"),
        ("shop/", "<a rel=next href='/shop/p/2/'>More</a>", "shop/p/2/"),
        ("list/index.html", "<a href='3/'>3</a><a href='2/'>Next</a>", "list/2/"),
        ("shop.html", "<a href='shop-2.html'>Next</a>", "shop-2.html"),
        ("shop/p/2/", "<a href='../3/'>Next</a>", "shop/p/3/"),
        ("shop/", anchors("/shop/item/2/"), None),
        ("item/1/", "<a href='/item/2/'>Next</a>", None),
        ("guide/start/", "<a href='/guide/chapter-2/'>Next</a>", None),
        ("item?id=7", "<a href='?id=8'>Next</a><a href='?id=7&size=2'>Large</a>", None),
        ("events", "<a href='?month=5'>Next</a>", None),
        ("all?page=3", anchors("?page=2", "?page=3", "?page=1"), None),
        ("guide/last.html", "<a rel=next href='../api/index.html'>Next</a>", None),
        ("all", "<a href='/item?p=7'>Next Level Kettle</a><a href='/login?next=/all/page/2'>In</a>", None),
    ],
)
def test_the_next_page_of_a_list(make_source, path, html, following):
    scope = Scope(make_source(f"site: {{seeds: '{HOME}', follow: /shop/p/}}"))
    assert next_page(Page(HOME + path, html.encode(), "text/html"), scope) == (following and HOME + following)


def test_a_page_that_is_named_like_a_script_is_followed_beside_others(links):
    html = anchors("/p/1", "/p/vue.js", "/static/app.js")
    assert links(html)[0] == ["p/1", "p/vue.js"]


def test_one_pattern_that_names_an_extension_is_enough(links):
    assert links(anchors("/p/chart.css", "/p/a.png"), r"include: [/p/, '\.css$']")[0] == ["p/chart.css"]


def test_a_link_in_an_svg_is_found(links):
    html = '<svg><a xlink:href="/map"></a><a xlink:href="/old" href="/new"></a></svg>'
    assert links(html)[0] == ["map", "new"]


@pytest.mark.parametrize(
    ("link", "is_next"),
    [
        ("<a href='?t=20260101120000' rel=next>next (older)</a>", True),
        ("<a href='?s=9c1f3e7a5b2d'>Next »</a>", True),
        ("<a href='?last=item9'>Next</a>", True),
        ("<a href='?first=8'>less recent >></a>", True),
        ("<a href='?last_id=7'>Next page</a>", True),
        ("<a href='?before=2026-01-31'>Older</a>", True),
        ("<a href='?product_id=7'>Next</a>", False),
        ("<a href='/all/comment-page-1/#comments' class=prev>‹</a>", True),
        ("<a href='?cpage=1#comments'>Older comments</a>", True),
        ("<a href='?page=1' class=prev>‹</a><a href='?page=0'>Previous</a>", False),
        ("<a href='?month=2'>Next</a>", False),
        ("<a href='?on=2026-02-01'>Next</a>", False),
        ("<a href='/other?last=item9'>Next</a>", False),
        ("<a href='?last=item9'>Kettles</a>", False),
        ("<li><a href='?show=next'>Next</a></li>", False),
    ],
)
def test_a_link_called_next_may_have_any_parameter(make_source, link, is_next):
    source = make_source(f"site: {{seeds: '{HOME}', records: li}}\nkey: a\nfields: {{a: {{css: b}}}}")
    assert bool(next_page(Page(f"{HOME}all", link.encode(), "text/html"), Scope(source))) is is_next
