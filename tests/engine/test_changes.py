"""A source file, or what it reads, changes over time."""

import pytest

from recrawl.engine.engine import Engine
from recrawl.engine.maintenance import pending_changes, prune, reset
from recrawl.engine.request import RunRequest
from recrawl.store.database import Database
from recrawl.store.writing.fill import Emptiness, Fill, after_run


@pytest.fixture
def db(database_url):
    with Database(database_url) as db:
        yield db


def test_a_new_field_adds_a_column_and_reads_everything_again(api, make_source, run, active, notes, db):
    run(make_source(api.yaml()))
    api.records[1]["colour"] = "red"
    wider = make_source(api.yaml(fields="colour:"))
    assert "adds the column colour" in pending_changes(db, wider)[0]
    report = run(wider)
    assert (report.mode, report.rows["updated"], active("id, colour")[1]) == ("full", 1, "red")
    assert "`fields`" in notes(report, "info")
    assert (run(wider).mode, pending_changes(db, wider)) == ("incremental", [])


def test_a_removed_field_keeps_its_column_and_changes_no_row(api, make_source, run, active):
    api.records[1]["colour"] = "red"
    run(make_source(api.yaml(fields="colour:")))
    assert (run(make_source(api.yaml())).rows["updated"], active("id, colour")[1]) == (0, "red")
    del api.records[1]["colour"]
    run(make_source(api.yaml(fields="colour:")))
    assert active("id, colour")[1] is None


def test_a_changed_type_stops_the_run_with_steps_that_work(api, make_source, run, sql, db):
    api.records[1]["size"] = "7"
    run(make_source(api.yaml(fields="size:")))
    retyped = make_source(api.yaml(fields="size: {type: integer}"))
    assert "will stop" in pending_changes(db, retyped)[0]
    report = run(retyped)
    assert (report.status, report.requests) == ("failed", 0)
    sql("ALTER" + report.error.partition("ALTER")[2].partition(";")[0])
    assert run(retyped).status == "succeeded"


def test_a_changed_key_stops_the_run_until_the_table_is_new(api, make_source, run, sql):
    run(make_source(api.yaml()))
    rekeyed = make_source(api.yaml().replace("key: id", "key: name"))
    assert "the key has changed from (id) to (name)" in run(rekeyed).error
    sql("ALTER TABLE things RENAME TO old_things")
    assert run(rekeyed).rows["inserted"] == 25


def test_a_changed_url_is_read_from_the_start_whatever_its_versions(api, server, make_source, run, active):
    run(make_source(api.yaml()))
    server.route("/v2", {"items": [{"id": 25, "name": "other", "updated_at": "2020-01-01T00:00:00Z"}]})
    report = run(make_source(api.yaml().replace("/items", "/v2")))
    assert (report.mode, server.log[0].query["since"][:4], active("id, name")[25]) == (
        "full",
        "2000",
        "other",
    )


def test_a_table_has_one_owner_and_a_foreign_one_is_left_alone(api, make_source, run, sql):
    sql("CREATE TABLE mine (id int)")
    assert "not made by recrawl" in run(make_source(api.yaml(rest="table: mine"))).error
    source = make_source(api.yaml(rest="table: Shop.things"))
    assert run(source).status == "succeeded"
    source.path.unlink()
    assert (
        "belongs to the source things" in run(make_source(api.yaml(rest="table: Shop.things"), "other")).error
    )


def test_a_file_that_changes_during_a_run_fails_it(api, make_source, database_url):
    source = make_source(api.yaml())
    with Engine(source, database_url) as engine:
        run_id = engine.acquire(RunRequest.parse(source))
        engine.plan(run_id)
    with Engine(make_source(api.yaml(fields="colour:")), database_url) as engine:
        with pytest.raises(Exception, match="changed during the run"):
            engine.load(run_id, 0)
        assert engine.release(run_id).status == "failed"


def test_awkward_names_and_values_stay_text(server, make_source, run, sql):
    text = "it's 100% {{ x }} \\N \t <script>\"; DROP TABLE things; --"
    names = ["order", "user", "Größe", 'a"b', "100%s", "{table}", "key", "t", "version", "s"]
    server.route("/a", [dict.fromkeys(names, text)])
    fields = "".join(f"  '{name}':\n" for name in names)
    source = make_source(f"api: {{url: {server.url}/a}}\nhistory: true\nkey: [order, key]\nfields:\n{fields}")
    assert [run(source).rows["inserted"], run(source).rows["unchanged"]] == [1, 1]
    assert sql("SELECT * FROM things")[0][: len(names)] == (text,) * len(names)
    server.route("/a", [dict.fromkeys(names, "other")])
    assert [run(source).rows["deleted"] for _ in range(2)] == [0, 1]


def test_a_volatile_field_is_kept_current_but_is_no_change(api, make_source, run, active):
    source = make_source(api.yaml(fields="views: {type: integer, volatile: true}"))
    run(source)
    api.records[25]["views"] = 7
    assert (run(source).rows["updated"], active("id, views")[25]) == (0, 7)


def test_replay_passes_quarantined_records_once_the_file_is_fixed(api, make_source, run, active, sql):
    api.put(1, name="x" * 25)
    api.put(2, name="x" * 35)
    run(make_source(api.yaml()))
    report = run(make_source(api.yaml().replace("max_length: 20", "max_length: 30")), "replay")
    assert (report.requests, report.rows["inserted"], active("id, name")[1]) == (0, 1, "x" * 25)
    assert sql("SELECT record ->> 'id', reason FROM crawl_quarantine") == [
        ("2", "name: is longer than max_length 30")
    ]


def rename_name(api):
    for number, record in api.records.items():
        api.put(number, title=record.pop("name"))


def test_a_renamed_key_keeps_the_good_values_and_replay_repairs(api, make_source, run, active, notes, sql):
    source = make_source(api.yaml())
    run(source)
    good = api.truth()
    rename_name(api)
    api.records[1]["title"] = "retitled"
    report = run(source)
    assert (report.rows["quarantined"], report.rows["updated"], active("id, name")) == (25, 0, good)
    assert "they hold it in `title`" in notes(report, "field_vanished")
    assert notes(run(source), "field_vanished")

    report = run(make_source(api.yaml().replace("name: {", "name: {path: title, ")), "replay")
    assert (active("id, name"), sql("SELECT * FROM crawl_quarantine")) == (good | {1: "retitled"}, [])
    assert notes(report, "field_vanished") == ""


def test_a_field_that_is_really_gone_is_emptied_on_approval(api, make_source, run, active, notes):
    source = make_source(api.yaml())
    run(source)
    rename_name(api)
    run(source)
    assert run(source, approve_deletes=True).rows["updated"] == 25
    assert (active("id, name"), notes(run(source, "full"), "field_vanished")) == (api.truth(), "")


def test_a_few_empty_values_are_written(api, make_source, run, active, sql):
    source = make_source(api.yaml())
    run(source)
    api.put(1, name=None)
    api.put(26, name=None)
    report = run(source)
    assert [report.rows[name] for name in ("inserted", "updated", "quarantined")] == [1, 1, 0]
    assert (active("id, name"), sql("SELECT * FROM crawl_quarantine")) == (api.truth(), [])


def test_a_redesign_keeps_a_sites_values_until_it_is_undone(site, make_source, run, active, notes):
    source = make_source(site.yaml())
    run(source)
    site.intercept = lambda seen: (
        "product" in seen.path and site.page(int(seen.path[9:])).replace("price", "cost")
    )
    assert "`price`" in notes(run(source, "full"), "field_vanished")
    assert active("sku, price") == site.truth()
    site.intercept = lambda seen: None
    site.put(1, 100, announce=False)
    assert (notes(run(source), "field_vanished"), active("sku, price")) == ("", site.truth())


def test_a_field_that_vanishes_a_record_at_a_time_is_noticed():
    fill, verdicts = Fill(1000, 1000), []
    for _ in range(6):
        fill = after_run(fill, Emptiness(records=2, missing=2, parked=2, losing=2), 1000, run_id=7)
        verdicts.append(bool(fill.vanished_in))
    assert verdicts == [False, False, False, False, True, True]


def test_history_has_every_version_with_deletes_and_returns(api, make_source, run, sql):
    run(make_source(api.yaml()))
    source = make_source(api.yaml(rest="history: true\ndeletes: {misses: 1}"))
    api.put(1, name="second")
    run(source)
    record = api.records.pop(1)
    run(source, "full")
    api.records[1] = record
    run(source, "full")
    run(source, "full")
    versions = sql(
        "SELECT name, crawl_change, crawl_ended, valid_to = lead(valid_from) OVER (ORDER BY valid_from) "
        "FROM things_history WHERE id = 1 ORDER BY valid_from"
    )
    assert versions == [
        ("item 1", "inserted", "updated", True),
        ("second", "updated", "deleted", False),
        ("second", "restored", None, None),
    ]
    assert sql("SELECT count(*) FROM things_history WHERE valid_to IS NULL") == [(25,)]


def test_reset_keeps_the_rows_and_accepts_older_versions(api, make_source, run, active, db):
    source = make_source(api.yaml())
    run(source)
    api.records[25].update(name="restored", updated_at="2025-01-01T00:00:00Z")
    reset(db, source)
    assert len(active("id, name")) == 25
    assert (run(source).mode, active("id, name")) == ("full", api.truth())


def test_after_a_reset_a_page_that_went_is_still_flagged(site, make_source, run, active, db):
    source = make_source(site.yaml())
    run(source)
    reset(db, source)
    site.remove(1)
    assert (run(source).rows["unchanged"], active("sku, price")) == (19, site.truth())


def test_old_runs_are_dropped_without_being_asked(api, make_source, run, sql, db):
    source = make_source(api.yaml())
    add = (
        "INSERT INTO job_runs (source, schedule_window, mode, status, started_at) "
        "SELECT %s, n, 'incremental', 'succeeded', now() - interval '100 days' FROM generate_series(1, 80) n"
    )
    sql(add, "things")
    sql(add, "retired")
    run(source)
    assert dict(sql("SELECT source, count(*) FROM job_runs GROUP BY 1")) == {"things": 51, "retired": 80}
    assert prune(db, [source])["runs"] == 30


def test_a_database_of_a_newer_release_is_refused(db, sql, database_url):
    sql("INSERT INTO crawl_migrations VALUES ('999_future')")
    with pytest.raises(Exception, match="newer recrawl"):
        Database(database_url)


def test_a_backfill_repairs_rows_that_were_edited_by_hand(api, make_source, run, sql, active):
    source = make_source(api.yaml())
    run(source)
    sql("UPDATE things SET name = 'mine' WHERE id < 3")
    assert (run(source, "backfill").rows["updated"], active("id, name")) == (2, api.truth())


def test_a_field_that_never_matches_is_pointed_out(api, make_source, run, notes):
    assert "`colour` is empty in all 25" in notes(run(make_source(api.yaml(fields="colour:"))), "warning")


def test_a_wrong_detail_url_is_not_a_success(api, server, make_source, run):
    report = run(make_source(api.yaml(f"detail: {{url: '{server.url}/typo/${{record.id}}'}}")))
    assert (report.status, "`detail.url`" in report.error) == ("incomplete", True)
