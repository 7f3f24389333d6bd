"""What a run tells users (findings), and what it keeps to steer itself and later runs (facts)."""

from collections.abc import Sequence
from enum import StrEnum, auto
from typing import NamedTuple


class FindingKind(StrEnum):
    INFO = auto()
    WARNING = auto()
    GAP = auto()
    FAILED_PAGES = auto()
    # Each of these raises the alert of the same name.
    DELETES_HELD = auto()
    DRIFT_FOUND = auto()
    FIELD_VANISHED = auto()
    KEY_CLASH = auto()
    ROWS_UNCONFIRMED = auto()
    WATCH_BROKEN = auto()
    # These only keep samples for alerts, and are not logged.
    CHANGED = auto()
    LASTMOD_NOISE = auto()


class Finding(NamedTuple):
    kind: FindingKind
    subject: str
    message: str
    samples: Sequence[str] = ()


class Fact(StrEnum):
    FIRST = auto()  # the source has had no complete pass yet
    REREAD = auto()  # its file has changed, so everything is read again
    REKEYED = auto()  # the key is read anew; the detail says if that has doubled rows, and is empty once over
    QUIET = auto()  # watches tell nothing of it; the subject says why
    TAIL_UNREAD = auto()  # a pass could not read what changed while it ran
    AUDITED_UP_TO = auto()  # the last value of `each` whose turn it was to be read without a range
    HIDES = auto()  # the range hides records under the value of `each` that the detail names
    BURIED = auto()  # one answer had the subject's key as live and as deleted, and either may be the later
    NO_DETAIL = auto()  # the subject is a listed key that has no row, as its detail is not found
    SPARED = auto()  # a pass has met the records of some rows only without a range
    GAP = auto()  # the subject was not read; the detail says why
    DISTRUST = auto()  # the subject is a signal that an audit caught lying
    COUNTED = auto()  # the subject is the page size, if an unnamed count was exact for the detail's listing
    HELD_BACK = auto()  # earlier runs have kept records from their rows, because a field had vanished
    FOLLOWED = auto()  # the subject is a run of the parent, and the detail its table's newest version then
    NOT_FOUND = auto()  # the listings under these parents, in JSON, answered 404 and get one more try
    UNLISTABLE = auto()  # in JSON, since when each parent's listing answers 404; empty if no delete is why
    MARKED = auto()  # the last pass that left no doubt about `deleted_if`; the detail describes it, in JSON
    UNANNOUNCED = auto()  # a pass found changes under unchanged parents; the detail lists those, in JSON
