"""Turning evidence into soft deletes, behind the mass-delete guard."""

from datetime import datetime

from recrawl.store import deletes
from recrawl.store.counts import Count
from recrawl.store.deletes import Docket, Evidence, Held
from recrawl.store.findings import FindingKind
from recrawl.store.session import Session
from recrawl.store.verdict import Unconfirmed, Verdict
from recrawl.wording import count

# Up to this many deletes are never a mass delete, however small the table.
FEW = 10

_CAUSES = {
    "tombstone": "are marked as deleted by the API",
    "absent": "are missing from the listing",
    "orphaned": "were listed under a row of the parent source that is now flagged",
    "gone": "are on pages that answer 404 or 410",
    "dropped": "are no longer on their pages",
    "unlisted": "are on pages that left the sitemap, or that no link leads to",
}
_DOUBTFUL = (
    "may be gone, but the evidence is weak: their listing or page came back empty, may skip records, leads "
    "elsewhere, failed along with all others, is no longer part of the source, or lost them during an edit"
)
_WAITING = "Later runs flag or hold them, unless they return"
_STUCK = "Full passes have not settled whether they are gone: `recrawl why` says what each one waits for"


def is_mass_delete(deletes: int, active_rows: int, max_fraction: float) -> bool:
    return deletes > FEW and deletes > max_fraction * active_rows


def is_complete(evidence: Evidence, verdict: Verdict) -> bool:
    """Whether there is nothing more to wait for, so that the rows are now either flagged or held."""
    if evidence.reason not in verdict.reasons:
        return False  # This run has not read enough to speak of it.
    waited = evidence.past_grace or evidence.held
    # Doubtful evidence is only ever held, and held evidence was complete before.
    searched = evidence.searched or evidence.doubtful or evidence.held
    match evidence.reason:
        case "tombstone":
            return True
        case "absent":
            missed = evidence.missed_enough or evidence.doubtful
            return missed and waited and (verdict.rejudges_held or not evidence.held)
        case "gone" | "orphaned":
            return searched
        case "dropped":
            return searched and waited
        case "unlisted":
            # An orphan's rows are doubtful from the first crawl that finds no link to it.
            return waited and (evidence.missed_enough or evidence.held or not evidence.doubtful)


def is_approved(evidence: Evidence) -> bool:
    """Evidence that was once held and is now being gathered afresh has to be complete first."""
    return evidence.approved and (evidence.held or evidence.doubtful or evidence.missed_enough)


def decide(
    evidence: list[Evidence], verdict: Verdict, active_rows: int, max_fraction: float
) -> tuple[list[Evidence], list[Evidence]]:
    """Which rows to flag, and which to hold. The others wait for more evidence."""
    approved = [each for each in evidence if is_approved(each)]
    complete = [each for each in evidence if is_complete(each, verdict) and not is_approved(each)]
    certain = [each for each in complete if not each.doubtful]
    if is_mass_delete(sum(each.rows for each in certain), active_rows, max_fraction):
        return approved, complete
    return approved + certain, [each for each in complete if each.doubtful]


def flag_deletes(session: Session, verdict: Verdict, pass_began: datetime | None) -> list[Unconfirmed]:
    """Part of the commit. Returns the rows that are left undecided."""
    if session.source.deletes.append_only:
        deletes.keep_only_tombstones(session)
    if not deletes.pending(session):
        return []
    deletes.cancel_returned(session)
    docket = Docket(session, verdict.absent_as_of or session.now(), verdict.searched_until)
    active = session.state().active_rows
    to_flag, to_hold = decide(docket.evidence, verdict, active, session.source.deletes.max_fraction)
    flagged, held = docket.flag(to_flag), docket.hold(to_hold)
    session.count({Count.DELETED: flagged, Count.HELD: held.rows, Count.UNCONFIRMED: held.rows})
    if held.rows:
        _tell_of_held(session, held, active)
    return [
        Unconfirmed(reason, rows, f"{_CAUSES[reason]}. {_STUCK if overdue else _WAITING}", samples, overdue)
        for reason, overdue, rows, samples in docket.undecided(pass_began)
    ]


def _tell_of_held(session: Session, held: Held, active: int) -> None:
    cause = _CAUSES[held.reason]
    if held.reason == "dropped" and held.moved_to:
        cause = f"came from pages that have moved for good, as to {held.moved_to}, and give other keys there"
    why = _DOUBTFUL if held.doubtful else f"{cause}, too many for `deletes.max_fraction`"
    why += f" (of one such page: {held.note})" if held.note else ""
    session.tell(
        FindingKind.DELETES_HELD,
        f"{held.rows:,} of {count(active, 'active row')} {'is held. Such rows ' * (held.rows == 1)}{why}. "
        "They stay active. If they are really gone, run "
        f"`recrawl run {session.source.name} --approve-deletes`; any that return are cleared without that.",
        samples=held.samples,
    )
