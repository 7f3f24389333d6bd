"""What is remembered about an API beside its watermark."""

import json
from datetime import datetime
from typing import NamedTuple

from recrawl.store.session import Session


class ApiState(NamedTuple):
    """A row of crawl_apis, whose migration says what each column means."""

    backfilled_from: int | None = None
    details_at: datetime | None = None
    vetoed_rows: int = 0
    vetoed_passes: int = 0
    armed: bool = False
    turn: int = 0
    counted_run_id: int | None = None
    balanced: bool = False
    correction: int | None = None
    since_shift: int | None = None
    strikes: int = 0
    wants_pass: bool = False
    parent_run_id: int | None = None
    planned_parent_run_id: int | None = None
    shared_at: datetime | None = None
    read_from: int | None = None
    narrowed_at: datetime | None = None


def api_state(session: Session) -> ApiState:
    return next(iter(session.select(ApiState, "apis.state")), ApiState())


def keep_api_state(session: Session, state: ApiState) -> None:
    """The caller holds the fence."""
    row = {"source": session.source.name, **state._asdict()}
    session.execute("apis.keep_state", state=json.dumps(row, default=datetime.isoformat))
