"""Why a site's page was read, spared or skipped, and what it holds."""

from typing import Any
from urllib.parse import urlsplit

from recrawl.reports import due, keys, why_row
from recrawl.reports.explanation import Explanation, Fact
from recrawl.reports.lookup import find_row, title_of
from recrawl.sites.scope import Scope
from recrawl.source import Source
from recrawl.store.database import Database
from recrawl.wording import count, moment, relative, size

_SAMPLE = 5
_STATES = {
    "new": "This page is known but has not been read yet.",
    "blank": "Nothing that `fields` asks for was found on this page, as with a block page or a redesign.",
    "gone": "This page answers 404 or 410.",
    "unlisted": "This page has left the sitemap.",
}


def explain(db: Database, source: Source, state: Any, page: Any) -> Explanation:
    now = state.now
    held_keys = [tuple(each.key) for each in db.rows("why.page_keys", page_id=page.id, limit=_SAMPLE)]
    rejected = db.rows("why.page_quarantined", source=source.name, page_id=page.id, limit=_SAMPLE)
    pending = db.rows("why.page_deletes", source=source.name, page_id=page.id, limit=_SAMPLE)

    facts = [("URL", page.url), *_page_facts(db, source, state, page)]
    for record in rejected:
        facts += why_row.quarantine_facts(record, now)
    for delete in pending:
        label = "Deletion held" if delete.held else "Evidence of deletion"
        facts.append((label, f"{keys.describe(source, delete.key)}: {why_row.evidence(delete, now)}"))
    if not source.key_fields:
        held_keys = [(page.address or page.url,)]
    facts += _record_facts(db, source, state, page, held_keys)

    sentences = [_state_sentence(source, state, page)]
    if rejected:
        sentences.append(f"A record from it is in quarantine ({rejected[0].reason}).")
    if any(delete.held for delete in pending):
        approve = f"recrawl run {source.name} --approve-deletes"
        sentences.append(f"The deletion of what it held waits for `{approve}`.")
    return Explanation(True, " ".join(sentences), facts)


def never_seen(source: Source, url: str) -> Explanation:
    assert source.site
    scope = Scope(source)
    if reason := _out_of_bounds(scope, url):
        return Explanation(False, reason, [("URL", url)])
    if not scope.yields_records(url) and not scope.follows(url):
        cause = "It matches no `site.include` pattern, so it is not requested."
    elif source.site.seeds:
        cause = "No listing names it, and no page that was read links to it."
    else:
        cause = f"No sitemap or feed has named it; `recrawl urls {source.name}` shows what they list now."
    return Explanation(False, f"This URL has never been seen. {cause}", [("URL", url)])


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


def _state_sentence(source: Source, state: Any, page: Any) -> str:
    if reason := _out_of_bounds(Scope(source), page.url):
        return reason
    if page.outcome == "failed":
        return f"The last visit to this page failed ({page.note}). It stays due."
    if page.state == "skipped":
        return f"This page is skipped: {page.note or 'it is not to be requested'}."
    if page.state in _STATES:
        return _STATES[page.state]
    changed = f", and last changed {relative(page.changed_at, state.now)}" if page.changed_at else ""
    checked = (
        f" It was last checked {relative(page.checked_at, state.now)}{changed}." if page.checked_at else ""
    )
    return f"This page is live.{checked}"


def _page_facts(db: Database, source: Source, state: Any, page: Any) -> list[Fact]:
    now = state.now
    listings = [row.url for row in db.rows("why.listings", ids=page.listed_in)]
    validators = [
        f"{label} {value}" + (" (not trusted on this site)" if name in state.distrusted else "")
        for name, label in (("lastmod", "lastmod"), ("etag", "ETag"), ("last_modified", "Last-Modified"))
        if (value := getattr(page, name))
    ]
    facts = {
        "Page title": title_of(db, source, page),
        "Redirects to": page.address,
        "Found": _origin(page, listings),
        "Left the sitemap": page.unlisted_at and moment(page.unlisted_at, now),
        "Last visit": due.last_visit(page, now),
        "Last changed": page.changed_at and moment(page.changed_at, now),
        "Next due": due.for_page(source, state, page),
        "Signs of change": "; ".join(validators),
        "Drift": page.suspect and "it once changed while its lastmod stood still",
        "Size": page.body_size and size(page.body_size),
    }
    return [(label, text) for label, text in facts.items() if text]


def _origin(page: Any, listings: list[str]) -> str | None:
    if listings:
        return "in " + ", ".join(listings)
    if page.in_feed:
        return "in a feed"
    return f"{count(page.depth, 'link')} away from a start page" if page.depth else None


def _record_facts(db: Database, source: Source, state: Any, page: Any, held: list[keys.Key]) -> list[Fact]:
    if not Scope(source).yields_records(page.url):
        return [("Records", "none: it matches no `site.include` pattern, and is read only for its links")]
    rows = [(key, row) for key in held if (row := find_row(db, source, key))]
    facts = [("Records", f"{page.holds:,}")] if page.holds > 1 else []
    for key, row in rows:
        status = "active" if row.is_active else f"flagged as deleted {relative(row.deleted_at, state.now)}"
        facts.append(("Row", f"{keys.describe(source, key)} ({status})" if source.key_fields else status))
    return facts + why_row.values(source, rows[0][1]) if len(rows) == 1 else facts
