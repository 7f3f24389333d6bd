"""What a run is asked to do."""

import re
import uuid
from datetime import UTC, date, datetime
from typing import Self, get_args
from zoneinfo import ZoneInfo

from recrawl.apis.read.templates import sent_placeholders
from recrawl.errors import UsageError
from recrawl.source import Source
from recrawl.source.versions import to_version
from recrawl.store.runs import Mode, Order

MODES: tuple[Mode, ...] = get_args(Mode)


class RunRequest(Order):
    @classmethod
    def parse(
        cls,
        source: Source,
        mode: object = None,
        since: object = None,
        until: object = None,
        approve_deletes: object = False,
        *,
        window: str | None = None,
        scheduled_at: datetime | None = None,
        log_url: str | None = None,
        asked_at: datetime | None = None,
        shown_by: int | None = None,
    ) -> Self:
        """Check what a person typed."""
        chosen = next((each for each in MODES if each == str(mode or "incremental").strip().lower()), None)
        if chosen is None:
            raise UsageError(f"mode is {mode!r}; the modes are {', '.join(MODES)}")
        if approve_deletes not in (True, False, None):
            raise UsageError(f"approve_deletes is {approve_deletes!r}; it must be true or false")
        first, last = _bound(source, "since", since), _bound(source, "until", until)
        if first is not None or last is not None:
            if chosen != "backfill":
                raise UsageError(f"since and until are the range of mode backfill, but the mode is {chosen}")
            if source.api and source.api.cursor is None:
                raise UsageError(f"{source.name} has no `api.cursor`, so it can only be backfilled whole")
            if first is not None and last is not None and first > last:
                raise UsageError(f"since ({since}) is after until ({until})")
            cursor = source.cursor
            if (
                first is not None
                and first > to_version(datetime.now(UTC))
                and not (cursor and cursor.type == "id")
            ):
                raise UsageError(f"since ({since}) is in the future, so the range holds nothing yet")
            is_versioned = cursor is None or cursor.field or cursor.names_files
            if last is not None and not is_versioned and "until" not in sent_placeholders(source):
                raise UsageError(f"{source.name} cannot end a range without ${{until}} or a `cursor.field`")
        window = window or f"manual {datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {uuid.uuid4().hex[:8]}"
        return cls(
            window, chosen, first, last, bool(approve_deletes), scheduled_at, log_url, asked_at, shown_by
        )


def _bound(source: Source, name: str, value: object) -> int | None:
    text = value.isoformat() if isinstance(value, date) else "" if value is None else str(value).strip()
    if not text:
        return None
    cursor = source.cursor
    if cursor and cursor.type == "id":
        if not re.fullmatch(r"-?[0-9]{1,40}", text):
            raise UsageError(f"{name} is {text!r}; {source.name} has an id cursor, so give a whole number")
        return int(text)
    try:
        moment = datetime.fromisoformat(re.sub(r"^(\d{4})[/.](\d\d)[/.]", r"\1-\2-", text.upper()))
        zone = ZoneInfo(cursor.timezone) if cursor else UTC
        return to_version((moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC))
    except (ValueError, OverflowError):
        raise UsageError(f"{name} is {text!r}; write it as 2026-01-31 or 2026-01-31T08:00:00Z") from None
