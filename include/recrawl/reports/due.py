"""In words: what came of a page's last visit, and when a page or record is read again."""

from datetime import datetime
from typing import Any

from recrawl.reports.wording import count, moment, relative, span
from recrawl.source import Source

_OUTCOMES = {
    "cache_hit": "served from the response cache",
    "not_modified": "the server answered 304 Not Modified",
    "same_hash": "downloaded, and its content had not changed",
    "fetched": "downloaded, with new content",
    "gone": "the server said that it is gone",
    "failed": "failed",
    "skipped": "skipped",
    "deferred": "left for a later run",
}
_WANTED = {
    "new": "it is new",
    "lastmod": "its lastmod moved",
    "unlisted": "it left the sitemap",
    "due": "its revisit interval is over",
    "full": "a full pass reads every page",
    "audit": "the audit drew it",
    "reread": "the source file changed what is extracted",
    "backfill": "a backfill covers it",
}


def last_visit(page: Any, now: datetime) -> str:
    if page.visited_at is None:
        return "never"
    outcome = _OUTCOMES.get(page.outcome, page.outcome or page.state)
    note = f": {page.note}" if page.note else ""
    strikes = f" ({count(page.strikes, 'visit')} in a row)" if page.strikes > 1 else ""
    return f"{moment(page.visited_at, now)}, in run {page.run_id}; {outcome}{note}{strikes}"


def for_page(source: Source, state: Any, page: Any) -> str:
    assert source.site
    if page.wanted:
        return f"now: it is queued because {_WANTED[page.wanted]}"
    if page.state == "new":
        return "in the next run, as it has not been read yet"
    if page.state == "live" and page.lastmod and page.lastmod != page.read_lastmod:
        return "in the next run, as its lastmod has moved since it was read"
    if page.vouched and page.lastmod and "lastmod" not in state.distrusted:
        return "when its lastmod in the sitemap moves" + _or_full_pass(source, state)
    if page.next_due is None:
        if page.state in ("gone", "unlisted"):
            return "when a listing or a link names it anew"
        return "not scheduled" + (": its `revisit` rule says never" if _read_once(source, page) else "")
    if page.next_due <= state.now:
        budget = f", if the budget of {source.site.budget:,} pages reaches it" if source.site.budget else ""
        return f"in the next run{budget}; it fell due {relative(page.next_due, state.now)}"
    return f"{moment(page.next_due, state.now)}{_interval(page)}"


def for_record(source: Source, state: Any) -> str:
    assert source.api
    if source.api.cursor is None:
        return "in the next run, which reads the whole API"
    return "when the API reports it as changed after the watermark" + _or_full_pass(source, state)


def _read_once(source: Source, page: Any) -> bool:
    return source.site is not None and source.site.revisit_for(page.url).every == "never"


def _interval(page: Any) -> str:
    if page.state != "live" or page.strikes or not page.scheduled_at:
        return ""
    origin = "learned from how often it changes" if page.learns else "set by `revisit`"
    return f"; its interval of {span(page.next_due - page.scheduled_at)} is {origin}"


def _or_full_pass(source: Source, state: Any) -> str:
    if state.pass_started_at:
        return ", or in the full pass that is under way"
    if source.full_pass_every is None:
        return ""
    if state.last_full_at is None or state.last_full_at + source.full_pass_every <= state.now:
        return ", or in the full pass that is due now"
    return f", or in the full pass {relative(state.last_full_at + source.full_pass_every, state.now)}"
