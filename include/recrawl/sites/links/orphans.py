"""List pages that still answer, though no link leads to them. Static generators leave them on disk."""

from recrawl.sites.links import reach
from recrawl.source import Source
from recrawl.store.findings import Fact
from recrawl.store.session import Session
from recrawl.store.sites import evidence, links


def are_possible(source: Source) -> bool:
    """A page that is one record, or that its sections are named after, speaks for itself."""
    has_seeds = bool(source.site and source.site.seeds)
    return has_seeds and evidence.records_may_move(source) and not source.deletes.append_only


def settle(session: Session, seeds: list[str]) -> int:
    """Ask new orphans once more, and take the rows from those that answered. Returns the pages queued."""
    if not are_possible(session.source) or session.run.mode not in ("incremental", "full"):
        return 0
    queued, census = links.release_orphans(session), evidence.census(session)
    is_finished = not (census.owed or census.former_seeds or session.recall(Fact.GAP))
    if is_finished and reach.has_seen_all_links(session, census, seeds):
        reached = reach.reachable(session, seeds, from_unlisted=False)
        lost = {url: has_rows for url, has_rows in links.in_need_of_links(session) if url not in reached}
        if any(lost.values()):  # Those without rows go with them, or their links would bring them back.
            links.ask_orphans(session, list(lost))
            queued += len(lost)
    return queued
