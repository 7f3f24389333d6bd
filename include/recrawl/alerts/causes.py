"""The likely reason why an outcome became rarer, from what else moved in the run."""

from collections.abc import Sequence
from typing import NamedTuple

from recrawl.alerts.model import Case, command
from recrawl.store.counts import Count
from recrawl.store.findings import FindingKind
from recrawl.store.reports.alerts import Baseline
from recrawl.wording import count

LASTMOD_NOISE = (
    "It is probably the time of the site's last build. "
    "No row is wrong, but each build costs a request for every page."
)


class Cause(NamedTuple):
    text: str
    samples: Sequence[str] = ()
    command: str = ""


def cause_of(case: Case, outcome: str, grown: str, usual: Baseline) -> Cause:
    """`grown` is the dearer outcome that took most of its place."""
    if outcome == "cache_hit":
        return Cause(
            "The response cache went cold: its file or its Redis was emptied or is out of reach, "
            "or http.cache.ttl is now shorter than the time between runs."
        )
    if grown == "fetched":
        return cause_of_changes(case)
    if outcome == "not_modified":
        return _validators(case, usual)
    if case.is_site:
        return _lastmod(case, usual)
    return Cause(
        "The API sent records again that had not changed. It probably ignores its since-parameter now, "
        "or no longer reads cursor.format; or a bulk edit moved the cursor field of every record or, "
        "with each.changed, changed every parent.",
        command=command("preview", case.source, "--fresh"),
    )


def cause_of_changes(case: Case) -> Cause:
    counts = case.run.counts
    if counts[Count.RESTORED] > max(counts[Count.INSERTED], counts[Count.UPDATED], counts[Count.QUARANTINED]):
        returned = count(counts[Count.RESTORED], "row that was", "rows that were")
        return Cause(
            f"The source has brought back {returned} flagged as deleted.", (), command("status", case.source)
        )
    if not (counts[Count.QUARANTINED] or counts[Count.INSERTED] or counts[Count.UPDATED]):
        text = "No row has changed, as when pages that could not be read are back."
        return Cause(text, (), command("status", case.source))
    if counts[Count.QUARANTINED] > counts[Count.INSERTED] + counts[Count.UPDATED]:
        text = "Most of what was read failed validation, so the source's format has probably changed."
    elif counts[Count.INSERTED] > counts[Count.UPDATED]:
        text = (
            f"{count(counts[Count.INSERTED], 'row is', 'rows are')} new. "
            "Unless the source really grew that much, "
            "its keys or URLs have changed and the same records are being stored again."
        )
    else:
        text = (
            f"{count(counts[Count.UPDATED], 'row was', 'rows were')} updated. "
            "Unless the source had a bulk edit, a field changes "
            "on every fetch (a time, a counter, a token): mark it `volatile: true`."
        )
    return Cause(text, case.samples(FindingKind.CHANGED), command("preview", case.source, "--fresh"))


def _lastmod(case: Case, usual: Baseline) -> Cause:
    run = case.run
    urls = command("urls", case.source)
    undated = run.share(Count.UNDATED) - usual["undated"]
    moved = run.share(Count.LASTMOD_MOVED) - usual["lastmod_moved"]
    lost = usual["not_due"] - run.share(Count.NOT_DUE)
    if undated >= lost / 2:
        pages = count(run.counts[Count.UNDATED], "page")
        text = f"The sitemap's lastmod has vanished, or cannot be read, for {pages}."
        return Cause(text, case.samples(FindingKind.LASTMOD_NOISE), urls)
    if moved >= lost / 2:
        pages = count(run.counts[Count.LASTMOD_NOISE], "page")
        text = f"The sitemap's lastmod moved on {pages} that had not changed. "
        return Cause(text + LASTMOD_NOISE, case.samples(FindingKind.LASTMOD_NOISE))
    return Cause(
        "An unmoved lastmod no longer spares pages. Either it moved earlier while they did not, and they are "
        "being asked again in case a cache lagged; or the audit caught it lying and it is no longer trusted; "
        "or a revisit rule now gives these pages a fixed interval."
    )


def _validators(case: Case, usual: Baseline) -> Cause:
    run = case.run
    if not case.is_site:
        return Cause(
            "The file was downloaded though its records had not changed: it is rebuilt for each request "
            "or run, or the server no longer sends or honours its ETag and Last-Modified."
        )
    lost = usual["not_modified"] - run.share(Count.NOT_MODIFIED)
    if run.share(Count.NO_VALIDATORS) - usual["no_validators"] >= lost / 2:
        pages = count(run.counts[Count.NO_VALIDATORS], "page")
        return Cause(
            f"The ETag and Last-Modified headers have vanished from {pages}, "
            "so they cannot be asked for conditionally. A new proxy or CDN often strips them."
        )
    if run.share(Count.CONDITIONAL) - run.share(Count.NOT_MODIFIED) >= lost / 2:
        return Cause(
            "Conditional requests got whole pages that had not changed. The ETag or Last-Modified probably "
            "changes on every request or deploy, or differs between the site's servers."
        )
    return Cause(
        "Pages were requested without their ETag or Last-Modified, which are no longer trusted: "
        "the audit caught one lying, or the server's clock is wrong."
    )
