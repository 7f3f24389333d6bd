"""What the reading of a source comes to, for the commit to act on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple


class Unconfirmed(NamedTuple):
    """Active rows for which the source no longer vouches, and against which crawl_deletes holds nothing."""

    subject: str
    rows: int
    why: str  # completes "12 active rows ...", and names the cure
    samples: Sequence[str] = ()
    overdue: bool = False  # `deletes.misses` passes have not settled it


@dataclass
class Verdict:
    status: str = "succeeded"
    error: str | None = None
    watermark: datetime | None = None
    last_id: int | None = None
    # The kinds of evidence, as crawl_deletes names them, on which this run may flag rows.
    reasons: list[str] = field(default_factory=list)
    # For an API run that is no full pass: absence was last seen then.
    absent_as_of: datetime | None = None
    # Whether rows that are held for absence face the guard again, which takes a new pass's word on them.
    rejudges_held: bool = True
    # Records that lost their page or parent by this time have been looked for on all the others.
    searched_until: datetime | None = None
    # Of an API's complete pass: it has not asked for older versions.
    read_from: int | None = None
    unconfirmed: list[Unconfirmed] = field(default_factory=list)
