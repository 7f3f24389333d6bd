"""The last release's `recrawl` command, taken from this repository's history."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.programs import ROOT

RELEASE = "a8da424"
# One process for all commands, as importing is most of a short run's cost.
COMMANDS = """
import contextlib, json, os, sys, recrawl.cli
assert recrawl.__file__.startswith(os.environ["PYTHONPATH"])
for line in sys.stdin:
    os.environ["RECRAWL_DATABASE_URL"], *sys.argv[1:] = json.loads(line)
    with contextlib.suppress(SystemExit):
        recrawl.cli.main()
    sys.stdout.flush()
"""


def unpack_release(folder):
    """Returns what to put on PYTHONPATH."""
    archive = subprocess.run(["git", "archive", RELEASE, "include", "sql"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy lacks the commit {RELEASE}; `git fetch --unshallow` gets it")
    folder.mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder / "include"


@contextmanager
def released_runs(folder):
    """Gives `run(database_url, name, *options)`, which returns the run's JSON."""
    code = unpack_release(folder)
    with subprocess.Popen(
        [sys.executable, "-c", COMMANDS],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(code)},
    ) as process:

        def run(database_url, *arguments):
            print(
                json.dumps([database_url, "-q", "run", *arguments, "--json"]), file=process.stdin, flush=True
            )
            return json.loads(process.stdout.readline())

        yield run
