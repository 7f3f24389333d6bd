import os
import pty
import re
from pathlib import Path

import pytest
import typer

from recrawl import __version__
from recrawl.cli.app import app
from tests.support.commands import invoke, spawn
from tests.support.server import Reply

COMMANDS = typer.main.get_command(app).commands
SAMPLE = re.compile(r'(recrawl_[a-z_]+)(\{(?:[a-z]+="(?:[^"\\\n]|\\.)*",?)+\})? (-?[0-9.e+-]+)')


def test_version(capsys):
    assert invoke(capsys, "--version") == (0, f"recrawl {__version__}\n", "")


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_an_example_and_is_in_the_manual(capsys, name):
    assert re.search(rf"^ +recrawl (-q )?{name}\b", invoke(capsys, name, "--help").out, re.MULTILINE)
    manual = (Path(__file__).parents[2] / "docs/commands.md").read_text()
    flags = [param.opts[0] for param in COMMANDS[name].params if param.opts[0].startswith("--")]
    assert [word for word in (f"recrawl {name}", *flags) if word not in manual] == []


def test_the_shell_completes_source_names(things):
    asked = {"_RECRAWL_COMPLETE": "complete_bash", "COMP_WORDS": "recrawl run th", "COMP_CWORD": "2"}
    with spawn(env=os.environ | asked) as process:
        assert process.communicate(timeout=60)[0].split() == ["things"]


def test_status_puts_the_worst_first_and_survives_a_bad_file(recrawl, things, server, make_source):
    recrawl("run", "things")
    server.route("/down", Reply("[red]oops[/nothing] :smile: \x1b]0;title\x07", 500))
    down = make_source(f"{{api: {{url: '{server.url}/down'}}, key: id, fields: {{id: {{}}}}}}", "zed")
    down.path.with_name("typo.yml").write_text("apy: {}")
    recrawl("run", "zed")
    states = [(each["source"], each["state"]) for each in recrawl("status", "--json").json()]
    assert states == [("typo", "broken"), ("zed", "failing"), ("things", "ok")]
    for result in (recrawl("status"), recrawl("status", "zed")):
        assert result.status == 0 and "[red]oops[/nothing] :smile:" in result.out and "\x1b" not in result.out
    assert "3 active rows" in recrawl("status", "things").out


def test_a_folder_without_sources_is_named(recrawl, monkeypatch, tmp_path):
    monkeypatch.setenv("RECRAWL_SOURCES", str(tmp_path))
    result = recrawl("status")
    assert result.status == 2 and f"no source files in {tmp_path}" in result.err


def test_why(recrawl, things):
    recrawl("run", "things")
    found = recrawl("why", "things", "1")
    assert found.status == 0 and "active" in found.out
    missing = recrawl("why", "things", "99", "--json")
    assert (missing.status, missing.json()["found"]) == (1, False)


def test_metrics_are_well_formed(recrawl, things, make_source):
    recrawl("run", "things")
    idle = make_source("site: {seeds: [https://example.com/]}", "idle")
    idle.path.with_name('a"b\\c.yml').write_text("apy: {}")
    samples, family, families = {}, None, []
    for line in recrawl("metrics").out.splitlines():
        if line.startswith("# TYPE"):
            families.append(family := line.split()[2])
        elif not line.startswith("# HELP"):
            name, labels, value = SAMPLE.fullmatch(line).groups("")
            assert name == family and name + labels not in samples
            samples[name + labels] = float(value)
    assert len(families) == len(set(families))
    assert samples['recrawl_active_rows{source="things"}'] == 3
    assert samples['recrawl_last_run_outcomes{source="things",outcome="fetched"}'] == 3
    assert samples['recrawl_state{source="idle",state="new"}'] == 1
    assert samples[r'recrawl_source_file_valid{source="a\"b\\c"}'] == 0


@pytest.mark.slow
def test_reset_keeps_the_rows_and_asks_only_a_terminal(recrawl, things, sql):
    recrawl("run", "things")
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    with spawn("reset", "things", stdin=theirs) as process:
        assert "Go on?" in process.communicate(timeout=60)[1]
    os.close(ours)
    os.close(theirs)
    assert recrawl("reset", "things", "--trust").status == 0
    assert sql("SELECT count(*) FROM crawl_checkpoints") == [(1,)]
    assert recrawl("reset", "things").status == 0
    assert sql("SELECT (SELECT count(*) FROM crawl_checkpoints), count(*) FROM things") == [(0, 3)]


def test_prune(recrawl, things, sql):
    recrawl("run", "things")
    assert recrawl("prune").out == "Nothing to drop.\n"
    sql(
        "INSERT INTO job_runs (source, schedule_window, mode, status, started_at) "
        "SELECT 'things', '', 'full', 'failed', '2001-01-01' FROM generate_series(1, 60)"
    )
    assert recrawl("prune").out == "Dropped 10 runs.\n"


def test_a_database_error_is_one_line(recrawl, things, sql):
    recrawl("run", "things")
    sql("REVOKE SELECT ON job_runs FROM tester")
    result = recrawl("status")
    assert result.status == 1 and result.err.endswith("permission denied for table job_runs\n")
