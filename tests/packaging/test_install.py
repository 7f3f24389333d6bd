"""recrawl, installed outside its checkout."""

import json
import shutil
import subprocess

import pytest

from tests.support.programs import program

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

SOURCE = "schedule: manual\napi: {{url: '{url}/things'}}\nhttp: {{delay: 0s}}\nkey: id\nfields: [id]\n"


def wheel(checkout):
    # By way of the source archive, which has to carry sql/ as well.
    subprocess.run([program("uv"), "build", "--quiet", "--out-dir", "../dist"], cwd=checkout, check=True)
    shutil.rmtree(checkout)
    return next((checkout.parent / "dist").glob("*.whl")).as_uri()


def git_url(checkout):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Everything"]):
        subprocess.run([*git, *command], cwd=checkout, check=True, capture_output=True)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_command_works_without_airflow_and_the_dags_with_it(
    package, checkout, environment, server, database_url, sql
):
    address = package(checkout)
    environment.install(f"recrawl @ {address}")
    assert "airflow" not in environment.run("uv", "pip", "freeze").replace(address, "")
    environment.variables["AIRFLOW_CONN_RECRAWL_WAREHOUSE"] = database_url
    server.route("/things", [{"id": "a"}, {"id": "b"}])
    environment.run("recrawl", "init", "things", f"{server.url}/things")
    (environment.project / "include/sources/things.yml").write_text(SOURCE.format(url=server.url))

    assert json.loads(environment.run("recrawl", "run", "things", "--json"))["rows"]["inserted"] == 2

    environment.install(f"recrawl[airflow] @ {address}")
    server.route("/things", [{"id": "a"}, {"id": "b"}, {"id": "c"}])
    environment.run("airflow", "db", "migrate")
    environment.run("airflow", "dags", "test", "recrawl_things")
    assert sql("SELECT id FROM things ORDER BY id") == [("a",), ("b",), ("c",)]
    assert sql("SELECT status FROM job_runs") == [("succeeded",), ("succeeded",)]
