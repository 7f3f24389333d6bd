"""The tombstones that a full pass would step over, since an API may list them only among its changes."""

from recrawl.apis.intake import Intake
from recrawl.apis.plan import watermarks
from recrawl.apis.read.bounds import Bounds
from recrawl.apis.read.errors import BadAnswer
from recrawl.apis.read.reader import open_reader
from recrawl.apis.read.tokens import sync_placeholder
from recrawl.apis.slices import by_item, gaps_in
from recrawl.fetch.client import Client
from recrawl.source.sections.api import Api
from recrawl.store.apis import passes, slices
from recrawl.store.session import Session


def read_skipped_tombstones(session: Session, api: Api, client: Client) -> None:
    """Before the commit moves the token or the watermark, and only where the pass has not met some record."""
    asks_for_no_changes = api.sync or (api.cursor and api.cursor.has_no_start and api.cursor.type == "time")
    if not (session.run.mode == "full" and api.deleted_if and asks_for_no_changes):
        return
    with session.fenced():
        changes = _changes_since_last_run(session, api, passes.items_at_stake(session, any_row=True))
    intake = Intake(session, session, client)
    intake.is_second_look = True
    for bounds in changes:
        try:
            for chunk in open_reader(session.source, client, bounds):
                marked = intake.tombstones_in(chunk, bounds.item)
                # A record that the pass has met is live, whatever happened to it before.
                if gone := [marked[key] for key in passes.unmet_among(session, list(marked))]:
                    intake.store(chunk._replace(records=gone, coverage=None, on_keys=None), bounds.item)
        except BadAnswer:
            continue  # As after an edit, the API may not take the old token. Absence is then all there is.


def _changes_since_last_run(session: Session, api: Api, items: set[str]) -> list[Bounds]:
    tokens, reached, changes = slices.sync_tokens(session), watermarks(session, api), []
    for item, read in by_item(each for each in slices.stored(session) if each.kind == "full").items():
        if item not in items or gaps_in(read):
            continue
        bounds = Bounds(item if api.each is not None else None)
        if api.cursor and item in reached:
            changes.append(
                bounds._replace(since=reached[item] - api.cursor.overlap_span, until=read[-1].until)
            )
        elif api.sync and item in tokens:
            changes.append(bounds._replace(given=sync_placeholder(tokens[item])))
    return changes
