"""The rows of the source from which `each` takes its values, and what they mean for the child's."""

import json
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from recrawl.errors import RecrawlError
from recrawl.records.shapes.columns import column_name
from recrawl.source.sections.api import EachRows
from recrawl.store.apis.state import api_state, keep_api_state
from recrawl.store.database import Database
from recrawl.store.findings import Fact
from recrawl.store.queries import quote
from recrawl.store.session import Session
from recrawl.store.source_state import SourceState, state_of
from recrawl.store.writing.rows import ask_of_batch
from recrawl.store.writing.staging import Delivery


def items(
    db: Database,
    each: EachRows,
    *,
    after_run: int | None = None,
    after_version: int | None = None,
    active: bool = True,
    missed: bool = False,
    seen_after: datetime | None = None,
    key: str = "each",
) -> list[str]:
    """With `each.fields`, an item is the text of a JSON object. `missed` rows wait to be flagged."""
    parent = state_of(db, each.source)
    if parent is None:
        raise RecrawlError(
            f"`{key}` takes its values from {each.source}, which has not run yet: run it first"
        )
    table = _table_of(parent)
    stored = dict(db.rows("tables.columns", table=table))
    # A field that the parent's file does not name may be spelled as its records have it.
    columns = {name: name if name in stored else column_name(name) for name in each.columns}
    if lacking := [name for name, column in columns.items() if column not in stored]:
        if db.value("tables.is_empty", {"table": table}):
            return []  # Columns come with the first records.
        raise RecrawlError(f"`{key}` takes its values from {each.source}, whose table has no {min(lacking)}")
    parts = {
        "parent": table,
        "columns": ", ".join(f"{quote(column)} AS {quote(name)}" for name, column in columns.items()),
        "parent_key": ", ".join(f"t.{quote(column)}::text" for column in parent.key_columns),
        "item": "row_to_json(p.*)" if each.fields else quote(each.field),
    }
    chosen = {"after_run": after_run, "active": active, "missed": missed, "seen_after": seen_after}
    chosen["after_version"] = after_version
    found = db.rows("parents.items", parts, parent=each.source, **chosen)
    return [item for (item,) in found]


def _table_of(parent: SourceState) -> str:
    return f"{quote(parent.table_schema)}.{quote(parent.table_name)}"


def newest_version(db: Database, each: EachRows) -> int | None:
    parent = state_of(db, each.source)
    version = db.value("parents.newest_version", {"parent": _table_of(parent)}) if parent else None
    return None if version is None else int(version)


def last_closed_run(db: Database, each: EachRows) -> int | None:
    run_id: int | None = db.value("parents.last_closed_run", parent=each.source)
    return run_id


def items_with_misses(session: Session) -> list[str]:
    return [item for (item,) in session.rows("parents.items_with_misses")]


def witness(session: Session, read: Collection[str]) -> list[str]:
    """One item, if any, with a row that has not been missed. Those that are read anyway come first."""
    return [item for (item,) in session.rows("parents.witness", read=list(read))]


def note_sharing(session: Session, deliveries: Sequence[Delivery]) -> None:
    """Before the merge, which makes each row name the parent under which it was met last."""
    [(is_shared,)] = ask_of_batch(session, "parents.changes_hands", deliveries)
    if is_shared:
        keep_api_state(session, api_state(session)._replace(shared_at=session.run.started_at))


def orphan(session: Session, flagged: Collection[str], active: Collection[str]) -> None:
    """Keep evidence against the rows of the flagged items, and none against those of the active ones."""
    if active:
        session.execute("parents.adopt", items=list(active))
    if flagged:
        session.execute("parents.orphan", items=list(flagged))


def miss_unseen(session: Session, read: Collection[str], *, may_flag: bool) -> None:
    """Count a miss for each row that the whole listing of its item lacked."""
    began, misses = session.run.started_at, session.source.deletes.misses
    session.execute("passes.create_unseen")
    if session.execute("parents.survey", items=list(read), began=began):
        session.execute(
            "passes.add_misses", began=began, kind="incremental", misses=misses, may_flag=may_flag
        )


def suspect_unchanged(
    session: Session, changed: Collection[str], watermarks: Mapping[str, int], *, new_only: bool
) -> None:
    """Remember some of the other items, under which this run wrote a row beyond their watermark."""
    found = session.rows(
        "parents.unannounced",
        changed=list(changed),
        items=list(watermarks),
        watermarks=list(watermarks.values()),
        since=session.run.started_at if new_only else None,
    )
    if found:
        session.remember(Fact.UNANNOUNCED, detail=json.dumps([item for (item,) in found]))


def suspects(session: Session, each: EachRows, followed: int | None, planned: int | None) -> set[str]:
    """Those of the passes after which the parent has now run for the first time."""
    found = session.rows("parents.suspects", parent=each.source, followed=followed, planned=planned)
    return {item for (items,) in found for item in json.loads(items)}
