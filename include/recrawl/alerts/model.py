"""What the rules are given, and what they say."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from recrawl.store.findings import Finding, FindingKind
from recrawl.store.reports.alerts import Alert, AlertKey, Baseline, JudgedRun

HANDFUL = 10


class Clear(NamedTuple):
    """Evidence that a problem is over. A rule that cannot judge a run says nothing."""

    rule: str
    subject: str = ""


Verdicts = Iterator[Alert | Clear]


@dataclass(frozen=True)
class Case:
    """A run, with all that is needed to judge it."""

    source: str
    is_site: bool
    run: JudgedRun
    history: Sequence[JudgedRun] = ()  # earlier comparable runs of the same mode, newest first
    findings: Sequence[Finding] = ()
    open: Mapping[AlertKey, Baseline] = field(default_factory=dict)
    accepted: Mapping[AlertKey, Baseline] = field(default_factory=dict)
    change_rate: float | None = None
    max_invalid: float = 0.05
    active_rows: int = 0
    rejections: Sequence[tuple[str, int, str]] = ()  # the quarantine now: reason, records, a URL
    stuck_pages: Sequence[str] = ()  # they have failed visit after visit, and are not accepted
    page_notes: Mapping[str, str] = field(default_factory=dict)  # why sample pages failed, by URL
    changes: Sequence[datetime] = ()  # when earlier runs changed rows, newest first
    quiet_runs: int = 0  # since the last of those, this run included

    @property
    def unit(self) -> str:
        return "pages" if self.is_site else "records"

    def found(self, kind: FindingKind) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind == kind]

    def samples(self, kind: FindingKind) -> list[str]:
        return [sample for finding in self.found(kind) for sample in finding.samples][:5]


def command(*words: str) -> str:
    """One that an alert suggests. Safe to paste into a shell, whatever a fetched URL holds."""
    return shlex.join(("recrawl", *words))


def look_into(source: str, samples: Sequence[str]) -> str:
    return command("why", source, samples[0]) if samples else command("status", source)
