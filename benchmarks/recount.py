"""How many requests the recount needs to find scattered deletes, where a full pass reads every page."""

import argparse
import random
import tempfile
import time
from bisect import bisect_left, bisect_right
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psycopg

from benchmarks import tables
from recrawl.engine.engine import Engine
from recrawl.engine.request import RunRequest
from recrawl.source import load_source
from recrawl.store.cluster import Cluster
from tests.support.server import Seen, Server

PAGE, FIRST_LOAD_PAGE, DELETES = 100, 5_000, 20
FIRST_SECOND = int(datetime(2025, 1, 1, tzinfo=UTC).timestamp())
SOURCE = """
api:
  url: {url}/records
  params: {{since: "${{since}}", offset: "${{page}}"{until}}}
  records: items
  total: total
  paginate: {{token: next}}
  cursor: {{field: updated_at, format: epoch}}
  recount: {recount}
http: {{delay: 0s}}
key: id
fields: {{id: {{type: integer}}, updated_at: {{type: timestamp, format: epoch}}}}
"""
UNTIL = ', until: "${until}"'


class Api:
    """Oldest first. The records come in bursts, so that many share a second."""

    def __init__(self, size: int) -> None:
        chance, second = random.Random(1), FIRST_SECOND
        self.ids = list(range(size))
        self.seconds = [second := second + chance.choice((0, 0, 1, 1, 5, 60)) for _ in self.ids]
        self.page = FIRST_LOAD_PAGE

    def delete(self, chance: random.Random) -> None:
        for place in sorted(chance.sample(range(len(self.ids)), DELETES), reverse=True):
            del self.ids[place], self.seconds[place]

    def answer(self, seen: Seen) -> dict[str, Any]:
        first = bisect_left(self.seconds, int(seen.query.get("since", 0)))
        end = bisect_right(self.seconds, int(seen.query.get("until", 2**40)))
        offset = int(seen.query.get("offset", 0))
        places = range(first, end)[offset : offset + self.page]
        return {
            "items": [{"id": self.ids[place], "updated_at": self.seconds[place]} for place in places],
            "total": end - first,
            "next": offset + self.page if first + offset + self.page < end else None,
        }


def measure(size: int, folder: Path, database_url: str, server: Server) -> bool:
    api, chance, rows = Api(size), random.Random(2), []
    server.route("/records", api.answer)

    def run(label: str, *, until: str = UNTIL, recount: bool = True) -> None:
        (folder / "records.yml").write_text(SOURCE.format(url=server.url, until=until, recount=recount))
        source, began = load_source("records", folder), time.monotonic()
        server.log.clear()
        with Engine(source, database_url) as engine:
            report = engine.run(RunRequest.parse(source))
        seconds = f"{time.monotonic() - began:.1f}"
        rows.append([label, report.mode, f"{len(server.log):,}", str(report.rows["deleted"]), seconds])

    for name, until in (("since and until", UNTIL), ("since alone", "")):
        api.page = FIRST_LOAD_PAGE
        run(f"**{name}:** load, in pages of {FIRST_LOAD_PAGE:,}", until=until)
        api.page = PAGE
        run("unchanged, with `recount: false`", until=until, recount=False)
        run("unchanged", until=until)
        api.delete(chance)
        for label in (f"after {DELETES} deletes", "the run after that", "unchanged"):
            run(label, until=until)
    print(f"{size:,} records in pages of {PAGE}: a full pass is {-(-size // PAGE):,} requests.\n")
    print(tables.table(["run", "mode", "requests", "rows flagged", "wall s"], rows))
    with psycopg.connect(database_url) as db:
        return [key for (key,) in db.execute("SELECT id FROM records WHERE is_active ORDER BY 1")] == api.ids


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.recount", description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    size = parser.parse_args().records
    with tempfile.TemporaryDirectory() as folder, Server() as server:
        cluster = Cluster(Path(folder) / "postgres")
        try:
            is_right = measure(size, Path(folder), cluster.start(), server)
        finally:
            cluster.stop()
    print("The table equals the API." if is_right else "THE TABLE IS WRONG.")
    return not is_right


if __name__ == "__main__":
    raise SystemExit(main())
