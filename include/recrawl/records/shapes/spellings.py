"""Files spell one column in several ways, such as `Unit Price` and `unit_price`."""

import re
import unicodedata
from collections import Counter
from typing import Any

from recrawl.records.extract.paths import steps_of
from recrawl.source import Source


def fold(name: str) -> str:
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", name).casefold())


def meaning(name: str) -> tuple[str, ...]:
    """1.5 kg is not 15 kg, -1 is not 1, A- is not A, and _id is not id."""
    return fold(name), *re.findall(r"(?:(?<!\S)-)?\d+|^_|-$", name.strip())


def as_learned(source: Source, records: list[Any]) -> list[Any]:
    """A file's records, with each column spelled as in the file that it was learned from."""
    if not (source.api and source.api.format in ("csv", "xlsx") and source.layout.learned):
        return records
    known = {step for each in source.layout.learned.values() for step in steps_of(each.path or "")[:1]}
    keys = set().union(*(record for record in records if isinstance(record, dict)))
    absent = {meaning(name): name for name in sorted(known - keys)}
    new = {key: meaning(key) for key in keys - known if isinstance(key, str)}
    times = Counter(new.values())
    names = {key: absent[folded] for key, folded in new.items() if folded in absent and times[folded] == 1}
    if not names:
        return records
    return [
        {names.get(key, key): value for key, value in record.items()} if isinstance(record, dict) else record
        for record in records
    ]
