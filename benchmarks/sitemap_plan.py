"""The sitemap workload: a first plan, then a second."""

import random
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.contest import RECRAWL, Contender, Pass, Workload
from benchmarks.lab import HERE, Lab
from benchmarks.sitemap_data import CHILD, write_sitemaps
from benchmarks.tools import cached, moment, peer, write_truth

URLS = 1_000_000
PEERS = ("floor",)
COLUMNS = {"path": "text", "lastmod": "text"}
SOURCE = """
site:
  sitemaps: [ORIGIN/sitemap.xml]
fields:
  name: {css: h1}
"""
DESCRIPTION = """\
An index of sitemaps of up to 50,000 URLs. Before the second plan 1% of the `lastmod`s move, in all of them.
No page is requested: recrawl takes its lock, plans and lets go, so at the second plan every URL is still
queued. The floor is lxml into `COPY`, into a table keyed by URL, and one `MERGE`."""
_AISLES = ("garden", "kitchen", "lighting", "office", "outdoor", "storage", "tools")


def entries(size: int, day: int) -> Iterator[tuple[str, str]]:
    """Not in the order of their URLs, as few sitemaps are."""
    moved = set(random.Random(1).sample(range(size), size // 100)) if day else set()
    for number in range(size):
        slug = f"{number * 2_654_435_761 % 2**32:08x}"
        path = f"/product/{_AISLES[number % len(_AISLES)]}/{slug}-item-{number}"
        yield path, moment(int(number in moved), number % 86_400)


def write_two_states(folder: Path, size: int) -> None:
    for day in (0, 1):
        write_truth(folder / f"{day}", entries(size, day))


def workload(lab: Lab, scale: float) -> Workload:
    size = max(round(URLS * scale), 1)
    data, passes = cached(write_two_states, size), []
    for day, name in enumerate(("first plan", "second plan")):
        served, truth = lab.folder / f"sitemap-{size}-{day}", data / f"{day}"
        with truth.open() as lines:
            write_sitemaps(served, lab.origin, map(str.split, lines), day, min(CHILD, size // 4 + 1))
        passes.append(Pass(name, served, truth))
    select = f"SELECT replace(url, '{lab.origin}', '') AS path, lastmod"
    contenders = {
        RECRAWL: Contender(
            [sys.executable, str(HERE / "plan_only.py"), "sitemap"],
            f"{select} FROM crawl_urls WHERE wanted IS NOT NULL",
        ),
        "floor": Contender(
            peer("sitemap_floor.py", f"{lab.origin}/sitemap.xml"), f"{select} FROM urls WHERE due"
        ),
    }
    source = SOURCE.replace("ORIGIN", lab.origin)
    return Workload("sitemap", DESCRIPTION, size, "URL", source, COLUMNS, passes, contenders)
