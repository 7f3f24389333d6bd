"""A count that the file does not name is believed once a full pass has found it exact.

Until then it may be an estimate, or count more than this listing.
"""

from recrawl.apis.read.coverage import Tally
from recrawl.source import fingerprints
from recrawl.store.apis import passes
from recrawl.store.findings import Fact, FindingKind
from recrawl.store.session import Session

INEXACT = ""


class Credit:
    def __init__(self, session: Session) -> None:
        self._session, self._listing = session, fingerprints.listing(session.source)
        self._noted: set[str] = set()
        self._known: dict[str, str] | None = None

    def _trusted_page_size(self) -> int | None:
        """None unless the count was exact in every slice of the last pass."""
        if (known := self._known) is None:
            with self._session.fenced():
                known = self._known = passes.last_known(self._session, Fact.COUNTED)
        if INEXACT in known or set(known.values()) != {self._listing} or self._session.run.approve_deletes:
            return None
        return max(map(int, known))

    def why_short(self, tally: Tally) -> str:
        """For a slice of a pass. If it is not short, later passes learn from it."""
        session = self._session
        ended = f"ended after {tally.served:,} records, but its answers count {tally.least:,}"
        page_size = None if tally.is_exact else self._trusted_page_size()
        if page_size is not None and tally.looks_cut(page_size):
            return (
                f"the listing {ended}. That count was exact before, and the last page is full, so pages may "
                "be missing. If the API caps its results, set `total` and a `cursor.window`; if the count "
                f"now means something else, run `recrawl run {session.source.name} --approve-deletes`"
            )
        if (subject := str(tally.page_size) if tally.is_exact else INEXACT) not in self._noted:
            self._noted.add(subject)
            with session.fenced():
                session.remember(Fact.COUNTED, subject, self._listing)
                if tally.looks_cut():
                    advice = f"The listing {ended}. If that is a count of this listing, name it in `total`."
                    session.tell(FindingKind.INFO, advice, subject="count")
        return ""
