"""The commands that alerts suggest."""

import shlex
from collections.abc import Sequence


def command(*words: str) -> str:
    """Safe to paste into a shell, whatever a fetched URL holds."""
    return shlex.join(("recrawl", *words))


def look_into(source: str, samples: Sequence[str]) -> str:
    return command("why", source, samples[0]) if samples else command("status", source)
