"""Where the pages of a site end up when 1% of them change before each run."""

import json
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import tables
from benchmarks.contest import Options, measure_recrawl, move_in, recrawl_run
from benchmarks.lab import Lab
from benchmarks.sitemap_data import write_sitemaps
from benchmarks.tools import moment, publish, write_truth

PAGES = 50_000
BUCKETS = ("not_due", "cache_hit", "not_modified", "same_hash", "fetched")
# The sections of each hundred pages.
MIXED = ["product"] * 84 + ["brand"] * 6 + ["guide"] * 8 + ["offer"] * 2
HONEST = ["product"] * 100
SOURCE = """
  cache: {backend: sqlite, ttl: [{match: /brand/, ttl: 1d}]}
site:
  sitemaps: [ORIGIN/sitemap.xml]
  revisit: [{match: '/(brand|guide|offer)/', every: 1ms}]
fields:
  price: {css: .price, type: integer, required: true}
"""
DESCRIPTION = """\
The mixed site is 84% products with an honest `lastmod`. The rest have none and are due at every run: 6% are
in the response cache, 8% answer 304, and 2% carry an advert that always changes. The changes fall on any page
but the cached ones. The number of requests follows from these shares. The honest site is all products."""


@dataclass
class Round:
    report: dict[str, Any]
    changed: int
    requests: int
    listings: int
    audited: int
    wrong: int


def simulate(lab: Lab, sections: list[str], size: int, options: Options) -> list[Round]:
    """The first crawl, and two runs after it."""
    paths = [f"/{sections[number % 100]}/{number}.html" for number in range(size)]
    changeable = [path for path in paths if not path.startswith("/brand/")]
    versions: dict[str, int] = {}
    rounds = []
    with tempfile.TemporaryDirectory(dir=lab.folder) as folder:
        home = move_in(lab, Path(folder), "buckets", SOURCE.replace("ORIGIN", lab.origin))
        served = home / "site"
        for section in set(sections):
            (served / section).mkdir(parents=True)
        lab.serve(served)
        for day in range(3):
            changed = random.Random(day).sample(changeable, size // 100) if day else paths
            versions |= dict.fromkeys(changed, day)
            _publish(served, lab.origin, versions, day)
            run = measure_recrawl(lab, recrawl_run("buckets"), home, options, "buckets", day + 1)
            rows = (
                f"SELECT replace(source_url, '{lab.origin}', '') AS path, price FROM buckets WHERE is_active"
            )
            truth = write_truth(home / "truth", versions.items())
            wrong = lab.wrong_rows(rows, {"path": "text", "price": "bigint"}, truth)
            [(details,)] = lab.sql("SELECT details FROM job_runs ORDER BY id DESC LIMIT 1")
            listings = sum(not hit.path.endswith(".html") for hit in run.hits)
            audited = details.get("audited", 0)
            rounds.append(
                Round(json.loads(run.output), len(changed), len(run.hits), listings, audited, wrong)
            )
    return rounds


def _publish(served: Path, origin: str, versions: dict[str, int], day: int) -> None:
    """A page's price is the day of its last change."""
    for path, version in versions.items():
        if version == day or path.startswith("/offer/"):
            page = (
                f'<title>{path}</title><h1>{path}</h1><p class="price">{version}</p><aside>Ad {day}</aside>'
            )
            publish(served / path[1:], page, day)
    entries = ((path, moment(v) if path.startswith("/product/") else None) for path, v in versions.items())
    write_sitemaps(served, origin, entries, day)


def report(lab: Lab, scale: float, options: Options) -> tuple[str, bool]:
    size, rows, is_right = max(round(PAGES * scale), 100), [], True
    for name, sections in (("mixed", MIXED), ("honest", HONEST)):
        rounds = simulate(lab, sections, size, options)
        is_right &= not any(run.wrong for run in rounds)
        rows += [
            [
                f"{name}, run {number}",
                *(f"{run.report['outcomes'][bucket]:,}" for bucket in BUCKETS),
                f"{run.report['suppression_ratio']:.4f}",
                f"{run.requests:,}",
                f"{run.changed:,} + {run.listings} + {run.audited:,}",
                run.wrong,
            ]
            for number, run in enumerate(rounds[1:], 2)
        ]
    header = ["site", *BUCKETS, "suppression", "requests", "changed + listings + audit", "wrong rows"]
    return f"## buckets: {size:,} pages\n\n{DESCRIPTION}\n\n{tables.table(header, rows)}", is_right
