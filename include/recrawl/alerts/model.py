"""What the rules are given, and what they say."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from recrawl.store.counts import BUCKETS

HANDFUL = 10

Problem = tuple[str, str]  # rule and subject
Baseline = Mapping[str, Any]


class Mail(NamedTuple):
    to: list[str]
    subject: str
    text: str
    html: str


class Alert(NamedTuple):
    """A rule that fires."""

    rule: str
    message: str
    subject: str = ""
    samples: Sequence[str] = ()
    command: str = ""
    baseline: Baseline | None = None


class Clear(NamedTuple):
    """Evidence that a problem is over. A rule that cannot judge a run says nothing."""

    rule: str
    subject: str = ""


Verdicts = Iterator[Alert | Clear]


class Note(NamedTuple):
    kind: str
    subject: str
    message: str
    samples: Sequence[str] = ()


@dataclass(frozen=True)
class Run:
    id: int
    mode: str
    status: str
    started_at: datetime
    counts: Counter[str]  # the columns of job_runs, and its details
    error: str | None = None
    log_url: str | None = None
    first: bool = False  # part of a first load
    gap: timedelta | None = None  # since the successful run before it
    backlog: int = 0  # of `fetched`, how many that run may have left undone
    fired: Mapping[Problem, int] = field(default_factory=dict)  # the alerts' ids

    @property
    def total(self) -> int:
        return sum(self.counts[bucket] for bucket in BUCKETS)

    def share(self, name: str) -> float:
        return self.counts[name] / self.total if self.total else 0.0

    @property
    def is_routine(self) -> bool:
        """It did all the work that keeps the table fresh."""
        return self.status == "succeeded" and self.mode in ("incremental", "full")

    @property
    def is_comparable(self) -> bool:
        """Its buckets say how well the layers work."""
        return self.is_routine and not self.first and not self.counts["reread"] and self.total > 0


@dataclass(frozen=True)
class Case:
    """A run, with all that is needed to judge it."""

    source: str
    is_site: bool
    run: Run
    history: Sequence[Run] = ()  # earlier comparable runs of the same mode, newest first
    notes: Sequence[Note] = ()
    open: Mapping[Problem, Baseline] = field(default_factory=dict)
    accepted: Mapping[Problem, Baseline] = field(default_factory=dict)
    change_rate: float | None = None
    max_invalid: float = 0.05
    active_rows: int = 0
    rejections: Sequence[tuple[str, int, str]] = ()  # the quarantine now: reason, records, a URL
    stuck_pages: Sequence[str] = ()  # they hold rows, and have failed visit after visit
    changes: Sequence[datetime] = ()  # when earlier runs changed rows, newest first
    quiet_runs: int = 0  # since the last of those, this run included

    @property
    def unit(self) -> str:
        return "pages" if self.is_site else "records"

    def noted(self, kind: str) -> list[Note]:
        return [note for note in self.notes if note.kind == kind]

    def samples(self, kind: str) -> list[str]:
        return [sample for note in self.noted(kind) for sample in note.samples][:5]
