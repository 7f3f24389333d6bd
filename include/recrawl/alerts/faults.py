"""Rules about what went wrong within one run. They need no history."""

from recrawl.alerts.model import HANDFUL, Case, Clear, Verdicts, command, look_into
from recrawl.store.counts import Count
from recrawl.store.findings import FindingKind
from recrawl.store.reports.alerts import Alert
from recrawl.wording import count, percent

FEW = 5
MAX_FAILED = 0.05
FEW_THROTTLED = 3
MAX_THROTTLED = 0.01
ENDINGS = {"failed": "failed", "incomplete": "was incomplete", "expired": "expired"}
# The findings that raise an alert of their own name, and the command that each suggests.
ALARMING = {
    FindingKind.DELETES_HELD: ("run", "--approve-deletes"),
    FindingKind.FIELD_VANISHED: ("preview", "--fresh"),
    FindingKind.DRIFT_FOUND: ("run",),
    FindingKind.KEY_CLASH: ("preview", "--fresh"),
    FindingKind.ROWS_UNCONFIRMED: ("run", "--mode", "full"),
    FindingKind.WATCH_BROKEN: ("status",),
}
# Kinds of drift that a run which reads only the changes can miss, so that its silence clears nothing.
SEEN_BY_FULL_PASSES = (
    "key",
    "cursor",
    "filter",
    "pages",
    "versions",
    "deleted_if",
    "live and deleted",
    "hook",
    "missing details",
    "redacted",
)


def run_failed(case: Case) -> Verdicts:
    run = case.run
    # That a backfill or a replay works says nothing of the scheduled runs.
    subject = run.mode if run.mode in ("backfill", "replay") else ""
    if run.status in ENDINGS:
        message = f"Run {run.id} ({run.mode}) {ENDINGS[run.status]}: {run.error or 'it left no reason'}"
        again = command("run", case.source, *(("--mode", subject) if subject else ()))
        # A backfill goes on only when it is given the same range, which status shows.
        yield Alert(
            "run_failed",
            message,
            subject,
            (),
            command("status", case.source) if subject == "backfill" else again,
        )
    elif run.is_routine:
        yield from (Clear("run_failed", each) for each in ("", "backfill", "replay"))
        yield Clear("stale")
    else:
        yield Clear("run_failed", subject)


def invalid_share_high(case: Case) -> Verdicts:
    counts = case.run.counts
    invalid = counts[Count.QUARANTINED]
    read = invalid + sum(
        counts[name] for name in (Count.INSERTED, Count.UPDATED, Count.UNCHANGED, Count.RESTORED)
    )
    waiting = sum(number for _, number, _ in case.rejections)
    table_suffers = waiting > case.max_invalid * (case.active_rows + waiting)
    if invalid > case.max_invalid * read:
        # One bad record among a quiet run's three is no trend, unless such runs add up.
        adds_up = table_suffers and not _may_be_a_blip(case, read, waiting)
        if invalid >= FEW or adds_up or (invalid == read and waiting > HANDFUL):
            # An invalid item of a child table counts beside its record, which is stored.
            records = counts[Count.RECORDS_READ]
            has_items = records and invalid > counts[Count.RECORDS_QUARANTINED]
            among = (
                f"{count(invalid, 'item or record', 'items or records')} in {count(records, 'record')}"
                if has_items
                else f"{invalid:,} of {count(read, 'record')} ({percent(invalid / read)})"
            )
            message = (
                f"{among} failed validation; "
                f"alerts.max_invalid is {percent(case.max_invalid)}. {in_quarantine(case)}"
            )
            samples = rejected_urls(case)
            where = ("--url", samples[0]) if case.is_site and samples else ()
            preview = command("preview", case.source, *where, "--fresh")
            yield Alert("invalid_share_high", message, "", samples, preview)
    elif case.run.status == "succeeded" and not table_suffers and (read > HANDFUL or waiting < FEW):
        yield Clear("invalid_share_high")


def in_quarantine(case: Case) -> str:
    waiting = count(sum(number for _, number, _ in case.rejections), "record waits", "records wait")
    reasons = "; ".join(f"{reason} ({number:,})" for reason, number, _ in case.rejections[:3])
    reasons = reasons and f" Reasons: {reasons}"
    return f"{waiting} in crawl_quarantine, and rows keep their last good values.{reasons}"


def rejected_urls(case: Case) -> list[str]:
    return list(dict.fromkeys(url for _, _, url in case.rejections if url))[:5]


def _may_be_a_blip(case: Case, read: int, waiting: int) -> bool:
    """One record is a large share of a small table, so it gets a second run to come right."""
    again = any(run.counts[Count.QUARANTINED] for run in case.history[:1])
    return read == waiting == 1 and case.run.mode == "incremental" and case.max_invalid > 0 and not again


def errors_high(case: Case) -> Verdicts:
    run = case.run
    failed, stuck = run.counts[Count.FAILED], len(case.stuck_pages)
    tried = run.total - run.counts[Count.NOT_DUE] + run.counts[Count.GONE] + failed
    many = (failed >= FEW and failed > MAX_FAILED * tried) or failed > run.total
    kinds = "; ".join(finding.subject for finding in case.found(FindingKind.FAILED_PAGES)[:3])
    kinds = f": {kinds}" if kinds else ""
    if many and failed > _tolerated(case, "errors_high"):
        samples = case.samples(FindingKind.FAILED_PAGES)
        message = (
            f"{failed:,} of {count(tried, case.unit[:-1])} requested ({percent(failed / tried)}) "
            f"failed{kinds}. They keep their rows and are tried again."
        )
    elif failed and stuck:
        samples = list(case.stuck_pages[:5])
        message = (
            f"Rows are stale or missing behind {count(stuck, 'page')} that failed visit after visit{kinds}."
        )
    else:
        if run.is_routine and (tried or not case.is_site) and not stuck:
            yield Clear("errors_high")
        return
    if note := case.page_notes.get(samples[0] if samples else ""):
        message += f" Of the first example: {note.rstrip('.')}."
        if "redirect" in note:
            message += " If that leads to a login, the session or its cookie has expired."
    yield Alert("errors_high", message, "", samples, look_into(case.source, samples), {"count": failed})


def rate_limited(case: Case) -> Verdicts:
    run = case.run
    throttled = run.counts[Count.THROTTLED]
    requests = max(run.counts[Count.REQUESTS], throttled)
    often = throttled >= FEW_THROTTLED and throttled >= MAX_THROTTLED * requests
    cut_short = throttled > 0 and run.status == "incomplete"
    if (often or cut_short) and throttled > _tolerated(case, "rate_limited"):
        message = (
            f"The server answered {throttled:,} of {count(requests, 'request')} with 429 or a throttling "
            "503. Raise http.delay or lower http.concurrency, or see what else shares this key or address."
        )
        yield Alert("rate_limited", message, "", (), command("status", case.source), {"count": throttled})
    elif run.status == "succeeded" and requests:
        yield Clear("rate_limited")


def found_problems(case: Case) -> Verdicts:
    """What the engine found out for itself."""
    run = case.run
    findings = [finding for finding in case.findings if finding.kind in ALARMING]
    for kind, subject, message, samples in findings:
        needs_a_pass = kind == FindingKind.DRIFT_FOUND and subject in SEEN_BY_FULL_PASSES
        verb, *options = ("run", "--mode", "full") if needs_a_pass else ALARMING[kind]
        yield Alert(kind.value, message, subject, samples[:5], command(verb, case.source, *options))
    if run.status == "succeeded":
        for rule, subject in case.open.keys() - {(finding.kind, finding.subject) for finding in findings}:
            over = {
                "deletes_held": not run.counts[Count.HELD],
                "field_vanished": True,
                "drift_found": run.mode == "full" if subject in SEEN_BY_FULL_PASSES else run.is_routine,
                "watch_broken": True,
                "key_clash": run.is_routine,
                "rows_unconfirmed": run.is_routine,
            }
            if over.get(rule):
                yield Clear(rule, subject)


def _tolerated(case: Case, rule: str) -> int:
    """Twice the count that somebody accepted as normal."""
    return 2 * int(case.accepted.get((rule, ""), {}).get("count", 0))
