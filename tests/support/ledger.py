"""A small since-API for the tests that run under Airflow."""

import threading
from datetime import UTC, datetime, timedelta

from tests.support.server import Reply

SOURCE = """
api:
  url: {url}/entries
  params: {{since: "${{since}}", until: "${{until}}"}}
  cursor: {{field: updated_at, start: 2024-01-01, overlap: 0s{cursor}}}
  deleted_if: deleted
key: id
fields: {{id: {{type: integer}}, text: {{}}, updated_at: {{type: timestamp}}}}
"""


class Ledger:
    """Entry n is from 2024-01-n. It answers only while `open` is set, and fails while `broken`."""

    def __init__(self, server):
        self.server = server
        self.entries = {}
        self.broken = None
        self.open = threading.Event()
        self.open.set()
        for number in range(1, 31):
            self.put(
                number, f"entry {number}", datetime(2023, 12, 31, 12, tzinfo=UTC) + timedelta(days=number)
            )
        server.route("/entries", self._answer)

    def source(self, more="", cursor=""):
        return SOURCE.format(url=self.server.url, cursor=cursor and f", {cursor}") + more

    def put(self, number, text, when=None, deleted=False):
        self.entries[number] = {
            "id": number,
            "text": text,
            "updated_at": when or datetime.now(UTC),
            "deleted": deleted,
        }

    def rows(self):
        return sorted((entry["id"], entry["text"]) for entry in self.entries.values() if not entry["deleted"])

    def _answer(self, seen):
        self.open.wait()
        if self.broken:
            return Reply(self.broken, 500)
        since = datetime.fromisoformat(seen.query["since"])
        until = datetime.fromisoformat(seen.query.get("until", "9999-01-01T00:00:00Z"))
        found = [entry for entry in self.entries.values() if since <= entry["updated_at"] <= until]
        return [entry | {"updated_at": entry["updated_at"].isoformat()} for entry in found]
