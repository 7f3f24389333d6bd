"""Why a site's page was read, spared or skipped, and what it holds."""

from urllib.parse import urlsplit

from recrawl.records.extract.page import Page
from recrawl.reports import next_visit, typed_keys, why_row
from recrawl.reports.explanation import Explanation, Labelled
from recrawl.sites.links.finder import is_file, is_trap
from recrawl.sites.packing import unpack
from recrawl.sites.scope import Scope
from recrawl.source import Source
from recrawl.store.database import Database
from recrawl.store.reports import why as stored
from recrawl.store.reports.why import ShownPage, Timing
from recrawl.wording import count, moment, relative, size

_LARGEST_PARSED = 5_000_000  # bytes; a title is not worth more of a web server's time
_STATES = {
    "new": "This page is known but has not been read yet.",
    "blank": "Nothing that `fields` asks for was found on this page, as with a block page or a redesign.",
    "gone": "This page answers 404 or 410.",
    "unlisted": "This page has left the sitemap.",
}


def explain(db: Database, source: Source, state: Timing, page: ShownPage) -> Explanation:
    now = state.now
    held_keys = stored.keys_on(db, page)
    rejected = stored.rejected_on(db, source, page)
    pending = stored.deletes_on(db, source, page)

    facts = [("URL", page.url), *_page_facts(db, source, state, page)]
    for record in rejected:
        facts += why_row.quarantine_facts(record, now)
    for delete in pending:
        label = "Deletion held" if delete.held else "Evidence of deletion"
        evidence = why_row.evidence(source, delete, now)
        facts.append((label, f"{typed_keys.describe(source, delete.key)}: {evidence}"))
    if not source.key_fields and not page.copy_of:
        held_keys = [[page.address or page.url]]
    facts += _record_facts(db, source, state, page, held_keys)

    sentences = [_state_sentence(source, state, page)]
    if page.ignored_canonical and page.state == "live":
        named = page.ignored_canonical
        sentences.append(f"Its canonical link is ignored: {named} gives no row, or has another record.")
    if page.withholds_news and page.state in ("live", "blank"):
        sentences.append("It says nofollow, so its links are not followed.")
    if rejected:
        sentences.append(f"A record from it is in quarantine ({rejected[0].reason}).")
    if any(delete.held for delete in pending):
        approve = f"recrawl run {source.name} --approve-deletes"
        sentences.append(f"The deletion of what it held waits for `{approve}`.")
    return Explanation(True, " ".join(sentences), facts)


def of_listing(db: Database, source: Source, state: Timing, urls: list[str]) -> Explanation | None:
    """For what is read to find pages, and is no page itself."""
    assert source.site
    if listing := stored.listing(db, source, urls):
        kind = "sitemap index" if listing.kind == "index" else listing.kind
        entries = count(listing.entry_count, "entry", "entries")
        facts = [("URL", listing.url), ("Stored version", f"{entries}; {moment(listing.read_at, state.now)}")]
        return Explanation(True, f"This is a {kind} of the source, which runs read to find its pages.", facts)
    if urlsplit(urls[0]).path == "/robots.txt" and Scope(source).skipped(urls[0]) != "out_of_scope":
        return Explanation(True, "This is no page of the source: it holds the host's rules and sitemaps.")
    if {*source.site.sitemaps, *source.site.feeds} & {*urls}:
        status = f"`recrawl status {source.name}` shows the last run's error"
        return Explanation(
            False, f"The source file names this listing, but no version of it is stored; {status}."
        )
    return None


def never_seen(source: Source, url: str) -> Explanation:
    assert source.site
    scope = Scope(source)
    if reason := _out_of_bounds(scope, url):
        return Explanation(False, reason, [("URL", url)])
    if not scope.yields_records(url) and not scope.follows(url):
        cause = "It matches no `site.include` pattern, so it is not requested."
    elif source.site.seeds and not scope.wants_link(url):
        cause = "No listing names it, and `site.follow` does not match it."
    elif source.site.seeds and is_trap(url):
        cause = "No listing names it, and links to it are not followed, as it looks like a trap."
    elif source.site.seeds and is_file(scope, url):
        cause = (
            "No listing names it, and it is named like a file. "
            "If it is a page, name its extension in `site.include`."
        )
    elif source.site.seeds:
        cause = "No listing names it, and no link to it has been followed."
    else:
        cause = f"No sitemap or feed has named it; `recrawl urls {source.name}` shows what they list now."
    return Explanation(False, f"This URL has never been seen as a page. {cause}", [("URL", url)])


def _out_of_bounds(scope: Scope, url: str) -> str | None:
    match scope.skipped(url):
        case "out_of_scope":
            return (
                "This URL is out of scope, so it is not requested. "
                f"To allow it, add {urlsplit(url).hostname} to `site.hosts`."
            )
        case "excluded":
            return "This URL matches `site.exclude`, so it is not requested."
    return None


def _state_sentence(source: Source, state: Timing, page: ShownPage) -> str:
    if reason := _out_of_bounds(Scope(source), page.url):
        return reason
    if page.outcome == "failed":
        return f"The last visit to this page failed ({page.note}). It stays due."
    if page.state == "skipped":
        return f"This page is skipped: {page.note or 'it is not to be requested'}."
    if page.state == "unlisted" and page.unlinked:
        return "No link leads to this page any more."
    if page.state == "blank" and page.note:
        return f"This page shows no record that can be believed ({page.note})."
    if page.state in _STATES:
        return _STATES[page.state]
    if page.copy_of:
        return f"This page has no row of its own: its canonical link names {page.copy_of}, which has the row."
    changed = f", and last changed {relative(page.changed_at, state.now)}" if page.changed_at else ""
    checked = (
        f" It was last checked {relative(page.checked_at, state.now)}{changed}." if page.checked_at else ""
    )
    return f"This page is live.{checked}"


def _page_facts(db: Database, source: Source, state: Timing, page: ShownPage) -> list[Labelled]:
    now = state.now
    validators = [
        f"{label} {value}" + (" (not trusted on this site)" if name in state.distrusted else "")
        for name, label in (("lastmod", "lastmod"), ("etag", "ETag"), ("last_modified", "Last-Modified"))
        if (value := getattr(page, name))
    ]
    facts = {
        "Page title": _title(db, source, page),
        "Redirects to": page.address,
        "Canonical page": page.copy_of,
        "Found": _origin(page),
        "Lost its last link" if page.unlinked else "Left the sitemap": page.unlisted_at
        and moment(page.unlisted_at, now),
        "Last visit": next_visit.last_visit(page, now),
        "Last changed": page.changed_at and moment(page.changed_at, now),
        "Next due": next_visit.for_page(source, state, page),
        "Signs of change": "; ".join(validators),
        "Drift": page.suspect and "it once changed while its lastmod stood still",
        "Size": page.body_size and size(page.body_size),
    }
    return [(label, str(text)) for label, text in facts.items() if text]


def _title(db: Database, source: Source, page: ShownPage) -> str | None:
    small = page.body_size and page.body_size <= _LARGEST_PARSED
    body = stored.stored_body(db, source, page.url) if small else None
    return Page(page.url, unpack(body[0]), body[1]).title[:200] if body else page.title


def _origin(page: ShownPage) -> str | None:
    if page.listings:
        return "in " + ", ".join(page.listings)
    if page.in_feed:
        return "in a feed"
    return f"{count(page.depth, 'link')} away from a start page" if page.depth else None


def _record_facts(
    db: Database, source: Source, state: Timing, page: ShownPage, held: list[list[str]]
) -> list[Labelled]:
    if not Scope(source).yields_records(page.url):
        return [("Records", "none: it matches no `site.include` pattern, and is read only for its links")]
    rows = [(key, row) for key in held if (row := stored.row(db, source, key))]
    facts = [("Records", f"{page.holds:,}")] if page.holds > 1 else []
    for key, row in rows:
        status = f"flagged as deleted {relative(row.deleted_at, state.now)}" if row.deleted_at else "active"
        facts.append(
            ("Row", f"{typed_keys.describe(source, key)} ({status})" if source.key_fields else status)
        )
    return facts + why_row.values(source, rows[0][1]) if len(rows) == 1 else facts
