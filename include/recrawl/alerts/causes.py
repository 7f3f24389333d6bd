"""The likely reason why a layer stopped working, from what else moved in the run."""

from collections.abc import Sequence
from typing import NamedTuple

from recrawl.alerts.commands import command
from recrawl.alerts.model import Baseline, Case

LASTMOD_NOISE = (
    "It is probably the time of the site's last build. "
    "No row is wrong, but each build costs a request for every page."
)


class Cause(NamedTuple):
    text: str
    samples: Sequence[str] = ()
    command: str = ""


def cause_of(case: Case, layer: str, grown: str, usual: Baseline) -> Cause:
    """`grown` is the dearer bucket that took most of the layer's work."""
    if layer == "cache_hit":
        return Cause(
            "The response cache went cold: its file or its Redis was emptied or is out of reach, "
            "or http.cache.ttl is now shorter than the time between runs."
        )
    if grown == "fetched":
        return cause_of_changes(case)
    if layer == "not_modified":
        return _validators(case, usual)
    if case.is_site:
        return _lastmod(case, usual)
    return Cause(
        "The API sent records again that had not changed. It probably ignores its since-parameter now, "
        "or no longer reads cursor.format; or a bulk edit moved the cursor field of every record.",
        command=command("preview", case.source, "--fresh"),
    )


def cause_of_changes(case: Case) -> Cause:
    counts = case.run.counts
    if counts["quarantined"] > counts["inserted"] + counts["updated"]:
        text = "Most of what was read failed validation, so the source's format has probably changed."
    elif counts["inserted"] > counts["updated"]:
        text = (
            f"{counts['inserted']:,} rows are new. Unless the source really grew that much, "
            "its keys or URLs have changed and the same records are being stored again."
        )
    else:
        text = (
            f"{counts['updated']:,} rows were updated. Unless the source had a bulk edit, a field changes "
            "on every fetch (a time, a counter, a token): mark it `volatile: true`."
        )
    return Cause(text, case.samples("changed"), command("preview", case.source, "--fresh"))


def _lastmod(case: Case, usual: Baseline) -> Cause:
    run = case.run
    urls = command("urls", case.source)
    undated = run.share("undated") - usual["undated"]
    moved = run.share("lastmod_moved") - usual["lastmod_moved"]
    lost = usual["not_due"] - run.share("not_due")
    if undated >= lost / 2:
        text = f"The sitemap's lastmod has vanished, or cannot be read, for {run.counts['undated']:,} pages."
        return Cause(text, case.samples("lastmod_noise"), urls)
    if moved >= lost / 2:
        text = f"The sitemap's lastmod moved on {run.counts['lastmod_noise']:,} pages that had not changed. "
        return Cause(text + LASTMOD_NOISE, case.samples("lastmod_noise"))
    return Cause(
        "An unmoved lastmod no longer spares pages: the audit caught it lying and it is no longer trusted, "
        "or a revisit rule now gives these pages a fixed interval."
    )


def _validators(case: Case, usual: Baseline) -> Cause:
    run = case.run
    if not case.is_site:
        return Cause(
            "The file was downloaded though its records had not changed: it is rebuilt for each request "
            "or run, or the server no longer sends or honours its ETag and Last-Modified."
        )
    lost = usual["not_modified"] - run.share("not_modified")
    if run.share("no_validators") - usual["no_validators"] >= lost / 2:
        return Cause(
            f"The ETag and Last-Modified headers have vanished from {run.counts['no_validators']:,} pages, "
            "so they cannot be asked for conditionally. A new proxy or CDN often strips them."
        )
    if run.share("conditional") - run.share("not_modified") >= lost / 2:
        return Cause(
            "Conditional requests got whole pages that had not changed. The ETag or Last-Modified probably "
            "changes on every request or deploy, or differs between the site's servers."
        )
    return Cause(
        "Pages were requested without their ETag or Last-Modified, which are no longer trusted: "
        "the audit caught one lying, or the server's clock is wrong."
    )
