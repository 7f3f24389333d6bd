"""Names in the source file that no record has had, though records have one that is nearly the same.

A name that finds nothing is no fault by itself, as many APIs leave out what is empty.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from recrawl.records.extract.paths import steps_of
from recrawl.records.markers import CONDITION, markers
from recrawl.records.shapes.columns import path_from
from recrawl.records.shapes.learning import claimed_paths, path_of
from recrawl.records.shapes.spellings import fold
from recrawl.source import Source

# Shorter words are too often a letter apart.
SHORTEST_WITH_A_TYPO = 4


class Named(NamedTuple):
    path: str
    key: str  # of the source file


def named_paths(source: Source) -> list[Named]:
    """Those whose absence would go unnoticed. Files with headers are checked as they are read."""
    if not source.api or source.api.format not in ("json", "jsonl"):
        return []
    named = [
        Named(path, f"fields.{name}")
        for name, field in source.layout.declared.items()
        if (path := path_of(name, field))
        and not (field.required or field.may_vanish or name in source.key_fields)
    ]
    named += [
        Named(child.layout.records, f"children.{name}") for name, child in source.layout.children.items()
    ]
    return named + [Named(path, CONDITION) for path in markers(source).values()]


def misspellings(source: Source, met: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each such path, and what to tell of it. `met` are the paths that the table's records have had."""
    named, claimed = named_paths(source), claimed_paths(source)
    tested = {each.path for each in named if each.key == CONDITION}
    known = {steps_of(path): path for path in sorted(met) if path_from(steps_of(path)) == path}
    for path, key in named:
        steps = steps_of(path)
        lacking = next((steps[:at] for at in range(1, len(steps) + 1) if steps[:at] not in known), None)
        if lacking is None or "||" in path:
            continue
        # What the file reads beside it is no misspelling, but a condition may well test a stored field.
        read, is_list = tested if key == CONDITION else claimed, key.startswith("children.")
        beside = (each for each, other in known.items() if each[:-1] == lacking[:-1] and other not in read)
        if meant := next((each for each in beside if _is_near(lacking[-1], each[-1], is_list)), None):
            message = (
                f"`{key}` reads `{path_from(lacking)}`, which no record has had, but records have "
                f"`{known[meant]}`. Correct it, or write `@.{path}` if it is meant as it is."
            )
            yield path, message


def _is_near(name: str, other: str, is_list: bool) -> bool:
    """Another first or last letter makes another word too often, as in `count` and `county`."""
    short, long = sorted((fold(name), fold(other)), key=len)
    if short == long or (is_list and long == f"{short}s"):
        return True
    if len(long) < SHORTEST_WITH_A_TYPO or not (short + long).isalpha():
        return False
    swapped = {long[:at] + long[at + 1] + long[at] + long[at + 2 :] for at in range(len(long) - 1)}
    dropped = {long[:at] + long[at + 1 :] for at in range(1, len(long) - 1)}
    return short in swapped | dropped
