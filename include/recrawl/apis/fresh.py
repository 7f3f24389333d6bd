"""Reading an API from its start for `verify`, whole or by sample, with none of the state that runs keep."""

import random
import sys
from collections.abc import Hashable, Iterable, Iterator
from itertools import islice

from recrawl.apis import caps, hidden, on_start
from recrawl.apis.intake import tell_apart
from recrawl.apis.read.ahead import AheadReader
from recrawl.apis.read.bounds import Bounds
from recrawl.apis.read.detail import with_detail
from recrawl.apis.read.errors import BadAnswer, Paused
from recrawl.apis.read.reader import Chunk, Ending
from recrawl.apis.slices import cut
from recrawl.fetch.client import Client
from recrawl.fetch.errors import FetchError
from recrawl.records.convert import Converter
from recrawl.source import Source
from recrawl.source.versions import to_version
from recrawl.store.comparison import Comparison

# A sample of a listing with a cursor is taken at up to so many places, each of which costs a request.
SAMPLE_STARTS = 10


class FreshApi:
    def __init__(self, source: Source, client: Client, comparison: Comparison, items: list[str]) -> None:
        assert source.api
        unlimited = source.api.paginate.model_copy(update={"max_pages": sys.maxsize})
        self._api = source.api.model_copy(update={"paginate": unlimited})
        self._source = source.model_copy(update={"api": self._api})
        self._client, self._comparison, self._items = client, comparison, items
        self._converter = Converter(comparison.source.root)
        self._ending: Ending | None = None  # of the last listing, if it was read to its end
        self._may_hide_start = on_start.may_hide(source)  # until a usual range lists a record that lies on it
        self.gaps: list[str] = []
        self.may_shift = False
        self.is_whole = False

    def read(self, sample: int | None) -> None:
        self.gaps, self.is_whole = [], False
        try:
            if sample is None:
                for bounds in self._slices():
                    self._read_whole(bounds)
                self.is_whole = True
            else:
                self._sample(sample)
        except (BadAnswer, FetchError, Paused) as error:
            self.gaps.append(str(error))

    def _read_whole(self, bounds: Bounds) -> None:
        extent, ending = self._take_all(self._chunks(bounds), bounds.item), self._ending
        if ending and (cap := caps.why_capped(self._source, self._client, bounds, extent, ending)):
            self._note_gap(bounds, cap)
        start = self._source.start_version
        self._may_hide_start &= extent.first is None or extent.oldest != start
        if ending and bounds.since == start and self._may_hide_start:
            self._take_all(on_start.hidden_records(self._source, self._client, bounds.item), bounds.item)
        why = "see `api.without_range` and `cursor.start`"
        if ending and hidden.can_compare(self._source):
            more = hidden.unfiltered_if_longer(
                self._source, self._client, bounds, ending.served, extent.page_size
            )
            try:
                self._take_all(more, bounds.item)
                return
            except hidden.NotCompared as error:
                why += f", since {error}"
        if hidden.may_hide(self._source):
            self._comparison.unchecked = f"any records that ${{since}} hides, such as undated ones: {why}"
        elif hidden.may_hide(self._source, by_start=True):
            self._comparison.unchecked = "any undated records, which ${since} may hide as well as older ones"

    def _note_gap(self, bounds: Bounds, reason: str) -> None:
        self.gaps.append(f"{bounds.item}: {reason}" if bounds.item else reason)

    def _take_all(self, chunks: Iterable[Chunk], item: str | None) -> caps.Extent:
        extent = caps.Extent()
        for chunk in chunks:
            told_apart, versions = self._take(chunk, item)
            if chunk.coverage:
                chunk.coverage.add(told_apart)
            extent.add(chunk, [version for version in versions if version is not None])
        return extent

    def _slices(self) -> list[Bounds]:
        cursor = self._api.cursor
        # As far past the present as the source's clock may be ahead.
        until = (
            to_version(self._comparison.now()) + cursor.overlap_span
            if cursor and cursor.type == "time"
            else None
        )
        slices = [
            Bounds(item if self._api.each is not None else None, each.since, each.until, is_verifying=True)
            for item in self._items
            for each in cut(cursor, "full", item, None, until)
        ]
        self.may_shift |= len(slices) > 1
        return slices

    def _chunks(self, bounds: Bounds) -> Iterator[Chunk]:
        reader = AheadReader(self._source, self._client, bounds)
        for chunk in reader:
            self.may_shift |= chunk.position is not None
            yield chunk
        self._ending = reader.ending if reader.ending.state == "done" else None
        if reader.ending.state == "paused":
            raise Paused(reader.ending.reason)
        if reader.ending.state not in ("done", "gone"):
            self._note_gap(bounds, reader.ending.reason)
        elif reader.ending.doubt:
            self._note_gap(bounds, reader.ending.doubt)

    def _take(self, chunk: Chunk, item: str | None) -> tuple[Iterable[Hashable], list[int | None]]:
        """Returns what tells the records apart, and their versions."""
        raws, url = chunk.records, chunk.url
        if not self._api.detail:
            batch = self._converter.from_records(raws, url, item, chunk.version)
            self._comparison.add(batch, url)
            return tell_apart(self._source, raws, batch), batch.versions
        identities = [self._converter.identify(raw, url, item) for raw in raws]
        for raw, listed in zip(raws, identities, strict=True):
            whole = raw if listed.tombstone else with_detail(self._source, self._client, raw, item)
            if whole is not None:
                self._comparison.add(self._converter.from_records([whole], url, item), url)
            elif listed.key:
                self._comparison.without_detail += 1
                self._comparison.add_gone(listed.key, url, "its detail is not found")
        return (listed.digest for listed in identities), [listed.version for listed in identities]

    def _sample(self, size: int) -> None:
        """A listing can only be entered at a slice or at a version, so the records come in clusters."""
        slices, taken = self._slices(), set[str]()

        def take(chunk: Chunk, item: str | None, most: int) -> int:
            """Returns how many of its records were new."""
            new = {
                f"{item} {self._converter.identify(raw, chunk.url, item).digest}": raw
                for raw in chunk.records
            }
            new = {digest: raw for digest, raw in new.items() if digest not in taken}
            chosen = random.sample(list(new), min(len(new), most, size - len(taken)))
            taken.update(chosen)
            self._take(chunk._replace(records=[new[digest] for digest in chosen]), item)
            return len(new)

        has_versions = self._api.cursor and self._api.cursor.field
        starts = self._comparison.sample_starts(min(size, SAMPLE_STARTS)) if has_versions else []
        for item, version in starts:
            around = (s for s in slices if s.item == item and (s.until is None or version <= s.until))
            for bounds in islice(around, 1):
                for chunk in islice(
                    self._chunks(bounds._replace(since=max(version - 1, bounds.since or 0))), 1
                ):
                    take(chunk, item, size // len(starts))
        for bounds in random.sample(slices, len(slices)):
            if len(taken) == size:
                return
            for chunk in self._chunks(bounds):
                take(chunk, bounds.item, size)
                if len(taken) == size:
                    return
        self.is_whole = True
