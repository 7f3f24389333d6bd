import socket
import sqlite3
import subprocess
import time

import pytest

from demo.ports import reserved_port
from tests.support.programs import program

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def datasette(tmp_path_factory):
    path = tmp_path_factory.mktemp("datasette") / "shop.db"
    with sqlite3.connect(path) as db:
        db.execute("CREATE TABLE goods (code TEXT PRIMARY KEY, price REAL, note TEXT, updated_at TEXT)")
        rows = [(f"{n:05}", n / 4, None, f"2024-03-{n % 28 + 1:02} 08:00:00") for n in range(2300)]
        db.executemany("INSERT INTO goods VALUES (?, ?, ?, ?)", rows)
        db.execute("CREATE TABLE few AS SELECT price, updated_at FROM goods LIMIT 3")
    port = reserved_port()
    process = subprocess.Popen([program("datasette"), path, "--port", str(port)], stderr=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with socket.socket() as attempt:
                if attempt.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/shop"
    finally:
        process.terminate()
        process.wait()


@pytest.mark.parametrize("query", ["", "?_shape=objects", "?_shape=array"])
def test_a_table_needs_no_edit(datasette, drafted, query):
    source, rows = drafted(f"{datasette}/goods.json{query}")
    assert [row["code"] for row in rows] == [f"{n:05}" for n in range(2300)]
    assert (source.key, source.api.params["updated_at__gte"]) == (("code",), "${since}")
    assert source.api.cursor.format == "%Y-%m-%d %H:%M:%S"


def test_a_small_table_is_ready_to_grow(datasette, drafted):
    source, rows = drafted(f"{datasette}/few.json")
    assert (source.key, source.api.paginate.next, len(rows)) == (("rowid",), "next_url", 3)


def test_a_csv_export_is_not_cut_off(datasette, drafted):
    assert len(drafted(f"{datasette}/goods.csv")[1]) == 2300
