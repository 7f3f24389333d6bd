"""What well-behaved worlds cost before and after an upgrade: `python -m tests.worlds.costs 0-399`.

Each is played three times: by the last release, by this code, and by the release until its first run is over.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace

from tests.support.release import unpack_release
from tests.worlds.__main__ import plans, play, with_fixed_hashes
from tests.worlds.oracle import Violation
from tests.worlds.stage import SET_CLOCK, Answer, Stage
from tests.worlds.steps import steps_of
from tests.worlds.user import NAME, User

COMMANDS = """
import contextlib, datetime, io, json, os, sys, time_machine, recrawl.cli
for line in sys.stdin:
    now, os.environ["WORLD_CURRENCY"], *sys.argv[1:] = json.loads(line)
    out, err, status = io.StringIO(), io.StringIO(), 0
    with time_machine.travel(datetime.datetime.fromisoformat(now)):
        try:
            with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
                recrawl.cli.main()
        except SystemExit as end:
            status = end.code or 0
    print(json.dumps([status, out.getvalue(), err.getvalue()]), flush=True)
"""


class Upgrade(Stage):
    can_verify = False

    def costs(self, release, plan, released_runs):
        """Each run's mode and requests, up to any Violation, and that."""
        self._release, self._released_runs, self._runs = release, released_runs, []
        self._worlds = 0  # The release refuses a database that has been migrated.
        ending = play(self, plan)
        return self._runs, ending if isinstance(ending, Violation) else None

    def recrawl(self, now, *arguments):
        before = len(self.server.log)
        answer = (self._released if len(self._runs) < self._released_runs else self._current)(now, *arguments)
        if arguments[0] == "run" and answer.out:
            self._runs.append((answer.json()["mode"], len(self.server.log) - before))
        return answer

    def _released(self, now, *arguments):
        self.sql(SET_CLOCK, now)
        command = [now.isoformat(), os.environ["WORLD_CURRENCY"], *arguments]
        print(json.dumps(command), file=self._release.stdin, flush=True)
        return Answer(*json.loads(self._release.stdout.readline()))

    def _current(self, now, *arguments):
        """The recount has a benchmark of its own."""
        path = self.sources / f"{NAME}.yml"
        if "api" in (file := json.loads(path.read_text())):
            path.write_text(json.dumps(file | {"api": file["api"] | {"recount": False}}))
        return super().recrawl(now, *arguments)


def left_alone(plan):
    """Without the user's edits, which the release did not always act on. None if the source misbehaves."""
    steps = steps_of(User, plan.world_class)
    roles = {entry: steps[entry.partition("/")[0]].role for entry in plan.script}
    if plan.kind == "streams" or "trouble" in roles.values():
        return None
    return replace(plan, script=tuple(entry for entry in plan.script if roles[entry] != "user"))


def main():
    with_fixed_hashes()
    tally, requests = Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder, Upgrade(folder) as stage:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        environment = os.environ | {"PYTHONPATH": str(unpack_release(stage.folder / "release"))}
        with subprocess.Popen([sys.executable, "-c", COMMANDS], env=environment, **pipes) as release:
            for plan in filter(None, (left_alone(plan) for _, plan in plans(sys.argv[1:]))):
                old, _ = stage.costs(release, plan, sys.maxsize)  # It counts until the release goes wrong.
                if len(old) < 2:
                    tally["too short with the release"] += 1
                    continue
                (new, fault), (upgraded, later) = (stage.costs(release, plan, runs) for runs in (0, 1))
                played = {"release": old, "now": new[: len(old)], "upgraded": upgraded[: len(old)]}
                spent = {name: sum(count for _, count in runs) for name, runs in played.items()}
                requests.update(spent)
                is_dearer = max(spent.values()) > spent["release"]
                tally["failed" if fault or later else "dearer" if is_dearer else "no dearer"] += 1
                if fault or later or is_dearer:
                    print(f'"{plan}"', fault or later or "", *played.items(), sep="\n    ", flush=True)
    print(f"worlds: {dict(tally)}\nrequests: {dict(requests)}")
    return 1 if tally["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
