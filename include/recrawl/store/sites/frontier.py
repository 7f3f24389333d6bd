"""Which of a site's pages a run wants, and in which order. The caller holds the fence."""

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice, starmap
from typing import NamedTuple

from recrawl.source.versions import to_time
from recrawl.store.session import Session
from recrawl.store.sites.visits import DueReason

# Places in the queue. Pages that a run discovers come at their depth; UNCHOSEN ones are never claimed.
AUDITED = -2_000_000_000
OPTIONAL = 1_000_000_000
UNCHOSEN = 2_000_000_000


class Due(NamedTuple):
    next_due: datetime | None
    vouched: bool = False
    learns: bool = False


class ReadPage(NamedTuple):
    url: str
    lastmod: str | None
    history: bytes | None
    scheduled_at: datetime
    checked_at: datetime


class WaitingPage(NamedTuple):
    url: str
    wanted: DueReason | None
    learns: bool
    strikes: int
    history: bytes | None
    age: float


class Auditable(NamedTuple):
    spared: int
    vouched: int
    revalidated: int


def trusts_lastmod(session: Session) -> bool:
    return "lastmod" not in session.state().distrusted


def reread_all(session: Session) -> None:
    session.execute("frontier.reread_all")


def leave_to_links(session: Session) -> None:
    """Under `deletes.unlisted: check`, a page that has left its sitemap is read anyway."""
    site = session.source.site
    if site and site.seeds and session.source.flags_unlisted:
        has_lists = bool(site.records) and not session.source.has_sections
        session.execute("frontier.leave_to_links", has_sitemaps=bool(site.sitemaps), has_lists=has_lists)


def want(
    session: Session, seeds: list[str], *, begins_pass: bool, has_budget: bool, has_orphans: bool
) -> None:
    """Queue what the run's mode asks for. Under a budget, pages wait until they are chosen."""
    run, state = session.run, session.state()
    session.execute("frontier.add_seeds", urls=seeds)
    session.execute("frontier.mark_seeds", urls=seeds)
    leave_to_links(session)
    if begins_pass:
        session.execute("frontier.reread_lost_rows")
    session.execute(
        "frontier.want",
        mode=run.mode,
        at=run.scheduled_at,
        since=None if run.since is None else to_time(run.since),
        until=None if run.until is None else to_time(run.until),
        backfill_began=state.backfill_started_at,
        pass_began=state.pass_started_at,
        pass_by_hand=state.pass_by_hand,
        trusts_lastmod=trusts_lastmod(session),
        unchosen=UNCHOSEN if has_budget else None,
        checks_unlisted=not session.source.flags_unlisted and run.mode in ("incremental", "full"),
        has_orphans=has_orphans,
    )


def count_dated(session: Session) -> tuple[int, int]:
    """How many pages have a lastmod that is a date, and how many have none."""
    dated, undated = session.row("frontier.count_dated")
    return dated, undated


def auditable(session: Session) -> Auditable:
    return session.select_one(Auditable, "frontier.auditable")


def runs_only_passes(session: Session) -> bool:
    """Whether this full pass was not asked for, and follows another."""
    return not session.state().pass_by_hand and bool(session.value("frontier.follows_a_pass"))


def audit(session: Session, *, spared: int, revalidated: int) -> None:
    """Pick so many pages of each kind at random, to be fetched whole."""
    for is_spared, sample in ((False, revalidated), (True, spared)):
        if sample:
            session.execute("frontier.audit", spared=is_spared, pages=sample, priority=AUDITED)


def waiting(session: Session, *, or_learned: bool) -> Iterator[WaitingPage]:
    pages = session.stream(
        "frontier.candidates", scheduled=or_learned, trusts_lastmod=trusts_lastmod(session)
    )
    return starmap(WaitingPage, pages)


def choose(session: Session, urls: list[str]) -> None:
    session.execute("frontier.choose", urls=urls, pages=len(urls), optional=OPTIONAL)


def queued_by_host(session: Session) -> dict[str, int]:
    return dict(session.rows("frontier.queued_by_host", unchosen=UNCHOSEN))


def reschedule(session: Session, due: Callable[[ReadPage], Due]) -> None:
    pages = starmap(ReadPage, session.stream("frontier.scheduled"))
    while some := list(islice(pages, 5_000)):
        next_due, vouched, learns = map(list, zip(*map(due, some), strict=True))
        urls = [page.url for page in some]
        session.execute("frontier.reschedule", urls=urls, next_due=next_due, vouched=vouched, learns=learns)
