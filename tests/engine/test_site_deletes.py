"""What counts as evidence that a page's record is gone."""

from types import SimpleNamespace

import pytest

from tests.support.server import Reply

BLOCK_PAGE = "<html><title>Just a moment</title><body><h2>Checking your browser</h2></body></html>"


@pytest.mark.parametrize(
    "broken",
    [
        lambda whole: Reply("<urlset></urlset>"),
        lambda whole: Reply("oops", 500),
        lambda whole: Reply("not found", 404),
        lambda whole: Reply(whole[: len(whole) * 9 // 10]),
        lambda whole: Reply(BLOCK_PAGE),
    ],
    ids=["empty", "500", "404", "cut off", "block page"],
)
def test_a_broken_sitemap_flags_nothing(site, make_source, run, active, pages, sql, broken):
    source = make_source(site.yaml(rest="deletes: {unlisted: gone, misses: 1}"))
    run(source)
    checkpoint = sql("SELECT * FROM crawl_checkpoints")
    site.intercept = lambda seen: broken(site.sitemap()) if seen.path == "/sitemap.xml" else None
    for _ in range(2):
        assert (run(source).status, pages(), active("sku, price")) == ("incomplete", [], site.truth())
    assert sql("SELECT * FROM crawl_checkpoints") == checkpoint
    site.intercept = lambda seen: None
    assert (run(source).status, pages()) == ("succeeded", [])


def test_an_unlisted_page_that_answers_stays(site, make_source, run, active, pages):
    source = make_source(site.yaml())
    run(source)
    site.unlisted.add(1)
    assert (run(source).rows["deleted"], pages()) == (0, ["/product/1"])
    for _ in range(2):
        run(source)
    assert (pages(), active("sku, price")) == ([], site.truth())


def test_unlisted_gone_flags_after_the_misses_and_listing_restores(site, make_source, run, active):
    source = make_source(site.yaml(rest="deletes: {unlisted: gone}"))
    run(source)
    site.unlisted.add(1)
    assert [run(source, window="a").rows["deleted"], run(source, window="a").rows["deleted"]] == [0, 0]
    assert run(source).rows["deleted"] == 1
    assert run(source, "full").rows["restored"] == 0
    site.unlisted.clear()
    assert (run(source).rows["restored"], active("sku, price")) == (1, site.truth())


def test_a_listed_page_that_returns_is_active_again(site, make_source, run, active):
    source = make_source(site.yaml())
    run(source)
    price = site.prices.pop(1)
    assert run(source, "full").rows["deleted"] == 1
    site.prices[1] = price
    assert (run(source).rows["restored"], active("sku, price")) == (1, site.truth())


def test_an_outage_of_404s_is_held_and_cancelled(site, make_source, run, active, notes):
    source = make_source(site.yaml())
    run(source)
    site.intercept = lambda seen: seen.path.startswith("/product/") and Reply("", 404)
    for mode in ["full"] + [None] * 5:
        report = run(source, mode)
        assert (report.rows["held"], active("sku, price")) == (20, site.truth())
    assert "--approve-deletes" in notes(report, "deletes_held")

    del site.prices[1]
    site.intercept = lambda seen: seen.path == "/product/2" and Reply("", 500)
    report = run(source)
    assert (report.rows["deleted"], report.rows["held"], active("sku, price")) == (1, 1, site.truth())
    site.intercept = lambda seen: None
    assert (run(source).rows["held"], active("sku, price")) == (0, site.truth())


def test_held_deletes_are_flagged_on_approval(site, make_source, run, active):
    source = make_source(site.yaml())
    run(source)
    for number in range(1, 16):
        site.remove(number)
    assert [run(source).rows["held"], run(source).rows["held"]] == [15, 15]
    report = run(source, approve_deletes=True)
    assert (report.rows["deleted"], report.rows["held"], active("sku, price")) == (15, 0, site.truth())


@pytest.mark.parametrize("key", ["key: sku", ""])
def test_a_block_page_neither_deletes_nor_hides_the_real_one(site, make_source, run, active, sql, key):
    source = make_source(site.yaml().replace("key: sku", key))
    run(source)
    before = site.truth()
    site.etag = lambda body: '"by lastmod"' + site.lastmods[1]
    site.put(1, 100)
    site.intercept = lambda seen: seen.path == "/product/1" and BLOCK_PAGE
    for _ in range(4):
        assert (run(source).rows["quarantined"], active("sku, price")) == (1, before)
    site.intercept = lambda seen: None
    run(source)
    assert (active("sku, price"), sql("SELECT * FROM crawl_quarantine")) == (site.truth(), [])


def test_a_block_page_on_the_first_crawl_is_asked_again(site, make_source, run, active):
    source = make_source(site.yaml())
    site.intercept = lambda seen: seen.path.startswith("/product/") and BLOCK_PAGE
    run(source)
    site.intercept = lambda seen: None
    run(source)
    assert active("sku, price") == site.truth()


def test_an_invalid_record_keeps_its_good_predecessor(site, make_source, run, active, sql):
    source = make_source(site.yaml())
    run(source)
    site.put(1, "call us")
    for mode in (None, "full", "backfill"):
        run(source, mode)
        assert (active("sku, price")[1], sql("SELECT count(*) FROM crawl_quarantine")) == (1, [(1,)])
    site.put(1, 5)
    run(source)
    assert (active("sku, price")[1], sql("SELECT * FROM crawl_quarantine")) == (5, [])


@pytest.mark.parametrize("old_answer", [Reply("", 301, {"Location": "/product/new"}), Reply("", 404)])
@pytest.mark.parametrize("key", ["key: sku", ""])
def test_a_product_that_moves_is_one_active_row(site, make_source, run, sql, server, old_answer, key):
    source = make_source(site.yaml().replace("key: sku", key))
    run(source)
    site.intercept = lambda seen: {
        "/sitemap.xml": site.sitemap().replace("/product/1<", "/product/new<"),
        "/product/new": site.page(1),
        "/product/1": old_answer,
    }.get(seen.path)
    run(source)
    assert sql("SELECT source_url FROM things WHERE sku = 1 AND is_active") == [
        (f"{server.url}/product/new",)
    ]


def test_a_redirect_to_the_home_page_needs_approval(site, make_source, run, active):
    source = make_source(site.yaml())
    run(source)
    site.remove(1)
    answers = {"/product/1": Reply("", 301, {"Location": "/"}), "/": "<html><h1>Welcome</h1></html>"}
    site.intercept = lambda seen: answers.get(seen.path)
    assert run(source).rows["held"] == 1
    assert (run(source, approve_deletes=True).rows["deleted"], active("sku, price")) == (1, site.truth())


class Lists:
    """Pages of many records."""

    def __init__(self, server):
        self.server = server
        self.pages = {"/list/1": [1, 2, 3], "/list/2": [4, 5, 6], "/list/3": [7]}
        self.instead = {}
        server.fallback = self.answer

    def answer(self, seen):
        if seen.path not in self.pages:
            return Reply("", 404)
        items = "".join(f"<li><b>{sku}</b></li>" for sku in self.pages[seen.path])
        links = "".join(f'<a href="{path}">more</a>' for path in self.pages)
        return (
            self.instead.get(seen.path)
            or f'<html><title>All</title><ul class="all">{items}</ul>{links}</html>'
        )

    def yaml(self, revisit="0s"):
        return (
            f"site: {{seeds: {self.server.url}/list/1, records: li, audit: 0, revisit: {revisit}}}\n"
            "key: sku\nfields: {sku: {css: b, type: integer}}"
        )


@pytest.fixture
def lists(server):
    return Lists(server)


def test_a_record_may_move_to_a_page_that_is_not_due(lists, make_source, run, active, server):
    source = make_source(lists.yaml("[{match: /list/1, every: 0s}, {every: 7d}]"))
    run(source)
    lists.pages["/list/1"] = [1]
    lists.pages["/list/2"].append(2)
    report = run(source)
    assert (report.rows["deleted"], sorted(active("sku, source_url"))) == (1, [1, 2, 4, 5, 6, 7])
    assert active("sku, source_url")[2] == f"{server.url}/list/2"
    assert sum(report.outcomes.values()) == 3


@pytest.mark.parametrize("answer", [Reply("", 500), "<title>Just a moment</title>"])
def test_a_dropped_record_waits_for_a_page_that_cannot_be_read(lists, make_source, run, answer):
    source = make_source(lists.yaml())
    run(source)
    lists.pages["/list/2"].append(lists.pages["/list/1"].pop())
    lists.instead["/list/2"] = answer
    assert [run(source).rows["deleted"] for _ in range(4)] == [0] * 4
    lists.instead.clear()
    assert not any(count for name, count in run(source).rows.items() if name != "unchanged")


def test_an_unreadable_key_vetoes_its_pages_deletes(lists, make_source, run):
    source = make_source(lists.yaml())
    run(source)
    lists.pages["/list/1"] = [1, "two"]
    assert run(source).rows["deleted"] == 0
    lists.pages["/list/1"] = [1, 2]
    assert run(source).rows["deleted"] == 1


def test_a_list_that_ran_empty_is_believed_the_second_time(lists, make_source, run):
    source = make_source(lists.yaml())
    run(source)
    lists.pages["/list/3"] = []
    assert [run(source).rows["deleted"] for _ in range(3)] == [0, 1, 0]


def test_a_blocked_list_is_never_believed(lists, make_source, run, active, notes):
    source = make_source(lists.yaml())
    run(source)
    lists.instead["/list/2"] = BLOCK_PAGE
    assert [run(source).rows["held"] for _ in range(4)] == [0, 3, 3, 3]
    assert "Just a moment" in notes(run(source), "deletes_held")
    lists.instead.clear()
    assert (run(source).rows["held"], len(active("sku, true"))) == (0, 7)


def test_a_record_from_a_last_page_that_went_is_looked_for_on_the_others(lists, make_source, run, active):
    source = make_source(lists.yaml("[{match: /list/3, every: 0s}, {every: 7d}]"))
    run(source)
    lists.pages = {"/list/1": [2, 3, 4], "/list/2": [5, 6, 7]}
    run(source)
    assert sorted(active("sku, true")) == [2, 3, 4, 5, 6, 7]


def test_when_one_of_two_holders_goes_the_row_has_the_others_values(site, make_source, run, active, notes):
    source = make_source(site.yaml())
    run(source)
    site.put(21, 999)
    site.intercept = lambda seen: seen.path == "/product/21" and site.page(21).replace('"sku">21', '"sku">1')
    assert notes(run(source), "key_clash")
    site.remove(21)
    site.intercept = lambda seen: None
    assert (notes(run(source), "key_clash"), active("sku, price")) == ("", site.truth())


def test_a_redirect_to_a_page_that_is_gone_does_not_keep_its_row(site, make_source, run, active):
    site.intercept = lambda seen: seen.path == "/product/1" and Reply("", 301, {"Location": "/product/2"})
    source = make_source(site.yaml())
    run(source)
    site.remove(2)
    assert (run(source).rows["deleted"], 2 in active("sku, true")) == (1, False)


def test_an_excluded_pages_row_waits_for_approval(site, make_source, run):
    run(make_source(site.yaml()))
    source = make_source(site.yaml("audit: 0\n  exclude: /1$"))
    assert [run(source).rows["held"], run(source, approve_deletes=True).rows["deleted"]] == [1, 1]


def test_one_empty_sitemap_of_two_is_no_fault_and_no_evidence(site, make_source, run, server):
    news = {1, 2}
    answers = {"/sitemap.xml": range(3, 21), "/news.xml": news}
    site.intercept = lambda seen: seen.path in answers and site.sitemap(answers[seen.path])
    text = site.yaml(rest="deletes: {unlisted: gone, misses: 1}")
    source = make_source(
        text.replace(f"{server.url}/sitemap.xml", f"[{server.url}/sitemap.xml, {server.url}/news.xml]")
    )
    run(source)
    news.clear()
    report = run(source)
    assert (report.status, report.rows["deleted"], report.rows["held"]) == ("succeeded", 0, 2)


def test_renamed_items_are_not_an_empty_list(lists, make_source, run):
    source = make_source(lists.yaml())
    run(source)
    lists.instead["/list/2"] = lists.answer(SimpleNamespace(path="/list/2")).replace("li>", "div>")
    assert [(report.rows["deleted"], report.rows["held"]) for report in (run(source), run(source))] == [
        (0, 0),
        (0, 3),
    ]


@pytest.mark.parametrize(
    ("landing", "count"), [("<html><h1>Welcome</h1></html>", "held"), (Reply("", 404), "deleted")]
)
def test_an_unlisted_page_with_a_temporary_redirect_does_not_linger(site, make_source, run, landing, count):
    source = make_source(site.yaml())
    run(source)
    site.remove(1)
    site.intercept = lambda seen: {"/product/1": Reply("", 302, {"Location": "/"}), "/": landing}.get(
        seen.path
    )
    assert sum(run(source).rows[count] for _ in range(2)) == 1


def test_a_row_that_no_page_holds_is_noticed_by_a_full_pass(site, make_source, run):
    run(make_source(site.yaml()))
    site.remove(1)
    site.intercept = lambda seen: site.page(3) if seen.path == "/product/2" else None
    run(make_source(site.yaml(rest="table: other")))
    rows = run(make_source(site.yaml())).rows
    assert (rows["deleted"], rows["held"]) == (1, 1)  # Only the first answers 404.


def test_a_records_selector_that_matches_nothing_is_not_a_success(lists, make_source, run):
    report = run(make_source(lists.yaml().replace("records: li", "records: .nope")))
    assert (report.status, "`site.records`" in report.error) == ("incomplete", True)


def test_an_outage_does_not_slip_under_the_guard_in_small_runs(site, make_source, run, active):
    run(make_source(site.yaml()))
    source = make_source(site.yaml("audit: 0\n  budget: 6"))
    site.intercept = lambda seen: "product" in seen.path and Reply("", 404)
    assert (run(source, "full").rows["held"], active("sku, price")) == (6, site.truth())


def test_a_404_that_misses_never_passed_over_is_flagged_after_the_edit(site, make_source, run, active):
    source = make_source(site.yaml(rest="deletes: {misses: never}"))
    run(source)
    site.remove(2)
    run(source)
    assert 2 in active("sku, price")
    report = run(make_source(site.yaml()), "full")
    assert (report.rows["deleted"], report.rows["unconfirmed"], active("sku, price")) == (1, 0, site.truth())


def test_unlisted_check_restores_the_rows_that_gone_has_flagged(site, make_source, run, active, pages):
    source = make_source(site.yaml(rest="deletes: {unlisted: gone, misses: 1}"))
    run(source)
    site.unlisted = {2, 3}
    assert run(source).rows["deleted"] == 2
    site.remove(3)
    source = make_source(site.yaml())
    run(source)
    assert (active("sku, price"), pages()) == (site.truth(), ["/product/2", "/product/3"])
    run(source), run(source)
    assert pages() == []


@pytest.mark.parametrize(("runs", "flagged", "held"), [(4, 4, 0), (9, 4, 5)])
def test_an_outage_that_runs_meet_page_by_page_is_held_and_undone(
    site, make_source, run, active, runs, flagged, held
):
    source = make_source(site.yaml("audit: 0.001"))
    run(source)
    site.intercept = lambda seen: "product" in seen.path and Reply("", 404)
    reports = [run(source) for _ in range(runs)]
    assert (sum(each.rows["deleted"] for each in reports), reports[-1].rows["held"]) == (flagged, held)
    site.intercept = lambda seen: None
    assert (run(source).rows["held"], active("sku, price")) == (0, site.truth())


def test_a_page_that_returns_brings_back_those_that_are_no_longer_asked(site, make_source, run, active):
    source, down = make_source(site.yaml()), {"/product/1"}
    run(source)
    site.intercept = lambda seen: seen.path in down and Reply("", 404)
    for mode in ("full", None, None, None, None):
        run(source, mode)
    down.add("/product/2")
    run(source, "full")
    down.clear()
    assert (run(source).rows["restored"], active("sku, price")) == (2, site.truth())
