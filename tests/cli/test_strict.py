"""`--strict` turns what would only be told into a failure."""

import pytest

from tests.support.sources import FakeApi


@pytest.mark.parametrize("command", ["run", "preview"])
def test_one_rejected_record_fails_only_a_strict_command(command, server, make_source, recrawl, monkeypatch):
    api = FakeApi(server, 15, page_size=50)
    monkeypatch.setenv("RECRAWL_SOURCES", str(make_source(api.yaml()).path.parent))
    fresh = ("--fresh",) if command == "preview" else ("--mode", "full")
    assert recrawl(command, "things", "--strict", *fresh).status == 0
    api.put(1, name="x" * 21)
    assert [recrawl(command, "things", *flags, *fresh).status for flags in ((), ("--strict",))] == [0, 1]


def test_a_warning_fails_only_a_strict_check(server, make_source, recrawl, monkeypatch):
    told = make_source(FakeApi(server).yaml(rest="alerts: {email: me@example.com}"))
    monkeypatch.setenv("RECRAWL_SOURCES", str(told.path.parent))
    assert recrawl("check", "--strict").status == 0
    assert make_source(FakeApi(server).yaml()).warnings()
    assert [recrawl("check", *flags).status for flags in ((), ("--strict",))] == [0, 1]


def test_a_source_that_went_back_fails_strict_runs_until_it_is_reset(
    server, make_source, recrawl, monkeypatch
):
    api = FakeApi(server, 3)
    monkeypatch.setenv("RECRAWL_SOURCES", str(make_source(api.yaml()).path.parent))
    old = api.records[1]
    api.put(1, name="edited")
    assert recrawl("run", "things", "--strict").status == 0
    api.records[1] = old
    backfill = recrawl("run", "things", "--strict", "--mode", "backfill")
    assert (backfill.status, "1 record came in an older state" in backfill.err) == (1, True)
    assert "next: recrawl run things --mode full" in recrawl("run", "things", "--mode", "full").out
    api.records.pop(1)  # So no later run is sent it.
    later = recrawl("run", "things", "--strict")
    assert (later.status, "still open from an earlier run: drift_found" in later.out) == (1, True)
    recrawl("reset", "things", "--yes")
    api.records[1] = old
    assert recrawl("run", "things", "--strict").status == 0
