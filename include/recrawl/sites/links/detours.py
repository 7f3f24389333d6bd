"""Pages that have moved by a temporary redirect, which many frameworks send unless told otherwise."""

from recrawl.sites.links import reach
from recrawl.sites.scope import Scope
from recrawl.sites.visit.copies import original_of
from recrawl.store.session import Session
from recrawl.store.sites import evidence


def make_copies(session: Session, scope: Scope, seeds: list[str]) -> int:
    """Of those that nothing names any more, and that lead to a page with a row. Returns the pages queued."""
    if session.source.key_fields and not session.source.has_sections:
        return 0
    moved = [url for url, landed in evidence.detours_to_rows(session) if original_of(url, landed, scope)]
    reached = reach.reachable(session, seeds, from_unlisted=False) if moved and seeds else {}
    return evidence.copy_where_they_land(session, [url for url in moved if url not in reached])
