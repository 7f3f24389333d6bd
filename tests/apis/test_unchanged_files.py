"""A 304 stands for a file's rows only while the table holds just what that version of the file gave."""

import hashlib

import pytest

from tests.support.commands import invoke
from tests.support.server import Reply

FIELDS = "key: id\nfields: {id: {type: integer}, name: {max_length: 9}}\n"


def named(first, last, name="good"):
    return dict.fromkeys(range(first, last + 1), name)


class Folder:
    """CSV files with honest ETags."""

    def __init__(self, server, make_source, capsys, sql):
        self.files, self._server, self._make, self._capsys, self._sql = {}, server, make_source, capsys, sql
        server.fallback = self._answer

    def _answer(self, seen):
        if seen.path == "/":
            return "".join(f'<a href="{name}.csv">x</a>' for name in sorted(self.files))
        if (rows := self.files.get(seen.path[1:-4])) is None:
            return Reply("", 404)
        body = ("id,name\n" + "".join(f"{key},{name}\n" for key, name in rows.items())).encode()
        etag = f'"{hashlib.sha256(body).hexdigest()}"'
        is_same = seen.headers.get("If-None-Match") == etag
        return Reply(b"" if is_same else body, 304 if is_same else 200, {"ETag": etag})

    def follow(self, file=None, more=""):
        url = self._server.url
        where = f"url: '{url}/{file}.csv'" if file else f"each: {{index: '{url}/', match: '*.csv'}}"
        self._make(f"api: {{format: csv, {where}}}\n{FIELDS}{more}")
        for _ in range(4):
            assert self.run() == []

    def run(self, mode="incremental"):
        """Returns the alerts."""
        self._server.log.clear()
        self.report = invoke(self._capsys, "run", "things", "--mode", mode, "--json").json()
        return [alert["rule"] for alert in self.report["alerts"]]

    @property
    def open_alerts(self):
        return [rule for (rule,) in self._sql("SELECT rule FROM crawl_alerts WHERE cleared_at IS NULL")]

    @property
    def downloads(self):
        return sorted(seen.path[1:-4] for seen in self._server.log if seen.status == 200 and seen.path != "/")

    @property
    def table(self):
        return dict(self._sql("SELECT id, name FROM things WHERE is_active"))


@pytest.fixture
def folder(server, make_source, capsys, sql, database_url, monkeypatch):
    monkeypatch.setenv("RECRAWL_DATABASE_URL", database_url)
    return Folder(server, make_source, capsys, sql)


@pytest.mark.parametrize("file", ["a", None])
@pytest.mark.parametrize(("mode", "end"), [("incremental", {55: "a,b,c"}), ("backfill", {})])
def test_a_file_that_is_put_back_is_read_again(folder, file, mode, end):
    good = folder.files["a"] = named(1, 50)
    folder.follow(file)
    folder.files["a"] = named(1, 54, "bad") | end
    folder.run(mode)
    assert folder.table[1] == "bad"
    folder.files["a"] = good
    folder.run()
    assert (folder.run(), folder.downloads, folder.table) == ([], [], good)


def test_a_row_that_only_an_interim_file_listed_again_is_flagged(folder):
    folder.files["a"] = named(1, 30)
    folder.follow("a")
    for last, mode in ((29, "incremental"), (30, "backfill"), (29, "incremental"), (29, "incremental")):
        folder.files["a"] = named(1, last)
        assert folder.run(mode) == []
    assert folder.table == named(1, 29)


def test_a_backfill_of_the_same_file_costs_no_download_and_a_replay_no_alert(folder):
    folder.files["a"] = named(1, 200) | {201: "far too long"}
    folder.follow("a")
    folder.run("backfill")
    assert (folder.run(), folder.downloads) == ([], [])
    folder.run("replay")
    assert (folder.run(), folder.downloads) == ([], ["a"])


@pytest.mark.parametrize("name", ["good", "other", "far too long"])
@pytest.mark.parametrize("rest", [None, named(40, 41)], ids=["removed", "dropped"])
def test_a_row_stays_while_any_file_has_it(folder, name, rest):
    folder.files["a"] = named(1, 30)
    folder.follow(more="deletes: {misses: 1}")
    folder.files["b"] = {1: name} | named(40, 41)
    assert ("key_clash" in folder.run()) == (name == "other")
    folder.files = {"a": named(1, 30)} | ({"b": rest} if rest else {})
    for _ in range(3):
        assert (folder.run(), folder.table) == ([], named(1, 30) | (rest or {}))
    assert folder.downloads == []


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("at_first", [{}, {1: "good"}], ids=["added", "agreed"])
def test_files_that_disagree_clash_in_every_run(folder, workers, at_first):
    folder.files = {"01": named(1, 30), "02": at_first | named(31, 40), "03": named(41, 50)}
    folder.follow(more=f"workers: {workers}")
    folder.files["02"][1] = "shipped"
    assert folder.run() == ["key_clash"]
    folder.files["01"][6] = "fixed"
    for _ in range(2):
        assert (folder.run(), folder.downloads) == (["key_clash"], ["01", "02"])
    del folder.files["01"][1]
    assert (folder.run(), folder.table[1]) == ([], "shipped")
    assert (folder.run(), folder.downloads) == ([], [])


@pytest.mark.parametrize(("old", "new"), ["ab", "ba"])
def test_a_record_that_moves_costs_no_further_download(folder, old, new):
    folder.files = {old: named(1, 30), new: named(31, 40), "c": named(41, 50)}
    folder.follow()
    folder.files[new][1] = folder.files[old].pop(1)
    folder.files[new][2] = folder.files[old].pop(2).upper()
    assert (folder.run(), folder.downloads) == ([], ["a", "b"])
    assert (folder.run(), folder.downloads, folder.table) == ([], [], named(1, 50) | {2: "GOOD"})


def test_a_short_full_pass_reads_an_unchanged_file_once_a_day(folder, sql):
    folder.files["a"] = named(1, 30)
    folder.follow("a", "full_pass: 30s")
    for hours, downloads in ((23, []), (2, ["a"])):
        sql(f"UPDATE crawl_cursors SET read_at = read_at - interval '{hours} hours'")
        assert (folder.run(), folder.downloads) == ([], downloads)


def test_files_clash_as_soon_as_the_one_that_gave_the_row_changes_it(folder):
    folder.files = {"01": named(2, 30), "02": {1: "good"}}
    folder.follow(more="workers: 1")
    folder.files["01"][1] = "good"
    assert folder.run() == []
    folder.files["02"][1] = "shipped"
    assert folder.run() == ["key_clash"]


@pytest.mark.parametrize("later", ["a", "z"])
def test_a_record_that_is_live_in_one_file_and_deleted_in_another_is_loud(folder, make_source, server, later):
    folder.files["m"] = named(1, 3)
    api = (
        f"api: {{format: csv, each: {{index: '{server.url}/', match: '*.csv'}}, deleted_if: name == 'gone'}}"
    )
    make_source(f"{api}\n{FIELDS}")
    assert folder.run() == []
    folder.files[later] = {1: "gone"}
    for mode in ("incremental", "incremental", "full", "incremental"):
        folder.run(mode)
        assert "drift_found" in folder.open_alerts
    del folder.files["m"][1]
    folder.run()
    assert (folder.table, "drift_found" in folder.open_alerts) == (named(2, 3), False)


def test_a_run_that_reads_only_changes_does_not_clear_live_and_deleted(folder, make_source, server):
    listed = {"a": [{"id": 1}, {"id": 2}], "b": [{"id": 1, "gone": True}, {"id": 3}]}
    is_quiet = False
    server.fallback = lambda seen: [] if is_quiet else listed[seen.path[1:]]
    make_source(
        f"api: {{url: '{server.url}/${{item}}', each: [b, a], params: {{since: '${{since}}'}}, "
        "cursor: {start: 2020-01-01}, deleted_if: gone}\nkey: id\nfields: {id: {}}"
    )
    assert folder.run("full") == ["drift_found"]
    is_quiet = True
    folder.run()
    assert (folder.report["mode"], folder.open_alerts) == ("incremental", ["drift_found"])
    is_quiet = False
    del listed["b"][0]
    folder.run("full")
    assert folder.open_alerts == []
