"""Play worlds: `python -m tests.worlds 0-1999`, or one plan with `python -m tests.worlds "api 3: run"`."""

import argparse
import os
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress

from tests.worlds.oracle import Violation
from tests.worlds.plan import Plan, draw, shrink
from tests.worlds.stage import Stage
from tests.worlds.user import User


def main():
    parser = argparse.ArgumentParser(description="Check that tables are right or loud in generated worlds.")
    parser.add_argument("worlds", nargs="+", help="seeds, ranges of seeds such as 0-99, or plans")
    parser.add_argument("--shrink", action="store_true", help="make each failing world as small as it gets")
    parser.add_argument("--verbose", "-v", action="store_true", help="print each step and what recrawl said")
    options = parser.parse_args()
    with_fixed_hashes()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    began, endings = time.monotonic(), Counter()
    with tempfile.TemporaryDirectory() as folder, Stage(folder) as stage, suppress(KeyboardInterrupt):
        for label, plan in plans(options.worlds):
            ending = play(stage, plan, options.verbose)
            if isinstance(ending, Violation):
                if options.shrink:
                    plan = shrink(
                        plan, lambda p, kind=ending.kind: getattr(play(stage, p), "kind", "") == kind
                    )
                    ending = play(stage, plan)
                print(f'FAILED {label}"{plan}"\n    {ending}', flush=True)
            endings["failed" if isinstance(ending, Violation) else ending] += 1
            if endings.total() % 25 == 0:
                print(f"{endings.total():,} worlds so far", file=sys.stderr, flush=True)
    counts = ", ".join(f"{count:,} {ending}" for ending, count in endings.most_common())
    print(f"{endings.total():,} worlds in {time.monotonic() - began:,.0f} s: {counts}")
    return 1 if endings["failed"] else 0


def with_fixed_hashes():
    if os.environ.get("PYTHONHASHSEED") != "0":
        # The order of a set must not decide the order of requests.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONHASHSEED": "0"})


def plans(arguments):
    for argument in arguments:
        if seeds := re.fullmatch(r"(\d+)(?:-(\d+))?", argument):
            yield from ((f"{n} ", draw(n)) for n in range(int(seeds[1]), int(seeds[2] or seeds[1]) + 1))
        else:
            yield "", Plan.parse(argument)


def play(stage, plan, verbose=False):
    """How the world ended, or the Violation."""

    def tell(text):
        if verbose and text:
            print(text.replace(stage.server.url, ""), flush=True)

    stage.clear()
    world = plan.world_class(plan.size, plan.traits, stage.server.url)
    stage.server.fallback = world.answer
    user = User(stage, world, tell)
    tell(str(plan))
    try:
        user.play(plan.script)
    except Violation as violation:
        return violation
    return user.oracle.ending


if __name__ == "__main__":
    sys.exit(main())
