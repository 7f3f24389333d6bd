"""The long campaign: `python -m tests.chaos --faults 1000`."""

import argparse
import itertools
import logging
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from tests.chaos.episode import FAULTS, HTTP_FAULTS, PROCESS_FAULTS, Episode
from tests.chaos.sources import SOURCES
from tests.chaos.warehouse import Warehouse

EPISODE = (*FAULTS, *PROCESS_FAULTS, *HTTP_FAULTS * 3)


def main():
    parser = argparse.ArgumentParser(description="Load changing sources under faults, and check the tables.")
    parser.add_argument("--faults", type=int, default=1000, help="stop once so many have hit a live run")
    parser.add_argument("--seed", type=int, default=0, help="of the first episode; it also picks the source")
    options = parser.parse_args()
    logging.disable()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory() as folder,
        Warehouse(Path(folder, "postgres"), mount=True) as warehouse,
    ):
        return campaign(warehouse, Path(folder), options.faults, options.seed)


def campaign(warehouse, folder, faults, first_seed):
    began, hits, places, statuses, writes, failed = time.monotonic(), Counter(), set(), Counter(), 0, []
    for seed in itertools.count(first_seed):
        kind = list(SOURCES)[seed % len(SOURCES)]
        with Episode(warehouse, folder, kind, seed) as episode:
            try:
                episode.play(EPISODE)
            except Exception:
                failed.append(seed)
                traceback.print_exc()
            statuses += episode.statuses()
        hits.update({(fault, kind): count for fault, count in episode.hits.items()})
        places.update(episode.places)
        writes += episode.oracle.writes
        verdict = "FAILED" if seed in failed else "sound"
        print(f"seed {seed} ({kind}): {verdict}; {hits.total():,} faults so far", file=sys.stderr)
        if hits.total() >= faults or not episode.hits:
            break

    print(f"{'fault':28}", *(f"{kind:>12}" for kind in (*SOURCES, "all")))
    for fault in FAULTS:
        counts = [hits[fault, kind] for kind in SOURCES]
        print(f"{fault:28}", *(f"{count:12,}" for count in (*counts, sum(counts))))
    print(
        f"\n{hits.total():,} faults in {seed - first_seed + 1} episodes and {time.monotonic() - began:,.0f} s"
    )
    print(f"workers were struck before {len(places)} different queries; {writes:,} writes were judged")
    print("runs:", ", ".join(f"{count:,} {status}" for status, count in statuses.most_common()))
    print("full disk:", "a real one, on tmpfs" if warehouse.has_own_disk else "SQLSTATE 53100 from triggers")
    print("seeds that failed:", ", ".join(map(str, failed)) or "none")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
