"""After a site's lanes: what needs a second look, and what the commit concludes."""

from datetime import UTC, datetime
from typing import Literal, NamedTuple

from recrawl.store import deletes
from recrawl.store.counts import Count
from recrawl.store.session import Session
from recrawl.store.sites.frontier import trusts_lastmod


class Census(NamedTuple):
    not_due: int
    deferred: int
    skipped: int
    vouched: int
    undated: int
    bytes_saved: int
    owed: int  # to the open pass or backfill
    known: int
    suspects: int
    unlisted: int
    note: str | None  # why some page of this run could not be read
    stranded: int  # have rows, and may not be requested
    stranded_by: str | None
    former_seeds: int
    doubted: int  # have rows, and did not vouch for them at their last visit
    unproven: int  # of those, the ones that only links lead to, and that fail or are not believed
    lost_hubs: int  # are read for their links, and look like another page
    unread_hubs: int  # may have gained links that this run has not seen
    failing: int  # have only just begun to fail


class Doubt(NamedTuple):
    cause: Literal["blank", "failed", "skipped", "keyless", "unlinked"]
    rows: int
    visits: int  # the most in a row
    note: str | None
    samples: list[str]


def census(session: Session) -> Census:
    run, state = session.run, session.state()
    began = state.backfill_started_at if run.mode == "backfill" else run.started_at
    since = {"began": began, "pass_began": state.pass_started_at}
    return session.select_one(Census, "evidence.census", trusts_lastmod=trusts_lastmod(session), **since)


def doubts(session: Session) -> list[Doubt]:
    rules = session.source.deletes
    return session.select(Doubt, "evidence.doubts", misses=rules.misses if rules.unlisted == "gone" else None)


def lost_hubs(session: Session) -> dict[str, str]:
    """Some of them, each with what is wrong."""
    return dict(session.rows("evidence.lost_hubs"))


def latest_drop(session: Session) -> datetime | None:
    """When a record that may have moved to another page last left its own."""
    return session.value("evidence.latest_drop") if _may_change_pages(session) else None


def _may_change_pages(session: Session) -> bool:
    """A section has another key on another page."""
    source = session.source
    return bool(source.site and source.site.records) and not source.has_sections


def queue_second_looks(session: Session) -> int:
    session.grew(session.counts()[Count.INSERTED], "crawl_urls", "crawl_holdings")
    queued = 0
    if not session.source.key_fields:
        queued += session.execute("evidence.promote_copies") + session.execute("evidence.demote_copies")
    if deletes.pending(session) and session.run.mode != "backfill":
        queued += session.execute("evidence.ask_other_holders")
        if at := latest_drop(session):
            queued += session.execute(
                "evidence.search", dropped_at=at, trusts_lastmod=trusts_lastmod(session)
            )
    return queued


def unspare_other_holders(session: Session) -> None:
    """Only pages whose keys are not their URLs can hold the same row."""
    if session.source.key_fields and not session.source.has_sections:
        session.execute("evidence.unspare_other_holders")


def vouch(session: Session, *, counts_a_miss: bool) -> None:
    """After complete listings: for the rows of the pages that they name, and against the others."""
    rules = session.source.deletes
    session.execute("evidence.vouch")
    if counts_a_miss:
        session.execute("evidence.count_unlisted", misses=rules.misses)
        if rules.unlisted == "gone":
            session.execute("evidence.drop_unlisted", misses=rules.misses)


def weigh_deletes(session: Session, *, is_outage: bool, site_answers: bool) -> datetime:
    """Returns the time up to which records that left their page have been looked for on all others."""
    if is_outage:
        session.execute("evidence.doubt_gone", began=session.run.started_at)
    session.execute("evidence.reweigh_held", site_answers=site_answers)
    if not _may_change_pages(session):
        return datetime.max.replace(tzinfo=UTC)
    until: datetime = session.value(
        "evidence.searched_until",
        trusts_lastmod=trusts_lastmod(session),
        approves_run=session.run.approves_run,
    )
    return until


def doubt_orphans(session: Session) -> None:
    session.execute("evidence.doubt_orphans")


def take_suspects(session: Session) -> list[str]:
    """Some of the pages that changed, and whose lastmod has still not moved."""
    return [url for (url,) in session.rows("evidence.take_suspects")]


def why_no_seed(session: Session, seeds: list[str]) -> str | None:
    return session.value("evidence.why_no_seed") if seeds else None


def has_no_records(session: Session) -> bool:
    return bool(session.value("tables.has_nothing"))
