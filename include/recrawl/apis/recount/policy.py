"""When a source is recounted. Pure."""

from recrawl.apis.read.templates import sent_placeholders
from recrawl.source import Source
from recrawl.store.apis.state import ApiState

# After so many recounts in a row that settle nothing, the `total` is not trusted until the next full pass.
STRIKES = 3
# Comparing more than the whole count takes a scan of the table: on average, of so many rows a run.
SCANNED_PER_RUN = 50_000


def can_count_ranges(source: Source) -> bool:
    """Then one request shows whether a filter or a cap hides records."""
    api = source.api
    if not (api and api.recount and api.total and api.cursor and api.cursor.field):
        return False
    return not (api.reader or api.job or api.cursor.names_files) and "since" in sent_placeholders(source)


def can_recount(source: Source) -> bool:
    """A log has more records than rows, and a table that only grows has more rows than records."""
    is_log = source.api and source.api.cursor and source.api.cursor.log
    return can_count_ranges(source) and not (is_log or source.deletes.append_only)


def scan_every(active_rows: int) -> int:
    return max(1, -(-active_rows // SCANNED_PER_RUN))


def armed_without_a_pass(source: Source, state: ApiState) -> ApiState:
    """After an upgrade or an edit. The API counts its tombstones, and only a pass can learn of them all."""
    assert source.api
    return state._replace(armed=True, strikes=STRIKES if source.api.deleted_if else 0)


def after_pass(source: Source, state: ApiState, *, rows_match_records: bool) -> ApiState:
    """A pass gives a distrusted `total` one more chance, unless it was the recount that asked for it."""
    strikes = state.strikes if state.wants_pass else min(state.strikes, STRIKES - 1)
    return state._replace(
        armed=can_recount(source),
        strikes=strikes if rows_match_records else STRIKES,
        wants_pass=False,
        correction=None,
    )
