"""Rows that a newer record no longer gives. Where older records stay listed, no pass misses such a row."""

from typing import NamedTuple

from recrawl.apis.read.reader import Chunk
from recrawl.records.batch import Batch, Key
from recrawl.records.convert import Converter
from recrawl.records.hook import identity_of
from recrawl.store.apis import passes
from recrawl.store.findings import FindingKind
from recrawl.store.session import Session

MOST_SUSPECTS = 1000
_MESSAGE = (
    "The `hook`, or the filter in `records`, drops records or their items, though they are newer than an "
    "active row of theirs. While the older record is listed, the row stays as it was. To flag such rows, "
    "keep the records and name them in `deleted_if`, and read a record's items with `children`. If they "
    "are of another kind, add that to `key`."
)


class Successors(NamedTuple):
    """Each with its version."""

    dropped: list[tuple[Key, int | None]]
    expanded: list[tuple[str, int | None]]  # by the identity of the raw record


def successors_in(converter: Converter, chunk: Chunk, batch: Batch, item: str | None) -> Successors:
    raws, source = [*batch.dropped, *chunk.left_out], batch.source
    unhooked = converter.without_hook(raws, chunk.url, item) if raws else []
    dropped = [(key, version or chunk.version) for key, version in unhooked if key]
    oldest: dict[tuple[int, str | None], int] = {}  # Each of a record's items may have a version of its own.
    for raw, identity, version in zip(batch.raws, batch.expanded_from, batch.versions, strict=False):
        if version is not None:
            oldest[id(raw), identity] = min(version, oldest.get((id(raw), identity), version))
    expanded: list[tuple[str | None, int | None]] = [(each[1], version) for each, version in oldest.items()]
    if source.follows_expansions:
        expanded += [
            (identity_of(raw, source.key_fields, item), version or chunk.version)
            for raw, (_, version) in zip(raws, unhooked, strict=True)
        ]
    return Successors(dropped, [(identity, version) for identity, version in expanded if identity])


class LeftBehind:
    def __init__(self) -> None:
        self._suspects: list[tuple[Key, int | None]] = []

    def note(self, session: Session, found: Successors) -> None:
        """Once their batch is merged."""
        if any(found) and (room := MOST_SUSPECTS - len(self._suspects)) > 0:
            self._suspects += passes.older_rows(session, *found, most=room)

    def tell(self, session: Session) -> None:
        """At the end of the lane, since a still later record may have given the row again."""
        if not self._suspects:
            return
        with session.fenced():
            if lasting := passes.older_rows(session, self._suspects, [], most=5):
                samples = [", ".join(key) for key, _ in lasting]
                session.tell(FindingKind.DRIFT_FOUND, _MESSAGE, subject="hook", samples=samples)
