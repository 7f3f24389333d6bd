"""Child tables. Their rows follow those of the source's own table, their root, in the same transaction."""

import json
from collections.abc import Sequence
from datetime import datetime

from recrawl.records.children import in_branch
from recrawl.source import Source
from recrawl.store.counts import Count
from recrawl.store.findings import FindingKind
from recrawl.store.queries import Subquery, query, quote
from recrawl.store.session import Session
from recrawl.store.tables import history, schema
from recrawl.store.tables.narrowed import NarrowedColumns
from recrawl.store.writing.staging import Delivery


class ChildTable:
    """In the parts, `r` is the root's table and `p` its stage."""

    def __init__(self, root: Session, child: Source, number: int) -> None:
        self._session, self._branch = root.on(child), child.branch
        self._stage = f"crawl_child_stage_{number}"
        self._narrowed = NarrowedColumns(self._session, self._stage)
        key = root.source.key_columns
        ours, table = child.key_columns[: len(key)], self._session.table

        def row(alias: str, names: Sequence[str]) -> str:
            return f"({', '.join(f'{alias}.{quote(name)}' for name in names)})"

        def typed(names: Sequence[str]) -> list[str]:
            return [
                f"t.{quote(name)} = (k.key[{at}])::{table.types[name]}" for at, name in enumerate(names, 1)
            ]

        self._parts = table.parts | {
            "stage": self._stage,
            "root": root.table.name,
            "own_key": row("t", child.key_columns)[1:-1],
            "root_of_item": f"{row('r', key)} = {row('s', ours)}",
            "root_of_row": f"{row('r', key)} = {row('t', ours)}",
            "root_of_staged": f"{row('r', key)} = {row('p', key)}",
            "under_key": " AND ".join(typed(ours)),
            "starts_with_key": " AND ".join(f"({each}) IS NOT FALSE" for each in typed(child.key_columns)),
        }

    def fit_stage(self) -> None:
        db = self._session.db
        if not schema.has_columns(db, f"pg_temp.{self._stage}", self._session.table.types):
            db.script("children.create_stage", self._parts)

    def stage(self, deliveries: Sequence[Delivery]) -> None:
        if blocks := [rows for delivery in deliveries if (rows := delivery.children.get(self._branch))]:
            self._session.db.copy_text("children.copy", blocks, self._parts)

    def merge(
        self, deliveries: Sequence[Delivery], hashes_since: datetime, *, may_repeat: bool, has_parked: bool
    ) -> None:
        """After the root's merge."""
        self._narrowed.refuse_rounding()
        are_new = not may_repeat and self._session.db.value("children.all_are_new", self._parts)
        gained = self._insert() if are_new else self._merge(deliveries, hashes_since, may_repeat)
        self._changed(gained, "children.under_staged")
        if has_parked:
            self._execute("children.park")

    def _insert(self) -> int:
        self._execute("children.join_by_hash", only=True)
        inserted = self._execute("children.insert", started_at=self._session.run.started_at)
        self._execute("children.join_by_hash", only=False)
        return inserted

    def _merge(self, deliveries: Sequence[Delivery], hashes_since: datetime, may_repeat: bool) -> int:
        spared = [
            {"key": flaw.spares}
            for delivery in deliveries
            for flaw in delivery.flaws
            if flaw.spares and f"{self._branch}.".startswith(f"{flaw.branch}.")
        ]
        session = self._session
        staged = query("children.distinct_staged" if may_repeat else "children.all_staged", self._parts)
        gained: int = session.db.value(
            "children.merge",
            self._parts | {"staged": Subquery(staged)},
            run_id=session.run_id,
            started_at=session.run.started_at,
            hashes_since=hashes_since,
            spared=json.dumps(spared),
        )
        return gained

    def unpark(self, vanished: list[str]) -> None:
        self._execute("children.unpark", vanished=vanished)

    def would_lose(self, name: str, column: str | None) -> bool:
        """Whether a record that waits for lack of `name` has rows here, with a value in `column` if given."""
        parts = self._parts | {"column": quote(column or "is_active")}
        source = self._session.source.root_name
        return bool(self._session.db.value("children.would_lose", parts, source=source, name=name))

    def follow_flagged(self) -> None:
        """While the evidence against the root's rows is still there."""
        self._changed(-self._execute("children.flag_with_root"), "children.under_flagged")

    def flag_orphans(self) -> None:
        if flagged := self._execute("children.flag_orphans"):
            self._changed(-flagged, "history.everything")
        history.close_orphans(self._session)

    def _execute(self, name: str, **params: object) -> int:
        session = self._session
        known = {
            "source": session.source.root_name,
            "run_id": session.run_id,
            "branch": f"crawl_{self._branch}",
        }
        return session.db.execute(name, self._parts, **known, **params)

    def _changed(self, gained: int, rows: str) -> None:
        if gained:
            self._session.execute("sources.add_active", rows=gained)
        history.follow(self._session, query(rows, self._parts))


def child_tables(session: Session) -> list[ChildTable]:
    return [ChildTable(session, child, number) for number, child in enumerate(session.source.tables[1:])]


def would_lose(session: Session, table: Source, name: str) -> bool:
    """Whether writing the parked records would empty this field, or this list, of some stored item."""
    inner = table.layout.children.get(name)
    holder = ChildTable(session, inner or table, 0)
    return holder.would_lose(in_branch(table.branch, name), None if inner else name)


def quarantine_flawed(session: Session, deliveries: Sequence[Delivery]) -> None:
    """A record with an invalid item is stored without it, and kept whole for a replay."""
    entries = [
        {"url": url, "seen_at": at.isoformat(), "item": item, **record._asdict()}
        for delivery in deliveries
        for url, at, item, _ in [delivery.origin]
        for record in delivery.flawed
    ]
    if entries:
        session.execute("quarantine.add", records=json.dumps(entries))
        session.count({Count.QUARANTINED: sum(len(delivery.flaws) for delivery in deliveries)})
        session.tell(
            FindingKind.WARNING,
            f"Invalid items were left out ({entries[0]['reason']}), and their records are in quarantine: "
            f"see `recrawl quarantine {session.source.name}`.",
            subject="children",
            samples=(", ".join(entry["key"]) for entry in entries),
        )
