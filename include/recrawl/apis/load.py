"""Loading one lane of an API run: each of its slices, page by page."""

import time
from datetime import timedelta

from recrawl.apis import caps
from recrawl.apis.credit import Credit
from recrawl.apis.detail_loader import audit_began, tell_of_missing_details
from recrawl.apis.intake import Intake, Step
from recrawl.apis.read.ahead import AheadReader
from recrawl.apis.read.bounds import Bounds
from recrawl.apis.read.errors import BadAnswer, Paused
from recrawl.apis.read.listing import is_single_file
from recrawl.apis.read.reader import Chunk, Ending, Reader, open_reader
from recrawl.apis.read.templates import sent_placeholders
from recrawl.apis.read.tokens import sync_placeholder
from recrawl.apis.recount.policy import can_count_ranges
from recrawl.fetch.client import Client
from recrawl.fetch.errors import Cancelled, FetchError
from recrawl.fetch.validators import Validators
from recrawl.records.raw import thaw
from recrawl.source.sections.cursor import ROUNDING
from recrawl.store import quarantine
from recrawl.store.apis import details, passes, slices
from recrawl.store.apis.slices import Advance, Length, Slice, SliceState
from recrawl.store.counts import Count
from recrawl.store.findings import Fact, FindingKind
from recrawl.store.passes import validators_trusted_for
from recrawl.store.session import Session
from recrawl.store.writing.staging import Origin
from recrawl.store.writing.writer import GroupWriter

# After so many slices in a row that got no answer, the host is down or the quota spent, and the lane stops.
GIVE_UP_AFTER = 3
# In a saved position: why a record before it was not stored, so that the slice cannot end as done.
PASSED_OVER = "passed_over"


def _may_flag(session: Session) -> bool:
    if session.source.deletes.misses == 1:
        return session.state().last_full_at is not None
    return passes.has_misses(session)


class LaneLoader:
    def __init__(self, session: Session, client: Client, intake: Intake) -> None:
        api = session.source.api
        assert api
        self._session, self._client, self._api, self._intake = session, client, api, intake
        sent, run = sent_placeholders(session.source), session.run
        # The ends of a backfill's range of which the API is not told, so that they are applied here.
        self._since = None if "since" in sent else run.since
        self._until = None if "until" in sent else run.until
        self._outside = 0
        self._passed_over: str | None = None
        self._credit = Credit(session)
        self._may_flag = run.mode == "full" and api.cursor is not None and _may_flag(session.reader)

    def load(self) -> None:
        session = self._session
        # A pass takes no 304 if someone asked for it, or if it owes the details of what is listed.
        is_whole = session.run.mode == "full" and (session.state().pass_by_hand or audit_began(session))
        trusted_for = timedelta(0) if is_whole else validators_trusted_for(session.source)
        pending = slices.pending(session, trusted_for)
        if is_single_file(session.source) and (audited := slices.audited_files(session, trusted_for)):
            with session.fenced():
                session.count({Count.FILES_AUDITED: audited})
        self._intake.is_second_look = any(each.kind == "tail" for each in pending)
        stopped_items: set[str] = set()
        unanswered = 0
        with GroupWriter(self._intake.write) as writer:
            for each in pending:
                if each.item in stopped_items:
                    continue
                state, answered = self._read(each, writer)
                if state in ("failed", "cut"):
                    stopped_items.add(each.item)
                unanswered = unanswered + 1 if state in ("cut", "paused") and not answered else 0
                if unanswered >= GIVE_UP_AFTER:
                    break
        self._tell_what_was_met()

    def _tell_what_was_met(self) -> None:
        session, intake = self._session, self._intake
        if (
            session.run.mode == "full"
            and intake.details
            and intake.details.unexplained_keys
            and not intake.is_second_look
        ):
            with session.fenced():
                tell_of_missing_details(session, intake.details.unexplained_keys)
        for key in intake.buried:
            with session.fenced():
                session.remember(Fact.BURIED, ", ".join(key))
        intake.left_behind.tell(session)
        if self._outside:
            unsent = "${since}" if self._until is None else "${until}"
            with session.fenced():
                session.tell(
                    FindingKind.INFO,
                    f"No request uses {unsent}, so {self._outside:,} records outside the range had to be "
                    "read too. They were not written.",
                    subject=f"range of lane {session.lane}",
                )

    def replay(self) -> None:
        """Put the quarantined records through today's fields."""
        for entries in quarantine.of_earlier_runs(self._session):
            deliveries = [
                self._intake.from_quarantine(
                    record, Origin(url, seen_at, item), None if version is None else int(version)
                )
                for _, record, url, item, seen_at, version in entries
            ]
            self._intake.write([Step(deliveries)], replacing=[entry.identity for entry in entries])

    def ask_for_due_details(self) -> None:
        """The watermark has passed their records, so no listing would bring them again."""
        with self._session.fenced():
            due = details.due_now(self._session)
        for each in due:
            record = thaw(each.record, xml=self._api.format == "xml")
            try:
                self._intake.store(Chunk([record], each.url, time.monotonic()), each.item)
            except Cancelled:
                raise
            except (Paused, BadAnswer, FetchError):
                return  # They stay due, and the commit says so.

    def _read(self, part: Slice, writer: GroupWriter[Step]) -> tuple[SliceState, bool]:
        """Returns how the slice ended, and whether any of it was read."""
        bounds = Bounds(part.item if self._api.each is not None else None, part.since, part.until)
        if part.kind == "incremental" and part.sync_token and self._api.sync:
            bounds = bounds._replace(given=sync_placeholder(part.sync_token))
        validators = None if part.kind == "backfill" else Validators(part.etag, part.last_modified)
        position = dict(part.position or {})
        self._passed_over = position.pop(PASSED_OVER, None)
        reader: Reader = (
            AheadReader(self._session.source, self._client, bounds)
            if part.kind == "tail"
            else open_reader(self._session.source, self._client, bounds, position or None, validators)
        )
        answered, kept, extent = False, Validators(), caps.Extent()
        try:
            for chunk in reader:
                versions = self._queue(part, bounds.item, chunk, writer)
                extent.add(chunk, versions)
                answered, newest = True, max(versions, default=None)
                if part.kind == "tail" and newest is not None and newest < (part.since or 0) - ROUNDING:
                    reader.ending = Ending("done")  # The server ignores the range, so it hid nothing.
                    break
            state: SliceState = reader.ending.state
            reason, kept = reader.ending.reason or reader.ending.doubt, reader.ending.validators or kept
        except Cancelled:
            raise
        except (Paused, BadAnswer, FetchError) as error:
            state = (
                "paused" if isinstance(error, Paused) else "failed" if isinstance(error, BadAnswer) else "cut"
            )
            reason = str(error)
        tally = reader.ending.tally if (part.kind, state) == ("full", "done") else None
        if tally and (shortfall := self._credit.why_short(tally)):
            state, reason = "short", shortfall
        if state == "done" and (cap := self._why_capped(part, bounds, extent, reader.ending)):
            state, reason = "short", cap
        if self._intake.details and self._intake.details.has_missed_any:
            kept = Validators()  # A 304 would keep the next run from asking for those details again.
        if self._intake.details and (failure := self._intake.details.take_failure() or self._passed_over):
            if not (state == "paused" and self._passed_over):
                # From its start again, to meet that record. A pause then no longer holds.
                reason, state = "" if state == "paused" else reason, "short"
            reason = f"{failure}; also, {reason}" if reason else failure
        if (part.kind, state) == ("full", "done"):
            part = part._replace(position={"length": Length(reader.ending.served, extent.page_size)})
            if hint := caps.hint_of_cap(self._session.source, extent, reader.ending):
                with self._session.fenced():
                    self._session.tell(FindingKind.INFO, hint, subject="cap")
        part = part._replace(sync_token=reader.ending.sync_token)
        ended = part._replace(state=state, reason=self._client.hide(reason), **kept._asdict())
        writer.put(Step(ended=ended, shares_keys=reader.ending.shares_keys))
        return state, answered

    def _why_capped(self, part: Slice, bounds: Bounds, extent: caps.Extent, ending: Ending) -> str:
        """Only a source that counts its ranges pays for this question while no row is at stake."""
        source = self._session.source
        is_routine = part.kind != "tail" and can_count_ranges(source) and ending.served in caps.USUAL_CAPS
        if is_routine or (part.kind == "full" and self._may_flag):
            return caps.why_capped(source, self._client, bounds, extent, ending)
        return ""

    def _queue(self, part: Slice, item: str | None, chunk: Chunk, writer: GroupWriter[Step]) -> list[int]:
        """Returns the chunk's versions."""
        wanted = self._within_range(chunk, item)
        self._outside += len(chunk.records) - len(wanted.records)
        step, versions = self._intake.take(wanted, item, lambda earlier: writer.put(earlier, earlier.size))
        newest = max(versions, default=None)
        if newest is not None and part.horizon is not None and newest > part.horizon:
            newest = max((version for version in versions if version <= part.horizon), default=None)
        position = chunk.position
        if position and self._intake.details and (why := self._passed_over or self._intake.details.failure):
            self._passed_over = self._client.hide(why)
            position = position | {PASSED_OVER: self._passed_over}
        step.advance = Advance(part.id, position, newest, len(chunk.records), chunk.lasts)
        writer.put(step, step.size)
        if step.advance.only_names_a_job:
            writer.flush()
        return versions

    def _within_range(self, chunk: Chunk, item: str | None) -> Chunk:
        """Halved until each part lies wholly inside or outside, as a hook may make any rows of a record."""
        if self._since is None and self._until is None:
            return chunk
        inside = {
            (self._since is None or self._since <= version)
            and (self._until is None or version <= self._until)
            for _, version in self._intake.listed(chunk, item)
            if version is not None
        }
        if len(inside) < 2 or len(chunk.records) < 2:
            return chunk._replace(records=[]) if inside == {False} else chunk
        half = len(chunk.records) // 2
        parts = (chunk._replace(records=records) for records in (chunk.records[:half], chunk.records[half:]))
        return chunk._replace(
            records=[raw for part in parts for raw in self._within_range(part, item).records]
        )
