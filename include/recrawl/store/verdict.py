"""What the reading of a source comes to, for the commit to act on."""

from dataclasses import dataclass, field
from datetime import datetime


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
    # Records that left their page by this time have been looked for on all the others.
    searched_until: datetime | None = None
