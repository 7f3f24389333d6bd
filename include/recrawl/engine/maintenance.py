"""What people do to a source between runs."""

from collections import Counter
from collections.abc import Iterable

from recrawl.alerts import prune_alerts
from recrawl.apis.plan import but_for_older_rows
from recrawl.engine.edits import edits_since
from recrawl.fetch import cache
from recrawl.source import Source
from recrawl.store import retention, runs, sources
from recrawl.store.database import Database
from recrawl.store.tables import reshaping, schema, shapes


def reset(db: Database, source: Source, trust_only: bool = False) -> None:
    """Forget the crawl state and keep the rows, so that the next run reads everything. Raises LockHeld."""
    with db.transaction():
        if live := runs.lock(db, source.name, source.lock_timeout):
            raise runs.LockHeld(
                f"run {live.id} is live: wait for it, or end it with `recrawl unlock {source.name}`"
            )
        if trust_only:
            sources.trust(db, source)
        else:
            sources.forget(db, source, with_versions=schema.inspect(db, source).is_known(source))


def unlock(db: Database, source: Source) -> int | None:
    """End the live run, if there is one, and return its id."""
    return runs.end_live(
        db, source.name, lambda _: True, lambda live: runs.expire(db, live.id, "ended by `recrawl unlock`")
    )


def prune(db: Database, cached: Iterable[Source]) -> Counter[str]:
    """Drop old run records, also of sources that have no file any more, and expired cache entries."""
    dropped = Counter(alerts=prune_alerts(db, retention.KEEP_FOR))
    dropped.update(retention.trim_all(db))
    dropped["cache entries"] = sum(cache.prune(source) for source in cached)
    return dropped


def pending_changes(db: Database, source: Source) -> list[str]:
    """What the next run will do, or refuse to do, because the file has changed."""
    source = shapes.shaped(db, source)
    found = schema.inspect(db, source)
    # A key that `fields` no longer names keeps the type of its column.
    awaited = {name for name, each in source.layout.learned.items() if each.settings is None}
    if problems := schema.obstacles(source, found, any_type=awaited):
        return [f"The next run will stop: {problem}" for problem in problems]
    if not found.is_known(source):
        return []
    added = [f"The next run adds the column {name}." for name in source.fields if name not in found.columns]
    if learned := [name for name in source.layout.learned if name in found.columns]:
        added.append(f"Its columns beyond `fields`: {', '.join(learned)}.")
    added += [message for _, _, message in reshaping.unwritten(db, source)]
    reason = found.state and edits_since(source, found.state).reason_to_read_again(source)
    return [*added, but_for_older_rows(source, reason)] if reason else added
