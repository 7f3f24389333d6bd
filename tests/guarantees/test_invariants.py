"""Silence is earned: what a green run leaves out, it counts or tells."""

from unittest.mock import patch

import pytest

from recrawl.store.writing.rows import RowWriter
from tests.support.server import Reply
from tests.support.sources import START, iso

AT_ONCE = "deletes: {misses: 1}"


@pytest.mark.rests_on("account")
def test_a_record_that_the_engine_loses_fails_the_run(guarantee, api, make_source, run):
    stage = RowWriter._stage

    def lossy(writer, deliveries, also_stage):
        for delivery in deliveries:
            delivery.rows = delivery.rows.partition(b"\n")[2]
        stage(writer, deliveries, also_stage)

    with patch.object(RowWriter, "_stage", lossy):
        report = run(make_source(api.yaml()))
    with guarantee:
        assert report.status == "failed"
        assert "read 25 records and can account for 22" in report.error


@pytest.mark.parametrize("page_size", [2, 30])
def test_every_record_has_one_fate(api, make_source, run, page_size):
    api.page_size = page_size
    at = {"updated_at": iso(START)}
    api.records = dict(
        enumerate(
            [
                *({"id": 1, "name": name, **at} for name in ("a", "b", "c")),
                *[{"id": 2, "name": "twice", **at}] * 2,
                {"id": 3, "name": "x" * 21, **at},
                {"id": 4, "gone": True, **at},
            ]
        )
    )
    report = run(make_source(api.yaml(api="deleted_if: gone")))
    # A listing whose pages repeat a key is read a second time, in case it has shifted.
    times = 2 if page_size == 2 else 1
    fates = {"stored": 2, "repeated": 5 * times - 4, "clashed": 2, "quarantined": times, "tombstones": times}
    assert {name: n for name, n in report.records.items() if n} == {"read": 7 * times, **fates}
    assert [report.rows[name] for name in ("inserted", "updated", "clashed")] == [2, 0, 2]


@pytest.mark.rests_on("clashes", "lasting clashes")
def test_one_clash_is_told_until_it_is_over(guarantee, api, make_source, run, told):
    api.records[26] = api.records[1] | {"name": "another"}
    source = make_source(api.yaml())
    first, quiet = run(source), run(source)
    del api.records[26]
    assert told(run(source, "full"), "key_clash") == ""
    with guarantee:
        assert (first.rows["clashed"], quiet.rows["clashed"]) == (1, 0)
        assert "`key: [id, name]`" in told(first, "key_clash")
        assert "['1: name']" in told(quiet, "key_clash")


def test_a_record_whose_detail_is_spared_clashes_in_every_run(server, make_source, run, told):
    listed = [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}]
    server.route("/items", lambda seen: listed)
    server.fallback = lambda seen: {"colour": "red"}
    source = make_source(
        f"api: {{url: {server.url}/items, detail: '{server.url}/d/${{record.id}}'}}\n"
        "key: name\nfields: [id, name, colour]"
    )
    run(source)
    listed.append({"id": 3, "name": "a"})
    assert all("`key: [name, id]`" in told(run(source), "key_clash") for _ in range(3))


def test_a_pass_that_was_asked_for_is_owed_until_it_is_complete(server, make_source, run, active):
    server.route("/items", lambda seen: [{"id": 1}])
    server.fallback = lambda seen: {"colour": "red"}
    source = make_source(
        f"api: {{url: {server.url}/items, detail: '{server.url}/d/${{record.id}}'}}\n"
        "key: id\nfields: [id, colour]"
    )
    run(source)
    server.fallback = lambda seen: Reply("", 403)
    assert run(source, "full").status != "succeeded"
    server.fallback = lambda seen: {"colour": "blue"}
    assert (run(source).status, list(active("id, colour").values())) == ("succeeded", ["blue"])
    server.log.clear()
    run(source)
    assert [seen.path for seen in server.log] == ["/items"]


def test_a_key_that_repeats_across_the_values_of_each(server, make_source, run, told):
    issues = {"a": [1, 2], "b": [3]}
    for day, repo in enumerate(issues, 1):
        server.route(
            f"/{repo}",
            lambda seen, repo=repo, day=day: [
                {"number": n, "title": f"{repo} {n}", "at": at}
                for n in issues[repo]
                if (at := f"2026-01-0{day}T0{abs(n - 3)}:00:00Z") >= seen.query["since"]
            ],
        )
    source = make_source(
        f"api: {{url: '{server.url}/${{item}}?since=${{since}}', each: [a, b], cursor: at}}\nkey: number\n"
        "fields: {number: {type: integer}, repo: {value: '${item}'}, title: , at: {type: timestamp}}"
    )
    assert told(run(source), "key_clash") == ""
    issues["b"].append(1)
    for mode, clashed in ((None, 1), ("full", 1)):
        report = run(source, mode)
        assert (report.rows["clashed"], "[number, repo]" in told(report, "key_clash")) == (clashed, True)


@pytest.mark.rests_on("second reading of a page")
def test_a_new_page_with_the_key_of_one_that_is_not_due(guarantee, site, watched, run, told):
    source = watched(site.yaml())
    site.put(21, 999)
    site.intercept = lambda seen: seen.path == "/product/21" and site.page(21).replace('"sku">21', '"sku">1')
    reports = run(source), run(source)
    with guarantee:
        assert all("share a key (sku)" in told(report, "key_clash") for report in reports)


def test_a_record_that_two_pages_hold_may_be_edited(site, make_source, run, told, active):
    site.put(21, 0)
    site.intercept = lambda seen: seen.path == "/product/21" and site.page(1)
    source = make_source(site.yaml())
    assert run(source).rows["repeated"] == 1
    for announced in (1, 21):
        site.prices[1] += 5
        site.put(announced, site.prices[announced])
        assert (told(run(source), "key_clash"), active("sku, price")[1]) == ("", site.prices[1])


@pytest.mark.rests_on("unconfirmed rows")
def test_a_row_that_a_pass_has_missed_is_unconfirmed(guarantee, api, watched, run, told):
    source = watched(api.yaml())
    del api.records[3]
    reports = [run(source, mode) for mode in ("full", None, "full")]
    with guarantee:
        assert [(each.rows["unconfirmed"], each.rows["deleted"]) for each in reports] == [
            (1, 0),
            (1, 0),
            (0, 1),
        ]
        assert "missing from the listing" in told(reports[1], "info")


@pytest.mark.rests_on("settings", "fresh answers")
def test_an_edited_header_reads_every_page_again(guarantee, site, watched, make_source, run, active):
    watched(site.yaml())
    site.prices = {number: 2 * price for number, price in site.prices.items()}
    run(make_source(site.yaml(rest="http: {headers: {X-Currency: USD}}")))
    with guarantee:
        assert active("sku, price") == site.truth()


@pytest.mark.rests_on("column numbers")
def test_a_dropped_column_is_refilled(guarantee, api, make_source, run, sql, active):
    source = make_source(api.yaml())
    run(source)
    sql("ALTER TABLE things DROP COLUMN name")
    run(source)
    with guarantee:
        assert active() == api.truth()


@pytest.mark.rests_on("orphaned history")
def test_history_agrees_with_a_table_that_was_emptied(guarantee, api, make_source, run, sql):
    source = make_source(api.yaml(rest="history: true"))
    run(source)
    sql("TRUNCATE things")
    del api.records[3]
    run(source)
    with guarantee:
        assert dict(sql("SELECT id, name FROM things_history WHERE valid_to IS NULL")) == api.truth()


@pytest.mark.rests_on("bounded approval")
def test_an_approval_covers_the_rows_that_were_shown(guarantee, api, watched, run, active):
    source = watched(api.yaml(rest=AT_ONCE))
    for number in range(1, 13):
        del api.records[number]
    assert run(source, "full").rows["held"] == 12
    api.intercept = lambda seen: {"items": []}
    report = run(source, "full", approve_deletes=True)
    with guarantee:
        assert (report.rows["deleted"], report.rows["held"], active()) == (12, 13, api.truth())


def test_an_old_approval_does_not_reach_later_deletes(api, watched, run):
    source = watched(api.yaml(rest=AT_ONCE))
    before = run(source, approve_deletes=True, window="cleared later")
    for number in range(1, 13):
        del api.records[number]
    shown = run(source, "full")
    approvals = [
        {"window": "cleared later"},
        {"asked_at": START},
        {"shown_by": before.run_id},
        {"shown_by": shown.run_id},
    ]
    assert [run(source, approve_deletes=True, **each).rows["deleted"] for each in approvals] == [0, 0, 0, 12]


def test_a_redesign_of_two_pages_keeps_their_values(site, make_source, run, told, active):
    for number in range(3, 21):
        site.remove(number)
    source = make_source(site.yaml())
    run(source)
    site.intercept = lambda seen: (
        "product" in seen.path and site.page(int(seen.path[9:])).replace("price", "cost")
    )
    assert "`price`" in told(run(source, "full", approve_deletes=True), "field_vanished")
    assert active("sku, price") == site.truth()


def test_what_a_hook_drops_is_counted(api, make_source, run):
    folder = make_source(api.yaml()).path.parent
    (folder / "odd_only.py").write_text(
        "def keep(record):\n    return record if record['id'] % 2 else None\n"
    )
    records = run(make_source(api.yaml(rest="hook: odd_only:keep"))).records
    assert (records["read"], records["stored"], records["dropped"]) == (25, 13, 12)


def test_an_edited_record_that_two_values_of_each_list_is_no_clash(api, make_source, run, told, active):
    source = make_source(api.yaml(api="each: [a, b]").replace("params: {", 'params: {tag: "${item}", '))
    assert run(source).rows["repeated"] == 25
    for name in ("first", "second"):
        api.put(1, name=name)
        report = run(source)
        assert (told(report, "key_clash"), report.rows["clashed"], active()) == ("", 0, api.truth())


def test_a_record_that_is_edited_during_a_run_is_no_clash(api, make_source, run, told, active):
    def edit(seen):
        if seen.query.get("offset") == "10" and api.records[1]["name"] != "edited":
            api.put(1, name="edited")

    api.intercept = edit
    source = make_source(api.yaml())
    reports = [run(source, "full") for _ in range(2)]
    assert [(told(each, "key_clash"), each.rows["clashed"]) for each in reports] == [("", 0)] * 2
    assert active() == api.truth()
