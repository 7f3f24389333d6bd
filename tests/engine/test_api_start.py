"""Rows from before `cursor.start` are not deleted, also where no stored version says that they are."""

import pytest

from tests.support.sources import FakeApi

START = "start: 2026-01-01T10:30:00Z"  # after record 10


@pytest.fixture
def api(server):
    return FakeApi(server, 25)


@pytest.fixture
def passes(run):
    return lambda source: [run(source, "full") for _ in range(3)][-1]


def without_cursor(yaml):
    return "\n".join(line for line in yaml.splitlines() if not line.startswith(("  params", "  cursor")))


@pytest.mark.parametrize("until", [None, "2026-01-01T10:30:00Z"])
def test_backfilled_rows_stay_without_a_cursor_field(api, make_source, run, passes, active, notes, until):
    run(source := make_source(api.yaml(cursor=f"{{{START}}}")))
    run(source, "backfill", "2025-01-01", until)
    del api.records[20]
    assert notes(passes(source), "deletes_held") == ""
    assert active("id, name") == api.truth()
    api.put(3, name="edited")
    run(source, "full")
    del api.records[3]
    passes(source)
    assert active("id, name") == api.truth()


@pytest.mark.parametrize("kind", ["timestamp", "date"])
def test_a_new_cursor_finds_the_older_rows_by_their_column(api, make_source, run, passes, active, kind):
    for number in range(1, 11):
        api.records[number]["updated_at"] = "2025-06-01T00:00:00Z"
    yaml = api.yaml(cursor="{field: updated_at, start: 2026-01-01}").replace("timestamp", kind)
    run(make_source(without_cursor(yaml)))
    del api.records[20]
    passes(make_source(yaml))
    assert active("id, name") == api.truth()


def test_rows_that_nothing_dates_are_held_until_a_backfill_finds_them(
    api, make_source, run, passes, active, notes
):
    run(make_source(api.yaml(cursor="{start: 2025-01-01}")))
    del api.records[20]
    source = make_source(api.yaml(cursor=f"{{{START}}}"))
    assert "run a backfill" in notes(run(source), "warning")
    assert notes(passes(source), "deletes_held").startswith("11 of 25")
    run(source, "backfill", "2025-01-01")
    assert notes(passes(source), "deletes_held").startswith("1 of 25")
    run(source, approve_deletes=True)
    assert active("id, name") == api.truth()


@pytest.mark.parametrize("first_pass", ["succeeded", "incomplete"])
def test_an_edit_that_leaves_the_start_holds_nothing(api, make_source, run, passes, active, first_pass):
    yaml = api.yaml(cursor="{start: 2025-01-01}")
    cut_short = yaml.replace("paginate: {", "paginate: {max_pages: 1, ")
    assert run(make_source(yaml if first_pass == "succeeded" else cut_short)).status == first_pass
    del api.records[2]
    passes(make_source(yaml.replace("params: {", "params: {a: b, ")))
    assert active("id, name") == api.truth()


@pytest.mark.parametrize(
    ("settings", "path", "is_told"),
    [
        ({"rest": "deletes: {misses: never}"}, "other", True),
        ({"cursor": f"{{field: updated_at, {START}}}"}, "other", True),
        ({"rest": "deletes: {misses: never}"}, "same", False),
        ({"rest": "deletes: {max_fraction: 1}"}, "other", False),
    ],
)
@pytest.mark.parametrize("cure", ["approve", "table: anew"])
def test_old_keys_that_no_pass_retires_are_told_of(
    api, make_source, run, notes, settings, path, is_told, cure
):
    for number, record in api.records.items():
        record |= {"same": number, "other": number + 100}
    yaml = api.yaml(**settings)
    run(source := make_source(yaml))
    run(source, "backfill", "2025-01-01")
    yaml = yaml.replace("id: {type", f"id: {{path: {path}, type")
    source = make_source(yaml)
    for mode in ("incremental", "incremental", "full"):
        assert ("how the key is read" in notes(run(source, mode), "drift_found")) is is_told
    source = source if cure == "approve" else make_source(yaml + cure)
    run(source, approve_deletes=cure == "approve")
    assert notes(run(source), "drift_found") == ""
