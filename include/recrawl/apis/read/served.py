"""What the server sent, where `records` picks only some of it, or reaches into it."""

import re
from typing import Any

from recrawl.apis.read.answers import Answer
from recrawl.apis.read.paging import Signs, digest_of
from recrawl.records.raw import is_element
from recrawl.source.sections.api import Api

_ID = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|pk|number|no|ref|reference|code|sku))$|[a-z](?:Id|Number|Code|Reference)$"
)


class Served:
    """For the pages of one listing."""

    def __init__(self, api: Api) -> None:
        self._api, self._sizes = api, set(map(str, api.params.values()))
        self._is_grouped = False

    def counted(self, signs: Signs, answer: Answer) -> Signs:
        """A counter and a total go by what the server sent, which may be more than `records` picks."""
        if not self._api.records or answer.streamed:
            return signs
        served = answer.document.before_filter(self._api.records)
        if self._api.format == "html":
            return signs._replace(digest=signs.digest or digest_of(served), elements=len(served))
        if len(served) > signs.records:
            signs = signs._replace(digest=digest_of(served), filtered=len(served) - signs.records)
        return self._with_holders(signs, answer.document.holders(self._api.records))

    def _with_holders(self, signs: Signs, holders: list[Any]) -> Signs:
        """A server pages its orders, not their lines. But a page's size may show that it only groups them."""
        is_full = signs.records > 1 and str(signs.records) in self._sizes
        self._is_grouped |= is_full and str(len(holders)) not in self._sizes
        if (
            self._is_grouped
            or len(holders) in (0, 1, signs.records + signs.filtered)
            or not _has_id(holders[0])
        ):
            return signs
        return signs._replace(digest=signs.digest or digest_of(holders), holders=len(holders))

    def left_out(self, answer: Answer) -> list[Any]:
        """By a filter."""
        path = self._api.records
        if not (path and "[" in path and self._api.format in ("json", "xml")) or answer.streamed:
            return []
        served = [] if answer.is_empty else answer.document.before_filter(path)
        kept = answer.document.records(path, True) if served else []
        places = set(map(id, kept))
        return [record for record in served if id(record) not in places]


def _has_id(holder: Any) -> bool:
    """Sections, or the answers to several queries, have none."""
    names = [*holder.attrib, *(child.tag for child in holder)] if is_element(holder) else holder
    return isinstance(names, list | dict) and any(_ID.search(str(name)) for name in names)
