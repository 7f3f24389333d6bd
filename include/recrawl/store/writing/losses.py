"""The rows that would lose a value, and where their records still hold it."""

import json
from collections import Counter

from recrawl.records.batch import Batch
from recrawl.records.convert import Converter
from recrawl.records.extract.page import Page
from recrawl.records.moves import places_holding
from recrawl.store.queries import quote
from recrawl.store.session import Session
from recrawl.store.writing.fill import fills

# A search costs many times what reading the record did.
MOST_SEARCHES = 50
# A text of so many characters is not on a page by chance, as a former price or a category may be.
PROSE = 40


class LossFinder:
    """Once the run has met a value of a field, that field has not moved, and costs nothing more."""

    def __init__(self, reader: Session, converter: Converter) -> None:
        source = reader.source
        # Where columns are learned, a value that moves gets a new one.
        known = {} if source.adds_fields else fills(source, reader.state().fill)
        known = {name: fill for name, fill in known.items() if name in source.fields and fill.filled}
        # A redesign moves no lastmod, so runs may meet too few of its pages for their number to tell.
        is_one_a_page = source.site and not source.site.records
        texts = {name for name in known if is_one_a_page and source.fields[name].type == "text"}
        self._prose = {name for name in texts if known[name].watched}
        self._reader, self._converter, self._searches = reader, converter, Counter[str]()
        self._suspects = self._prose | {
            name for name, fill in known.items() if source.api or not fill.watched
        }
        self._vanished = {name for name in self._suspects if known[name].vanished_in}

    def note(self, batch: Batch, url: str, page: Page | None = None) -> None:
        """Fills `batch.losses`. Threads may share this: at worst they look once too often."""
        for name in tuple(self._suspects):
            rows = batch.blanks.get(name, [])
            if len(rows) < len(batch) and name not in self._vanished:
                self._suspects.discard(name)
                continue
            for row, stored in self._stored(batch, name, rows):
                if name in self._prose and len(stored) < PROSE:
                    continue
                self._searches[name] += 1
                places = (
                    places_holding(stored, name, self._converter.reader_of(name), batch, row, url, page)
                    if self._searches[name] <= MOST_SEARCHES
                    else None
                )
                if places and name in self._prose:
                    # A <meta> may rightly keep a description that the page no longer shows.
                    places = [place for place in places if not place.endswith("]")]
                batch.losses.setdefault(row, {})[name] = places

    def _stored(self, batch: Batch, name: str, rows: list[int]) -> list[tuple[int, str]]:
        if not rows:
            return []
        keys, default = batch.keys(), batch.column(name)[rows[0]]
        records = json.dumps([{"place": row, "key": keys[row]} for row in rows])
        parts = self._reader.table.parts | {"column": quote(name)}
        return self._reader.db.rows("rows.values_of", parts, records=records, default=default)
