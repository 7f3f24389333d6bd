"""When a page is next due. All pure."""

from datetime import UTC, datetime, timedelta

from recrawl.sites.listings.lastmod import UNPARSABLE
from recrawl.sites.revisit import change_rate, interval
from recrawl.source.sections.site import Revisit
from recrawl.store.passes import due_after
from recrawl.store.sites.frontier import Due

# A date ends last at UTC-12, and begins first at UTC+14.
DAY_IS_OVER = timedelta(hours=36)
DAY_HAS_BEGUN = timedelta(hours=-14)
# A page that held records and answers 404 is asked again by this many runs, in case it was a glitch.
SECOND_CHANCES = 3
LONGEST_WAIT = timedelta(days=30)
# The waits after each answer that may have come from a cache which lags behind the page's lastmod.
RECHECKS = (timedelta(0), timedelta(0), timedelta(hours=1), timedelta(days=1))


def after_reading(
    rule: Revisit, lastmod: str | None, history: bytes | None, scheduled_at: datetime, checked_at: datetime
) -> Due:
    every = interval(change_rate(history), rule)
    if every is None:
        return Due(None)
    dated = lastmod is not None and not lastmod.startswith(UNPARSABLE)
    if dated and lastmod and may_change_again_unannounced(lastmod, checked_at):
        return Due(scheduled_at)
    learns = rule.every == "auto"
    return Due(due_after(scheduled_at, every), dated and learns, learns)


def with_recheck(due: Due, rechecks: int, scheduled_at: datetime) -> Due:
    if not rechecks:
        return due
    at = due_after(scheduled_at, RECHECKS[rechecks - 1])
    return Due(at if due.vouched or due.next_due is None else min(at, due.next_due))


def time_of_lastmod(lastmod: str) -> float:
    """In whole seconds, as HTTP counts; 0 if it is no date."""
    if lastmod.startswith(UNPARSABLE):
        return 0
    return datetime.fromisoformat(lastmod[:19]).replace(tzinfo=UTC).timestamp()


def may_change_again_unannounced(lastmod: str, checked_at: datetime) -> bool:
    """A lastmod without a time stays the same through a second edit on that day."""
    if len(lastmod) != len("2026-01-31"):
        return False
    return DAY_HAS_BEGUN <= checked_at - datetime.fromisoformat(lastmod).replace(tzinfo=UTC) < DAY_IS_OVER


def after_gone(
    strikes: int, *, held_records: bool, is_unlisted: bool, rule: Revisit | None, scheduled_at: datetime
) -> Due:
    """`rule` is given if a sitemap still lists the page."""
    if is_unlisted:
        return Due(None)
    if held_records and strikes <= SECOND_CHANCES:
        return Due(scheduled_at)
    wait = min(timedelta(hours=2 ** min(strikes, 10)), LONGEST_WAIT)
    if held_records and rule and isinstance(rule.every, timedelta):
        wait = min(wait, rule.every)
    return Due(due_after(scheduled_at, wait))
