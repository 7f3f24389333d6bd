"""What can be wrong with a source file, and where."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from recrawl.errors import UsageError

KeyPath = tuple[str | int, ...]


class SourceError(UsageError):
    """A source cannot be loaded. Each line of the message is `file:line: key: problem and fix`."""


class Place(NamedTuple):
    path: Path
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class Problem(ValueError):
    """Raised while validating; `at` leads from the value being validated to the key at fault."""

    def __init__(self, message: str, *at: str | int) -> None:
        super().__init__(message)
        self.at: KeyPath = at


def nearest(word: str, choices: Iterable[str]) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word[:100].lower(), by_lower, n=1)
    return by_lower[close[0]] if close else None


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The closest valid word, or all of them when none is close."""
    valid = list(choices)
    close = nearest(word, valid)
    return f"did you mean `{close}`?" if close else f"choose from {', '.join(valid)}"


def dotted(keys: KeyPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")
