"""The evidence that rows are gone."""

from datetime import datetime
from typing import Literal, NamedTuple

from recrawl.store.queries import Subquery, query
from recrawl.store.session import Session
from recrawl.store.tables import history
from recrawl.store.tables.children import child_tables

Reason = Literal["tombstone", "absent", "gone", "dropped", "unlisted", "orphaned"]


class Evidence(NamedTuple):
    """What is known against some active rows, which are alike in all of this."""

    reason: Reason
    doubtful: bool = False  # too weak to act on without approval
    held: bool = False
    approved: bool = False  # shown as held before this run's approval was given
    missed_enough: bool = False  # absent from `deletes.misses` passes
    searched: bool = False  # looked for on the site's other pages, or under the other parents
    past_grace: bool = False  # last seen at least `deletes.grace` ago
    kind: str = ""  # names these rows to the database
    rows: int = 1


class Held(NamedTuple):
    """All the held rows, described by what most of them have in common."""

    rows: int
    doubtful: bool
    reason: Reason
    samples: list[str]
    note: str | None  # what is wrong with their pages
    moved_to: str | None  # where one of those has gone, if most give rows under a new address


class Undecided(NamedTuple):
    """Rows that are neither flagged nor held yet."""

    reason: Reason
    overdue: bool
    rows: int
    samples: list[str]


class Docket:
    """The evidence that one commit decides on."""

    def __init__(self, session: Session, as_of: datetime, searched_until: datetime | None) -> None:
        self._session, rules, parts = session, session.source.deletes, session.table.parts
        cursor = session.source.cursor
        self._parts = {**parts, "described": Subquery(query("deletes.described", parts))}
        self._params = {
            "source": session.source.name,
            "run_id": session.run_id,
            "approves_run": session.run.approves_run,
            "misses": rules.misses,
            "grace": rules.grace,
            "as_of": as_of,
            "names_files": bool(cursor and cursor.names_files),
            "searched_until": searched_until,
        }
        self.evidence = session.db.select(Evidence, "deletes.survey", self._parts, **self._params)

    def flag(self, evidence: list[Evidence]) -> int:
        """Returns how many rows that was. All evidence against rows that are not active is dropped."""
        if flagged := self._apply("deletes.flag", evidence):
            history.catch_up(self._session, "flagged")
            for child in child_tables(self._session):
                child.follow_flagged()
            self._session.execute("sources.add_active", rows=-flagged)
        self._session.execute("deletes.drop_pointless")
        return flagged

    def hold(self, evidence: list[Evidence]) -> Held:
        """Returns all that is held, by this run or an earlier one."""
        self._apply("deletes.hold", evidence)
        return self._session.select_one(Held, "deletes.held", by_url=self._session.source.site is not None)

    def undecided(self, pass_began: datetime | None) -> list[Undecided]:
        """`pass_began` is given where this commit completes a full pass."""
        if pass_began and not (self._session.source.api and self._session.is_repeat()):
            self._session.execute("deletes.count_pass", began=pass_began)
        by_url = self._session.source.site is not None
        return self._session.select(Undecided, "deletes.undecided", by_url=by_url, **self._params)

    def _apply(self, name: str, evidence: list[Evidence]) -> int:
        kinds = [each.kind for each in evidence]
        return self._session.db.execute(name, self._parts, kinds=kinds, **self._params) if kinds else 0


def pending(session: Session) -> int:
    """How many rows there is evidence against."""
    rows: int = session.value("deletes.pending")
    session.grew(rows, "crawl_deletes")
    return rows


def keep_only_tombstones(session: Session) -> None:
    session.execute("deletes.keep_only_tombstones")


def recall_tombstones(session: Session) -> None:
    session.execute("deletes.recall_tombstones")


def cancel_returned(session: Session) -> None:
    session.execute("deletes.cancel_held_by_a_page" if session.source.site else "deletes.cancel_returned")
