"""The `recrawl` command, in this process or as one of its own."""

import json
import logging
import signal
import subprocess
import sys
from typing import NamedTuple
from unittest.mock import patch

from recrawl.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


def invoke(capsys, *arguments):
    """Through the real entry point. What that sets for a whole process is put back."""
    logger = logging.getLogger("recrawl")
    signals = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    capsys.readouterr()
    with (
        patch.object(sys, "argv", ["recrawl", *map(str, arguments)]),
        patch.object(sys, "excepthook", sys.excepthook),
        patch.object(logger, "handlers", []),
    ):
        try:
            main()
        except SystemExit as end:
            return Result(end.code, *capsys.readouterr())
        finally:
            logger.setLevel(logging.NOTSET)
            for number, handler in signals.items():
                signal.signal(number, handler)


def spawn(*arguments, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-m", "recrawl", *arguments], **pipes | options)
