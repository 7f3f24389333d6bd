"""No entry has two rows. Where a field reads `feed`, each has one, or the run says why not."""

from collections import defaultdict

from recrawl.sites.links import reach
from recrawl.sites.listings.delta import url_of
from recrawl.sites.packing import unpack_lines
from recrawl.store.findings import FindingKind
from recrawl.store.session import Session
from recrawl.store.sites import entries
from recrawl.wording import count


def settle(session: Session, seeds: list[str]) -> int:
    """Before and after the pages are read. Returns the pages queued."""
    if not (current := list(map(url_of, _lines(session)))):
        return 0
    fates, reads_feed = entries.overtaken(session, current), session.source.reads_feed
    if fates and seeds and not reads_feed:
        # The row is the page's and not the entry's, so any link keeps it.
        linked = reach.reachable_without(session, seeds, dict(fates))
        fates = [(url, fate) for url, fate in fates if url not in linked]
    entries.retire(session, fates, current)
    return entries.lend(session, current) if reads_feed else 0


def tell_of_entries_without_a_row(session: Session) -> None:
    if not (session.source.reads_feed and (lines := _lines(session))):
        return
    current = list(map(url_of, lines))
    for state, number, note, samples in entries.without_row(session, current):
        message = (
            f"{count(number, 'entry', 'entries')} of the feed never gave a row, as the page of such an "
            f"entry gives none: {note}. To do without them, `exclude` the pages."
        )
        # A feed may still list a post that was deleted a moment ago.
        kind = FindingKind.WARNING if state == "gone" else FindingKind.DRIFT_FOUND
        session.tell(kind, message, subject="entries", samples=samples)
    if addresses := entries.merged(session, current) + _shared_by_feeds(session, current, lines):
        message = (
            f"The links of several entries lead to {addresses[0]}, and the table keeps only one of them. "
            "Put a field that reads `feed: id` in `key`, and set a new `table`."
        )
        session.tell(FindingKind.KEY_CLASH, message, subject="entries", samples=addresses)


def _shared_by_feeds(session: Session, current: list[str], lines: list[str]) -> list[str]:
    """Within one feed, entries that share a link get anchors. Two feeds mostly mean the same entry by it."""
    dates = defaultdict(set)
    for url, date, *_ in map(str.split, lines):
        dates[url].add(date)
    return [url for url, date in entries.displaced(session, current) if {date} < dates[url]]


def _lines(session: Session) -> list[str]:
    feeds = entries.feeds(session).values()
    return [line for packed in feeds for line in unpack_lines(packed)]
