"""Cutting an API's range into slices, and what a run's slices come to. All pure."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import takewhile
from typing import NamedTuple

from recrawl.apis.read.bounds import file_periods, stride
from recrawl.errors import RecrawlError
from recrawl.source.sections.cursor import Cursor
from recrawl.source.versions import to_span
from recrawl.store.apis.slices import Slice, SliceKind
from recrawl.store.runs import Mode, Status

FINISHED = ("done", "unchanged", "gone")
WORST_FIRST = ("failed", "cut", "short", "expired", "paused", "pending")
MAX_SLICES = 1_000_000
# A source's clock may be behind ours by so many windows, within these limits, and lose nothing.
SKEW_IN_WINDOWS = 6
LEAST_SKEW, MOST_SKEW = to_span(timedelta(hours=1)), to_span(timedelta(days=1))


class Conclusion(NamedTuple):
    """What a run's slices mean."""

    status: Status
    error: str | None
    watermarks: dict[str, int]  # by the value of `each`
    spent: list[Slice]  # no later run needs these
    completes_pass: bool
    tail_gap: str | None  # why what changed during the pass is unread, so that absence proves nothing yet


def cut(
    cursor: Cursor | None, kind: SliceKind, item: str, since: int | None, until: int | None
) -> Iterator[Slice]:
    """`until` is the run's start, or the end of a backfill; an id cursor usually has none."""
    if cursor is None:
        yield Slice(kind, item)
        return
    since = cursor.start_version if since is None else since
    length = stride(cursor)
    if length and until is not None:
        if (until - since) // length > MAX_SLICES:
            raise RecrawlError(
                f"`cursor.window` makes over {MAX_SLICES:,} slices: widen it, or set `cursor.start`"
            )
        if cursor.names_files:
            yield from (
                Slice(kind, item, start, end, end) for start, end in file_periods(cursor, since, until)
            )
            return
        skew = 0 if cursor.type == "id" else min(max(SKEW_IN_WINDOWS * length, LEAST_SKEW), MOST_SKEW)
        while (end := since + length) < until:
            yield Slice(kind, item, since, end, end, whole_window=end <= until - skew)
            since = end
    yield Slice(kind, item, since if until is None else min(since, until), until, until)


def by_item(slices: Iterable[Slice]) -> dict[str, list[Slice]]:
    grouped: dict[str, list[Slice]] = {}
    for each in slices:
        grouped.setdefault(each.item, []).append(each)
    return grouped


def gaps_in(slices: Iterable[Slice]) -> list[Slice]:
    return [each for each in slices if each.state not in FINISHED]


def finished_prefix(slices: Sequence[Slice]) -> list[Slice]:
    """The slices before the first gap: only they may move a watermark."""
    return list(takewhile(lambda each: each.state in FINISHED, slices))


def reached(cursor: Cursor, watermark: int | None, finished: Iterable[Slice]) -> int | None:
    """The watermark after these slices.

    A recent window counts only by the newest version in it: its end is by our clock, and a source
    whose clock is behind would still add records before it.
    """
    read = takewhile(lambda each: each.state != "gone", finished)
    if cursor.names_files:
        # A day without a file may yet get one, so only a later file moves the watermark past it.
        return max(filter(None, (watermark, *(each.since for each in read if each.records))), default=None)
    ends = [each.until if each.whole_window or cursor.field is None else each.newest for each in read]
    return max((end for end in (watermark, *ends) if end is not None), default=None)


def is_paused(slices: Iterable[Slice]) -> bool:
    """Whether a run stopped in these on purpose, so that the next must go on and not start over."""
    return any(
        each.state == "paused" or (each.resumable and each.state != "short") for each in gaps_in(slices)
    )


def continue_from(
    cursor: Cursor | None,
    items: Sequence[str],
    leftovers: Sequence[Slice],
    watermarks: Mapping[str, int],
    now: int | None,
    kind: SliceKind,
) -> tuple[list[Slice], list[Slice]]:
    """The leftover slices to drop, and the slices to add, to bring every item up to `now`."""
    remaining = by_item(leftovers)
    dropped: list[Slice] = []
    added: list[Slice] = []
    for item in items:
        own = remaining.pop(item, [])
        finished = finished_prefix(own)
        unfinished = own[len(finished) :]
        if is_paused(own) or (cursor is None and own):
            continue
        if cursor is None or (kind == "full" and not own):
            added += cut(cursor, kind, item, None, now)
        else:
            watermark = reached(cursor, watermarks.get(item), finished)
            starts = [] if watermark is None else [max(watermark - cursor.overlap_span, cursor.start_version)]
            # Pages may have shifted since, so an unfinished slice starts again, and reads on to the present.
            starts += [each.since for each in unfinished[:1] if each.since is not None]
            dropped += unfinished
            its_kind = unfinished[0].kind if unfinished else "incremental"
            added += cut(cursor, its_kind, item, min(starts, default=None), now)
        if len(added) > MAX_SLICES:
            raise RecrawlError(
                f"`each` and `cursor.window` make over {MAX_SLICES:,} slices: widen the window"
            )
    return dropped + [each for own in remaining.values() for each in own], added


def conclude(
    cursor: Cursor | None, mode: Mode, slices: Sequence[Slice], watermarks: Mapping[str, int]
) -> Conclusion:
    tail = [each for each in slices if each.kind == "tail"]
    slices = [each for each in slices if each.kind != "tail"]
    status, error = status_of(slices)
    passed = {item: finished_prefix(own) for item, own in by_item(slices).items()}
    after = {
        item: watermark
        for item, finished in passed.items()
        if cursor and (watermark := reached(cursor, watermarks.get(item), finished)) is not None
    }
    completes_pass = mode == "full" and not gaps_in(each for each in slices if each.kind == "full")
    # A pass or a backfill that is not complete must remember what it has read.
    still_needed = (None if completes_pass else "full", None if status == "succeeded" else "backfill")
    spent = [each for finished in passed.values() for each in finished if each.kind not in still_needed]
    return Conclusion(status, error, after, spent + tail, completes_pass, status_of(tail)[1])


def status_of(slices: Sequence[Slice]) -> tuple[Status, str | None]:
    """A gap leaves a run incomplete. It fails on an answer that makes no sense, or with none at all."""
    if len(by_item(slices)) > 1 and all(each.state == "gone" for each in slices):
        return "failed", f"every listing of `each` is gone: {slices[0].reason}"
    if not (gaps := gaps_in(slices)):
        return "succeeded", None
    worst = min(gaps, key=lambda each: WORST_FIRST.index(each.state))
    nothing_read = len(gaps) == len(slices) and not any(each.records for each in slices)
    failed = worst.state == "failed" or (worst.state == "cut" and nothing_read)
    error = (f"{worst.item}: " if worst.item else "") + (worst.reason or "it was not read")
    if len(slices) > 1:
        error += f" ({len(gaps):,} of {len(slices):,} slices are unfinished)"
    return "failed" if failed else "incomplete", error
