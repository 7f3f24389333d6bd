"""What an approval of `field_vanished` covers, and the fields that no hash shows."""

import pytest

from tests.support.sources import FakeApi, FakeSite

CLEARED = range(1, 13)


@pytest.fixture
def many(server):
    return FakeApi(server, 200, page_size=100)


@pytest.fixture
def source(many, make_source, run, told):
    """Twelve records have rightly lost their names, and are held."""
    source = make_source(many.yaml())
    run(source)
    for number in CLEARED:
        many.put(number, name=None)
    assert "empty in 12" in told(run(source), "field_vanished")
    return source


def rename(api, old, new, *, quietly=False):
    for number, record in api.records.items():
        record[new] = record.pop(old)
        if not quietly:
            api.put(number)


def test_an_approval_of_some_records_leaves_the_others_watched(many, source, run, told, active):
    assert told(run(source, approve_deletes=True), "field_vanished") == ""
    good = many.truth()
    assert active("id, name") == good
    rename(many, "name", "title")
    assert "is now empty in 200 records" in told(run(source), "field_vanished")
    assert active("id, name") == good


def test_held_values_stay_though_a_pass_finds_the_field_in_most_records(many, source, run, told, active):
    good = active("id, name")
    for mode in ("full", "incremental", "incremental"):
        report = run(source, mode)
        assert (report.mode, "empty in 12" in told(report, "field_vanished")) == (mode, True)
        assert active("id, name") == good
    assert told(run(source, approve_deletes=True), "field_vanished") == ""
    assert active("id, name") == many.truth()


def test_an_approval_covers_only_the_records_that_were_shown(many, source, run, told, active):
    good = many.truth()
    rename(many, "name", "title")
    assert "empty in 188" in told(run(source, approve_deletes=True), "field_vanished")
    assert active("id, name") == good
    assert told(run(source, approve_deletes=True), "field_vanished") == ""
    assert active("id, name") == many.truth()


def test_rows_that_are_empty_already_raise_nothing_when_they_are_read_again(many, make_source, run, told):
    source = make_source(many.yaml(cursor="{field: updated_at, overlap: 690m}"))
    run(source)
    for number in range(20, 60):
        many.put(number, name="edited")
    for number in CLEARED:
        many.put(number, name=None)
    assert [told(run(source), "field_vanished") for _ in range(2)] == ["", ""]


def test_one_approval_is_enough_for_a_field_that_is_gone(many, make_source, run, told, active):
    source = make_source(many.yaml())
    run(source)
    rename(many, "name", "title", quietly=True)
    for numbers, approves, alerts in (CLEARED, False, True), ((), True, False), (range(20, 40), False, False):
        for number in numbers:
            many.put(number)
        assert bool(told(run(source, approve_deletes=approves), "field_vanished")) is alerts
    assert active("id, name")[20] is None


@pytest.mark.parametrize("edited", [(), (3,), (3, 4, 5)])
def test_the_overlap_shows_a_renamed_key_before_any_row_loses_it(
    many, make_source, run, told, active, edited
):
    source = make_source(many.yaml())
    run(source)
    good = many.truth()
    rename(many, "name", "title", quietly=True)
    for number in edited:
        many.put(number, title="edited")
    for _ in range(2):
        report = run(source)
        assert f"empty in {len(edited) + 1}," in told(report, "field_vanished")
        assert (report.requests, active("id, name")) == (1, good)


def test_two_edited_records_show_where_a_usual_field_has_moved(many, make_source, run, told, active):
    source = make_source(many.yaml())
    run(source)
    good = many.truth()
    rename(many, "name", "title", quietly=True)
    for number in (200, 3):
        many.put(number)
    assert "2 records that had a value, and they hold it in `title`" in told(run(source), "field_vanished")
    assert active("id, name") == good
    rename(many, "title", "name", quietly=True)
    assert [bool(told(run(source), "field_vanished")) for _ in range(2)] == [True, False]
    assert active("id, name") == good


@pytest.mark.parametrize("cursor", ["{field: updated_at}", "{field: id, type: id, overlap: 1}"])
def test_an_edit_may_empty_the_only_record_of_a_run(many, server, make_source, run, told, active, cursor):
    if "type: id" in cursor:
        many.intercept = lambda seen: {"items": list(many.records.values())[int(seen.query["since"]) :]}
    source = make_source(many.yaml(cursor=cursor).replace(', until: "${until}"', ""))
    run(source)
    many.put(200, name=None)
    report = run(source)
    assert (told(report, "field_vanished"), report.records["read"]) == ("", 1)
    assert active("id, name") == many.truth()


def test_records_that_came_during_a_rename_are_read_again_once_it_is_undone(
    many, make_source, run, told, active
):
    source = make_source(many.yaml())
    run(source)
    good = many.truth()
    rename(many, "name", "title", quietly=True)
    for number in range(1, 4):
        many.put(number, title="edited")
    assert told(run(source), "field_vanished")
    rename(many, "title", "name", quietly=True)
    assert "empty in 3" in told(run(source), "field_vanished")
    assert active("id, name") == good | {3: "edited"}
    report = run(source)
    assert (report.mode, told(report, "field_vanished"), told(report, "drift_found")) == ("full", "", "")
    assert (active("id, name"), run(source).mode) == (many.truth(), "incremental")


@pytest.mark.parametrize("edited", [(), (3,)])
def test_the_audit_shows_a_redesign_before_any_row_loses_a_value(
    site, make_source, run, told, active, edited
):
    source = make_source(site.yaml(site=""))
    run(source)
    good = site.truth()
    site.intercept = lambda seen: (
        site.page(int(seen.path[9:])).replace("price", "cost") if "product" in seen.path else None
    )
    for number in edited:
        site.put(number, 99)
    for _ in range(2):
        assert "`price`" in told(run(source), "field_vanished")
        assert active("sku, price") == good
    site.intercept = lambda seen: None
    report = run(source)
    assert (told(report, "field_vanished"), told(report, "drift_found")) == ("", "")
    assert active("sku, price") == site.truth()


@pytest.mark.parametrize(("losing", "is_held"), [(20, False), (21, True)])
def test_a_pass_may_empty_a_tenth_of_the_rows_and_no_more(
    many, make_source, run, told, active, losing, is_held
):
    source = make_source(many.yaml())
    run(source)
    good = many.truth()
    for number in range(1, losing + 1):
        many.records[number]["name"] = None
    assert bool(told(run(source, "full"), "field_vanished")) is is_held
    assert active("id, name") == (good if is_held else many.truth())


def test_approving_pages_that_were_edited_leaves_the_site_watched(server, make_source, run, told, active):
    site = FakeSite(server, 150)
    source = make_source(site.yaml(site=""))
    run(source)
    for number in range(1, 11):
        site.put(number, "")
    assert "empty in 10" in told(run(source), "field_vanished")
    assert told(run(source, approve_deletes=True), "field_vanished") == ""
    good = active("sku, price")
    assert list(good.values()).count(None) == 10
    site.intercept = lambda seen: (
        site.page(int(seen.path[9:])).replace("price", "cost") if "product" in seen.path else None
    )
    assert told(run(source), "field_vanished")
    assert active("sku, price") == good
    assert told(run(source, approve_deletes=True), "field_vanished") == ""
    assert told(run(source, "full"), "field_vanished") == ""
    assert set(active("sku, price").values()) == {None}


@pytest.mark.parametrize("default", ["", ", default: 0"])
def test_a_volatile_field_keeps_its_values_too(api, make_source, run, told, active, default):
    for number in list(api.records):
        api.put(number, views=number)
    source = make_source(api.yaml(fields=f"views: {{type: integer, volatile: true{default}}}"))
    run(source)
    empty = 0 if default else None
    api.records[1]["views"] = None
    report = run(source, "full")
    assert (told(report, "field_vanished"), report.rows["updated"]) == ("", 0)
    good = active("id, views")
    assert good == {number: number for number in api.records} | {1: empty}
    rename(api, "views", "hits", quietly=True)
    assert "empty in 24" in told(run(source, "full"), "field_vanished")
    assert active("id, views") == good
    run(source, approve_deletes=True)
    assert set(active("id, views").values()) == {empty}


@pytest.mark.parametrize(("live", "gone"), [(False, True), (None, "2026-01-01")])
def test_deleted_records_do_not_return_when_their_marker_is_renamed(
    api, make_source, run, told, active, sql, live, gone
):
    for number in list(api.records):
        api.put(number, archived=gone if number <= 3 else live)
    source = make_source(api.yaml(api="deleted_if: archived"))
    run(source)
    rename(api, "archived", "hidden", quietly=True)
    api.put(4, hidden=gone)
    for mode in ("full", "incremental", "incremental"):
        assert "`deleted_if` tests `archived`" in told(run(source, mode), "field_vanished")
        assert sorted(active()) == list(range(4, 26))
    report = run(make_source(api.yaml(api="deleted_if: hidden")))
    assert (told(report, "field_vanished"), sorted(active())) == ("", list(range(5, 26)))
    assert sql("SELECT reason FROM crawl_quarantine") == []


def test_a_marker_that_is_left_out_of_live_records_is_approved_once(api, make_source, run, told, active):
    for number in list(api.records):
        api.put(number, archived=False)
    source = make_source(api.yaml(api="deleted_if: archived"))
    run(source)
    for record in api.records.values():
        del record["archived"]
    assert told(run(source, "full"), "field_vanished")
    api.put(26)
    assert told(run(source), "field_vanished")
    assert told(run(source, approve_deletes=True), "field_vanished") == ""
    api.put(1, archived=True)
    assert (told(run(source, "full"), "field_vanished"), sorted(active())) == ("", list(range(2, 27)))


def test_a_marker_that_only_deleted_records_have_is_not_watched(api, make_source, run, told, active):
    api.put(1, archived=True)
    source = make_source(api.yaml(api="deleted_if: archived"))
    run(source)
    del api.records[1]
    report = run(source, "full")
    assert (told(report, "field_vanished"), told(report, "warning"), len(active())) == ("", "", 24)


def test_a_record_that_waits_is_fetched_once_however_often_it_is_read(api, make_source, run, sql):
    source = make_source(api.yaml(api="total: total"))
    run(source)
    for number in range(1, 13):
        api.put(number, name=None)
    del api.records[24]  # So that the recount reads them again.
    report = run(source)
    assert sql("SELECT fetched FROM job_runs WHERE id = %s", report.run_id) == [(12,)]


@pytest.mark.parametrize("was_told", [False, True])
@pytest.mark.parametrize("change", ["TRUNCATE things", "DROP TABLE things"])
def test_starting_with_an_empty_table_hides_no_renamed_field(
    many, make_source, run, told, sql, change, was_told
):
    run(source := make_source(many.yaml()))
    rename(many, "name", "title")
    assert not was_told or told(run(source), "field_vanished")
    sql(change)
    assert all("`name`" in told(run(source), "field_vanished") for _ in range(2))
    assert told(run(source, approve_deletes=True), "field_vanished") == ""
    assert sql("SELECT count(*), count(name) FROM things") == [(200, 0)]
