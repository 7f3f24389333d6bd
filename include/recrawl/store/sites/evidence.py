"""After a site's lanes: what needs a second look, and what the commit concludes."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from recrawl.source import Source
from recrawl.store import deletes
from recrawl.store.counts import Count
from recrawl.store.session import Session
from recrawl.store.sites.frontier import leave_to_links, trusts_lastmod

NEVER = datetime.fromtimestamp(0, UTC)
# Takes the URL and the landmarks of a page, and those of the page that its canonical link names.
CopyTest = Callable[[str, str | None, str, str | None], bool]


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
    withholding: int  # say nofollow, and may link to pages that are not known
    gone_blank: int  # have had rows, and now answer with a body that is not believed
    closed_hubs: int  # had links and no rows, and are now refused
    dead_ends: int  # were found to lead to their records no more
    deepest: int  # lie at a `max_depth` that the file has not asked for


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
    site = session.source.site
    depth = site.max_depth if site and site.seeds and not site.has("max_depth") else None
    return session.select_one(
        Census, "evidence.census", trusts_lastmod=trusts_lastmod(session), default_depth=depth, **since
    )


def doubts(session: Session) -> list[Doubt]:
    rules = session.source.deletes
    return session.select(
        Doubt, "evidence.doubts", misses=rules.misses if session.source.flags_unlisted else None
    )


def forget_robots(session: Session) -> None:
    session.execute("evidence.forget_robots")


def closed_hubs(session: Session) -> dict[str, str]:
    return dict(session.rows("evidence.closed_hubs"))


def lost_hubs(session: Session) -> dict[str, str]:
    """Some of them, each with what is wrong."""
    return dict(session.rows("evidence.lost_hubs"))


def without_former_row(session: Session) -> list[tuple[str, str, bool]]:
    """Each with what is wrong, and whether it is listed. A list may rightly have lost all of its records."""
    is_one_a_page = session.source.site and not session.source.site.records
    return session.rows("evidence.without_former_row") if is_one_a_page else []


def latest_drop(session: Session) -> datetime | None:
    """When a record that may have moved to another page last left its own."""
    return session.value("evidence.latest_drop") if records_may_move(session.source) else None


def records_may_move(source: Source) -> bool:
    """A section has another key on another page."""
    return bool(source.site and source.site.records) and not source.has_sections


def _judge_copies(session: Session, is_no_copy: CopyTest) -> int:
    """Have the pages read again whose canonical link is to be ignored, or to count again."""
    turned = [
        url
        for url, is_ignored, may_count, *pair in session.stream("evidence.canonical_links")
        if (may_count and not is_no_copy(*pair) if is_ignored else is_no_copy(*pair))
    ]
    queued = session.execute("evidence.turn_copies", urls=turned) if turned else 0
    return queued + session.execute("evidence.promote_copies")


def detours_to_rows(session: Session) -> list[tuple[str, str]]:
    """Each page with where it lands."""
    return session.rows("evidence.detours_to_rows")


def copy_where_they_land(session: Session, urls: list[str]) -> int:
    return session.execute("evidence.copy_where_they_land", urls=urls) if urls else 0


def queue_second_looks(session: Session, is_no_copy: CopyTest) -> int:
    session.grew(session.counts()[Count.INSERTED], "crawl_urls", "crawl_holdings")
    queued = 0
    if not session.source.key_fields:
        queued += _judge_copies(session, is_no_copy)
    if session.counts()[Count.RETURNED]:
        queued += session.execute("evidence.ask_lately_gone", began=session.run.started_at)
    if deletes.pending(session) and session.run.mode != "backfill":
        queued += session.execute("evidence.ask_other_holders")
        if at := latest_drop(session):
            queued += session.execute(
                "evidence.search", dropped_at=at, trusts_lastmod=trusts_lastmod(session)
            )
    return queued


def _may_share_rows(source: Source) -> bool:
    """Only pages whose keys are not their URLs can hold the same row."""
    return bool(source.key_fields) and not source.has_sections


def ask_dissenters(session: Session) -> int:
    may_differ = _may_share_rows(session.source) and session.counts()[Count.UPDATED]
    return session.execute("evidence.ask_dissenters") if may_differ else 0


def unspare_other_holders(session: Session) -> None:
    if _may_share_rows(session.source):
        session.execute("evidence.unspare_other_holders")


def vouch(session: Session, *, counts_a_miss: bool) -> None:
    """After complete listings: for the rows of the pages that they name, and against the others."""
    rules = session.source.deletes
    session.execute("evidence.vouch")
    if counts_a_miss:
        leave_to_links(session)
        session.execute("evidence.count_unlisted", misses=rules.misses)
        if session.source.flags_unlisted:
            session.execute("evidence.drop_unlisted", misses=rules.misses)


def gone_in_a_row(session: Session) -> int:
    return int(session.value("evidence.gone_in_a_row", began=session.run.started_at))


def weigh_deletes(session: Session, *, is_outage: bool, site_answers: bool) -> datetime:
    """Returns the time up to which records that left their page have been looked for on all others."""
    if is_outage:
        session.execute("evidence.doubt_gone", began=session.run.started_at)
    flags_unlisted = session.source.flags_unlisted
    session.execute("evidence.reweigh_held", site_answers=site_answers, flags_unlisted=flags_unlisted)
    if not records_may_move(session.source):
        is_waiting = not session.source.key_fields and session.value("evidence.has_unread_promotions")
        return NEVER if is_waiting else datetime.max.replace(tzinfo=UTC)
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
