import json
import logging
import textwrap
from dataclasses import dataclass

import pytest

from recrawl.cli.app import start


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The sources folder of an empty project, which is the working directory."""
    monkeypatch.chdir(tmp_path)
    for name in ("RECRAWL_SOURCES", "RECRAWL_DATABASE_URL", "AIRFLOW_CONN_RECRAWL_WAREHOUSE"):
        monkeypatch.delenv(name, raising=False)
    folder = tmp_path / "include" / "sources"
    folder.mkdir(parents=True)
    (folder / "_defaults.yml").write_text("http: {delay: 0s, retries: 0}\n")
    return folder


@pytest.fixture
def write(project):
    return lambda text, name="things": (project / f"{name}.yml").write_text(textwrap.dedent(text))


@pytest.fixture
def recrawl(project, monkeypatch, capsys):
    """Runs the command line in this process."""
    monkeypatch.setattr("signal.signal", lambda *_: None)
    logger = logging.getLogger("recrawl")
    level, handlers = logger.level, logger.handlers

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["recrawl", *arguments])
        with pytest.raises(SystemExit) as stop:
            start()
        return Ran(stop.value.code, *capsys.readouterr())

    yield run
    logger.setLevel(level)
    logger.handlers = handlers


@pytest.fixture
def drafted(recrawl):
    """`drafted(url)` runs `init`, and gives the source and all that its unedited file reads."""
    from recrawl.source import load_source

    def draft(url, *options):
        made = recrawl("init", "things", url, *options)
        assert made.status == 0, made.err
        shown = recrawl("preview", "things", "--json", "--limit", "0")
        assert shown.status == 0, made.out + shown.err
        assert ", 0 rejected" in shown.err, made.out + shown.err
        assert "to its end" not in shown.err, made.out + shown.err
        return load_source("things"), shown.lines

    return draft
