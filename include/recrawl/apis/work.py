"""The steps of a run, for an API."""

from recrawl.apis.filter_audit import audit_filter
from recrawl.apis.finish import drop_withdrawn, finish, rows_listed
from recrawl.apis.intake import Intake
from recrawl.apis.load import LaneLoader
from recrawl.apis.plan import plan, plan_earlier_files, plan_rereading, plan_resync, plan_tail
from recrawl.apis.read.files.directories import indexed_files
from recrawl.apis.recount.policy import can_recount
from recrawl.apis.recount.run import Recount
from recrawl.apis.skipped_tombstones import read_skipped_tombstones
from recrawl.fetch.client import Client
from recrawl.source.sections.api import Api
from recrawl.store import sources
from recrawl.store.apis import slices, starts
from recrawl.store.apis.state import api_state, keep_api_state
from recrawl.store.counts import Counts
from recrawl.store.findings import FindingKind
from recrawl.store.session import Session
from recrawl.store.verdict import Verdict


class ApiWork:
    # A host's concurrency is seldom higher.
    lanes_at_once = 8

    def forget(self, session: Session, changes: set[str]) -> None:
        if changes & {"extraction", "listing"}:
            slices.forget(session)
            if "listing" in changes:
                _forget_versions(session)
                slices.forget_last_id(session)
                keep_api_state(session, api_state(session)._replace(strikes=0, since_shift=None))
            sources.owe_full_pass(session)

    def plan(self, session: Session, client: Client) -> None:
        files = None if session.run.mode == "replay" else indexed_files(session.source, client)
        with session.fenced():
            session.record_plan(plan(session, _api(session), files))
            _note_start(session)

    def load(self, session: Session, reader: Session, client: Client) -> Counts:
        intake = Intake(session, reader, client)
        loader = LaneLoader(session, client, intake)
        if session.run.mode == "replay":
            loader.replay()
        else:
            loader.load()
        return intake.counts

    def follow_up(self, session: Session, client: Client) -> bool:
        api = _api(session)
        if plan_resync(session, api) or plan_rereading(session):
            return True
        if session.run.mode == "incremental" and (can_recount(session.source) or api.detail):
            intake = Intake(session, session, client)
            intake.is_second_look = True
            if can_recount(session.source):
                Recount(session, client, intake).run()
            if api.detail:
                LaneLoader(session, client, intake).ask_for_due_details()
        read_skipped_tombstones(session, api, client)
        audit_filter(session, client)
        has_tail = plan_tail(session, api.cursor)  # First, as it wants no slice to be open.
        return plan_earlier_files(session, api.cursor) or has_tail

    def drop_withdrawn(self, session: Session) -> None:
        drop_withdrawn(session)

    def read_again(self, session: Session) -> None:
        if session.run.mode != "full":
            keep_api_state(session, api_state(session)._replace(wants_pass=True))
            message = "A field that had vanished is back, so the next run is a full pass."
            session.tell(FindingKind.INFO, message, subject="field is back")

    def rows_listed(self, session: Session) -> int | None:
        return rows_listed(session)

    def finish(self, session: Session) -> Verdict:
        return finish(session, _api(session))


def _note_start(session: Session) -> None:
    """Rows are stored from this start on, whether or not a pass completes."""
    state, start = api_state(session), session.source.start_version
    if state.read_from is None or start < state.read_from:
        keep_api_state(session, state._replace(read_from=start))


def _forget_versions(session: Session) -> None:
    """But keep what shows that a row lies before the start, or passes would take it for deleted."""
    cursor, state = session.source.cursor, api_state(session)
    if cursor is None or not cursor.start or cursor.has_no_start:
        sources.forget_versions(session.db, session.source)
        return
    if cursor.start_version > (state.read_from or 0) and starts.has_unplaced_rows(session, cursor):
        keep_api_state(session, state._replace(narrowed_at=session.run.started_at))
        message = (
            "Nothing shows which rows are from before `cursor.start`, so those that passes no longer meet "
            "will be held. To keep the older ones, run a backfill with a `--since` that takes them in."
        )
        session.tell(FindingKind.WARNING, message, subject="start")
    sources.forget_versions(session.db, session.source)
    starts.place_by_column(session, cursor)


def _api(session: Session) -> Api:
    assert session.source.api
    return session.source.api
