"""Reading a range that holds more records than the server gives for one query, by halving it."""

from collections.abc import Iterator

from recrawl.apis.read.bounds import Bounds, middle_of, write_since, write_until
from recrawl.apis.read.listing import Listing
from recrawl.apis.read.reader import Chunk, Ending, Saved
from recrawl.fetch.client import Client
from recrawl.source import Source


class SplitListing:
    """Its position is the listing's own, with the ranges that are left once there has been a split."""

    def __init__(self, source: Source, client: Client, bounds: Bounds, position: Saved | None) -> None:
        assert source.api and source.api.cursor
        self._source, self._client, self._bounds, self._cursor = source, client, bounds, source.api.cursor
        self._position = position
        self._ranges: list[list[int]] = (position or {}).get("ranges") or [[bounds.since, bounds.until]]
        # The most records that one query is known to give in full.
        self._fits: int | None = (position or {}).get("fits")
        self._is_stated = source.api.cap is not None
        self.ending = Ending("short", "the listing was not read to its end")

    def __iter__(self) -> Iterator[Chunk]:
        whole_total, first_ending = None, None
        while self._ranges:
            since, until = self._ranges[0]
            is_part = [since, until] != [self._bounds.since, self._bounds.until]
            # A server that excludes both ends would skip a record on the seam.
            bounds = self._bounds._replace(since=since - (since != self._bounds.since), until=until)
            listing = Listing(self._source, self._client, bounds, self._position, fits=self._fits)
            self._position = None
            for chunk in listing:
                whole_total = whole_total if is_part else chunk.total
                position = (chunk.position or {}) | {"ranges": self._ranges, "fits": self._fits}
                yield chunk._replace(position=position, total=whole_total) if is_part else chunk
            ending = listing.ending
            first_ending = first_ending or ending
            if ending.state == "done":
                self._ranges = self._ranges[1:]
                self.ending = self.ending if self.ending.doubt else ending._replace(is_split=is_part)
            elif refusal := self._split(ending, first_ending):
                self.ending = refusal
                return

    def _split(self, ending: Ending, first_ending: Ending) -> Ending | None:
        """Halves the current range, or says why the slice ends here."""
        if not ending.capped_at:
            return ending
        if not self._is_stated:
            if self._fits not in (None, ending.capped_at):
                return first_ending  # A cap would end every range at the same record.
            self._fits = ending.capped_at
        (since, until), *later = self._ranges
        if (middle := middle_of(self._cursor, since, until)) is None:
            span = f"{write_since(self._cursor, since)} to {write_until(self._cursor, until)}"
            return Ending(
                "short",
                f"the server gives {ending.capped_at:,} records for one query, too few even for {span}, "
                "which cannot be split; narrow the listing by another parameter, with `each`",
            )
        self._ranges = [[since, middle], [middle, until], *later]
        return None
