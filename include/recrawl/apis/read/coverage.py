"""Whether a listing's pages held as many distinct records as they should.

Pages that are counted off an order with ties repeat some records and skip as many others. So do pages
of an order by version, when an edit moves a record that was read to the end.
"""

import hashlib
from array import array
from collections.abc import Hashable, Iterable
from itertools import groupby, takewhile
from operator import eq
from typing import Literal, NamedTuple

# Digests are kept in 8 bytes each, and made into sets a share at a time.
SHARES = 64
MOST_READINGS = 30
MOST_FRUITLESS = 5
MOST_LANDMARKS = 1000


class Reading:
    """One walk through the pages."""

    def __init__(self) -> None:
        self.shares = [array("q") for _ in range(SHARES)]
        self.last_page: list[Hashable] = []
        self.on_seams = 0  # records that ended one page and came again on the next
        self.pages = 0
        self.pinned: dict[int, int] = {}  # the records of every page, with their repeats off the seams
        self.same_start = 0  # of the first two pages, which are too few to show a pin in any other place

    def __len__(self) -> int:
        return sum(map(len, self.shares))

    def turn(self, page: list[Hashable], digests: set[int], seam: set[int]) -> None:
        if not self.pages:
            self.pinned = dict.fromkeys(digests, 0)
        else:
            self.pinned = {each: n + (each not in seam) for each, n in self.pinned.items() if each in digests}
        if self.pages == 1:
            same = sum(takewhile(bool, map(eq, self.last_page, page)))
            self.same_start = same if same < min(len(self.last_page), len(page)) else 0
        self.pages, self.last_page = self.pages + 1, page

    def checksum(self) -> int:
        return sum(map(sum, self.shares))


def _distinct(readings: list[Reading]) -> int:
    return sum(len(set().union(*(each.shares[at] for each in readings))) for at in range(SHARES))


class Coverage:
    """Only the consumer of a chunk can tell its records apart, so it adds them here."""

    def __init__(self) -> None:
        self._readings = [Reading()]
        self._found: list[int] = []  # after each whole reading

    @property
    def found(self) -> int:
        return self._found[-1]

    @property
    def attempts(self) -> int:
        return len(self._found)

    def add(self, records: Iterable[Hashable]) -> None:
        """Each type of record comes in the order of the page."""
        reading, page = self._readings[-1], list(records)
        shares, digests = reading.shares, set(map(hash, page))
        for digest in digests:
            shares[digest % SHARES].append(digest)
        ends = groupby(reversed(reading.last_page), type)
        again = [digest for _, alike in ends for digest in takewhile(digests.__contains__, map(hash, alike))]
        seam = set(again) if len(again) < len(reading.last_page) else set()  # A whole page is no seam.
        reading.on_seams += len(seam)
        if page:
            reading.turn(page, digests, seam)

    @property
    def harmless_repeats(self) -> int:
        reading = self._readings[-1]
        return reading.on_seams + (sum(reading.pinned.values()) if reading.pages > 2 else reading.same_start)

    def start_over(self) -> None:
        self._readings.append(Reading())

    def repeats(self) -> int:
        """Within this reading."""
        return len(self._readings[-1]) - _distinct(self._readings[-1:])

    def judge(self, served: int, needed: int) -> Literal["whole", "again", "stuck"]:
        """After a reading of `served` records. Those that were not added count as distinct."""
        *earlier, last = self._readings
        self._found.append(_distinct(self._readings) + served - len(last))
        if self.found >= needed:
            return "whole"
        is_the_same = self.attempts > 1 and earlier[-1].checksum() == last.checksum()
        is_fruitless = self._found.count(self.found) > MOST_FRUITLESS
        return "stuck" if is_the_same or is_fruitless or self.attempts >= MOST_READINGS else "again"

    def has_gained(self) -> bool:
        return self.found > self._found[0]


class Versions:
    """The keys and versions of one walk through the pages. The consumer of a chunk adds them."""

    def __init__(self) -> None:
        self._shares = [(array("q"), array("q")) for _ in range(SHARES)]

    def add(self, records: Iterable[tuple[Hashable, int | None]]) -> None:
        for key, version in records:
            if key is not None and version is not None:
                keys, versions = self._shares[(digest := hash(key)) % SHARES]
                keys.append(digest)
                versions.append(version)

    def superseded(self) -> set[tuple[int, int]]:
        """The records whose key was also served in a newer version."""
        found = set[tuple[int, int]]()
        for keys, versions in self._shares:
            if len(set(keys)) < len(keys):
                served = sorted(zip(keys, versions, strict=True))
                newest = dict(served)
                found.update((key, version) for key, version in served if version < newest[key])
        return found


class Landmarks:
    """One record of each page that was read, by key and version.

    A page that holds one lies within what was read, however the listing has shifted since.
    """

    def __init__(self, saved: str = "", *, is_lost: bool = False) -> None:
        self._marks = saved.split()
        self.is_lost = is_lost  # until one of them is met again

    def add(self, records: Iterable[tuple[Hashable, int | None]]) -> None:
        keyed = [each for each in records if each[0] is not None]
        self.is_lost = self.is_lost and set(self._marks).isdisjoint(map(_mark, keyed))
        if keyed and not self.is_lost:
            self._marks = [*self._marks[1 - MOST_LANDMARKS :], _mark(keyed[-1])]

    def saved(self) -> str:
        return " ".join(self._marks)


def _mark(record: object) -> str:
    return hashlib.blake2b(ascii(record).encode(), digest_size=5).hexdigest()


class Tally(NamedTuple):
    """A listing that has ended, beside what looks like its count where the file names none."""

    served: int = 0
    least: int = 0  # of the counts on its pages
    most: int = 0
    inner_page: int = 0  # the longest that was followed by another
    last_page: int = 0
    stated_limit: int = 0

    def after(self, records: int, counted: int, limit: int) -> "Tally":
        """With one more page."""
        if not records:
            return self
        least = min(filter(None, (self.least, counted)), default=0)
        inner_page = max(self.inner_page, self.last_page)
        return Tally(self.served, least, max(self.most, counted), inner_page, records, limit)

    @property
    def page_size(self) -> int:
        return self.inner_page or self.stated_limit

    @property
    def is_exact(self) -> bool:
        return self.least <= self.served <= self.most

    def looks_cut(self, known_page_size: int = 0) -> bool:
        """Where a next page is withheld, the last one is full."""
        return self.least > self.served and self.last_page >= max(self.page_size, known_page_size) > 0
