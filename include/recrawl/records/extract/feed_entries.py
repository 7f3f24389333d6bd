"""Values from the feed entry that listed a page."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from recrawl.records.extract.paths import JsonPath
from recrawl.source import Field

# In an entry: for each date that leaves its zone open, the time as written and any abbreviation after it.
LOCAL_TIMES = "local_times"
ALL_AUTHORS = "authors"  # only where there are several


class FeedPart:
    """An entry's dates are in UTC. Where that took a guess, the field's `timezone` knows better."""

    def __init__(self, field: Field) -> None:
        self._name = field.feed or ""
        self._path = JsonPath(
            f"{ALL_AUTHORS} || author" if field.many and field.feed == "author" else self._name
        )
        self._zone = ZoneInfo(field.timezone) if field.timezone else None

    def find(self, entry: dict[str, Any] | None) -> Any:
        if self._zone and entry and (written := entry.get(LOCAL_TIMES, {}).get(self._name)):
            local = datetime.fromisoformat(written.partition(" ")[0]).replace(tzinfo=self._zone)
            if written.partition(" ")[2] in ("", local.tzname()):
                return written
        return self._path.find(entry)
