"""Sites that real software serves and builds."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import requests

from demo.waiting import wait_until
from tests.support.apache import Apache
from tests.support.commands import invoke
from tests.support.nginx import Nginx
from tests.support.programs import postgresql_docs, program

pytestmark = pytest.mark.slow


@pytest.fixture
def run(capsys, database_url, monkeypatch):
    monkeypatch.setenv("RECRAWL_DATABASE_URL", database_url)

    def run(*arguments):
        result = invoke(capsys, "run", "things", "--json", *arguments)
        assert result.status == 0, result.err
        return result.json()

    return run


@pytest.fixture
def manual():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield shutil.copytree(postgresql_docs(), Path(folder) / "html")


def hits_of(server, count):
    """A server logs a request only after it has answered."""
    hits = []
    wait_until(lambda: hits.extend(server.take_log()) or len(hits) >= count, "the access log", every=0.02)
    return hits


@pytest.mark.parametrize(
    "make_server", [lambda *where: Nginx(*where, "gzip on;"), Apache], ids=["nginx", "apache"]
)
def test_one_seed_finds_what_wget_finds(make_server, manual, tmp_path, make_source, run, sql):
    with make_server(manual, tmp_path / "server") as server:
        seed = f"{server.url}/index.html"
        assert requests.get(seed, timeout=30).headers["Content-Encoding"] == "gzip"
        spider = [program("wget"), "--spider", "--recursive", "--level=inf", "--quiet", "--no-proxy", seed]
        subprocess.run(spider, cwd=tmp_path, check=False)
        found = {hit.path for hit in server.take_log() if hit.status == 200 and hit.path.endswith(".html")}

        def titles():
            rows = sql("SELECT source_url, title FROM things WHERE is_active")
            return {url.removeprefix(server.url): title for url, title in rows}

        make_source(f"site: {{seeds: {seed}}}\nfields: {{title: {{css: title}}}}")
        hits_of(server, run()["requests"])
        assert titles().keys() == found
        assert len(found) > 1100

        second = run("--mode", "full")
        statuses = [hit.status for hit in hits_of(server, second["requests"]) if hit.path in found]
        assert (statuses, second["outcomes"]["not_modified"]) == ([304] * len(found), len(found))

        edited = manual / "sql-select.html"
        edited.write_text(edited.read_text().replace("<title>SELECT</title>", "<title>Edited</title>"))
        (manual / "sql-abort.html").unlink()
        rows = run("--mode", "full")["rows"]
        assert (rows["updated"], rows["deleted"], titles()["/sql-select.html"]) == (1, 1, "Edited")
        assert titles().keys() == found - {"/sql-abort.html"}


def test_mkdocs_builds_change_no_row_and_the_alert_names_lastmod(tmp_path, make_source, run, sql):
    (tmp_path / "docs").mkdir()
    for number in range(30):
        (tmp_path / "docs" / f"page{number}.md").write_text(f"# Page {number}\n\nText {number}.\n")

    def build(days_ago):
        built_at = int(time.time()) - days_ago * 86400
        environment = os.environ | {"SOURCE_DATE_EPOCH": str(built_at)}
        subprocess.run([program("mkdocs"), "build", "--quiet"], cwd=tmp_path, env=environment, check=True)
        for file in (tmp_path / "site").rglob("*"):
            os.utime(file, (built_at, built_at))

    with Nginx(tmp_path / "site", tmp_path / "server") as server:
        (tmp_path / "mkdocs.yml").write_text(f"site_name: Manual\nsite_url: {server.url}/\n")
        make_source(f"site: {{sitemaps: {server.url}/sitemap.xml}}\nfields: {{text: {{css: '[role=main]'}}}}")
        build(days_ago=9)
        assert run()["rows"]["inserted"] == 30
        build(days_ago=8)
        report = run()
        assert (report["rows"]["updated"], report["outcomes"]["same_hash"]) == (0, 30)
        assert ["lastmod" in alert["message"] for alert in report["alerts"]] == [True]

        (tmp_path / "docs" / "page7.md").write_text("# Page 7\n\nEdited.\n")
        build(days_ago=7)
        assert run()["rows"]["updated"] == 1
        assert sql("SELECT source_url FROM things WHERE text LIKE '%Edited.'") == [(f"{server.url}/page7/",)]
