"""A register of companies, as the pages of a JSON API."""

import json
import random
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path

from benchmarks.tools import moment, publish, write_truth

Record = dict[str, object]

PAGE = 1000
COLUMNS = {
    "id": "bigint",
    "business_no": "text",
    "name": "text",
    "email": "text",
    "city": "text",
    "status": "text",
    "employees": "bigint",
    "revenue": "numeric",
    "is_public": "boolean",
    "updated_at": "timestamptz",
}
_WORDS = (
    "Alder",
    "Basalt",
    "Cobalt",
    "Delta",
    "Ember",
    "Fjord",
    "Granite",
    "Harbour",
    "Iris",
    "Juniper",
    "Kite",
)
_TRADES = ("Logistics", "Foods", "Engineering", "& Sons", "Textiles", "Software", "Holdings")
_CITIES = ("Seoul", "Zürich", "Lagos", "São Paulo", "Toronto", "Osaka", "Lyon", "Pune", "Oslo")
_STATUSES = ("active", "active", "active", "dormant", "closed")


def company(number: int, day: int = 0) -> Record:
    """As it was last changed, on that day."""
    mixed = (number * 2_654_435_761 + day * 40_503) % 9_999_999_967
    word = _WORDS[number % len(_WORDS)]
    return {
        "id": number,
        "business_no": f"{number * 7_919 % 10**10:010}",
        "name": f"{word} {_TRADES[number % len(_TRADES)]} {number}",
        "email": f"office@{word.lower()}{number}.example.com",
        "city": _CITIES[mixed % len(_CITIES)],
        "status": _STATUSES[mixed % len(_STATUSES)],
        "employees": mixed % 5_000,
        "revenue": mixed / 100,
        "is_public": mixed % 13 == 0,
        "updated_at": moment(day, mixed % 86_400),
    }


def write_api(folder: Path, records: Iterable[Record]) -> None:
    """Pages 1.json, 2.json and so on, each naming the next, and `truth`."""
    folder.mkdir()

    def published(rest: Iterator[Record]) -> Iterator[Record]:
        items = list(islice(rest, PAGE))
        for number in count(1):
            following = list(islice(rest, PAGE))
            page = {"items": items, "next": f"/{number + 1}.json" if following else None}
            publish(folder / f"{number}.json", json.dumps(page, ensure_ascii=False, separators=(",", ":")), 0)
            yield from items
            if not (items := following):
                return

    write_truth(folder / "truth", (record.values() for record in published(iter(records))))


def write_two_states(folder: Path, size: int) -> None:
    numbers = range(1, size + 1)
    touched = random.Random(1).sample(numbers, size // 100 + size // 1000)
    changed, deleted = set(touched[: size // 100]), set(touched[size // 100 :])
    write_api(folder / "before", map(company, numbers))
    write_api(folder / "after", (company(n, int(n in changed)) for n in numbers if n not in deleted))
