"""Sources that keep changing, misbehave on request, and remember the truth."""

import json
import random
import threading
import time
from collections import Counter
from datetime import UTC, datetime
from email.utils import formatdate
from typing import NamedTuple

from tests.support.server import Reply

HTTP_FAULTS = ("429", "5xx", "cut-off body", "skewed clock")
# Only so many records ever die, which is too few for the delete guard to hold.
MORTALS = 8


class Change(NamedTuple):
    revision: int
    state: str  # live, tombstone or removed
    stamp: float  # by the source's clock
    published: float  # by the true one


def iso(stamp):
    return datetime.fromtimestamp(stamp, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class ChangingSource:
    """A late commit and a slow clock together set a change back by up to 9 units; the overlap is 10."""

    size = 0
    unit = 60.0
    deaths = ("removed",)
    outage_passes = 0
    pauses = False
    overlap = None
    """For a source that is read from a watermark."""

    def __init__(self, server, seed):
        self.url = server.url
        self._random = random.Random(seed)
        self._lock = threading.RLock()
        self.began = time.time() - 60 * self.unit
        self.changes = {
            key: [Change(1, "live", self.began + self._random.uniform(1, 50) * self.unit, self.began)]
            for key in range(self.size)
        }
        self.skew = 0.0
        self.is_restless = True
        self.in_outage = False
        self.armed = []
        self.hits = Counter()
        server.fallback = self._serve

    def latest(self):
        with self._lock:
            return {key: changes[-1] for key, changes in self.changes.items()}

    def shows_by(self, change):
        """The time from which a run that starts must find the change."""
        return change.published

    def mutate(self, times=1):
        with self._lock:
            for _ in range(times):
                dice = self._random.random()
                among = MORTALS if dice < 0.3 else len(self.changes)
                self._change(len(self.changes) if dice > 0.95 else self._random.randrange(among))

    def _change(self, key):
        changes = self.changes.setdefault(key, [])
        last = changes[-1] if changes else Change(0, "removed", 0, 0)
        dies = key < MORTALS and last.state == "live" and self._random.random() < 0.6
        now = time.time()
        lateness = self._random.choice([0, self._random.uniform(0, 4)]) * self.unit
        stamp = round(max(now + self.skew - lateness, last.stamp + 0.002), 3)
        changes.append(
            Change(last.revision + 1, self._random.choice(self.deaths) if dies else "live", stamp, now)
        )

    def _serve(self, seen):
        with self._lock:
            fault = self.armed.pop() if self.armed and self._random.random() < 0.3 else None
            if fault == "skewed clock":
                self.skew = self._random.uniform(-5, 8) * self.unit
            if fault == "skewed clock" or (self.is_restless and self._random.random() < 0.2):
                self.mutate()
            reply = self.answer(seen)
            if fault == "cut-off body" and reply.status != 200:
                self.armed.append(fault)
            elif fault:
                self.hits[fault] += 1
                reply = self._spoil(reply, fault)
            reply.headers["Date"] = formatdate(time.time() + self.skew, usegmt=True)
            return reply

    def _spoil(self, reply, fault):
        if fault == "429":
            return Reply("slow down", 429, {"Retry-After": "0.05"})
        if fault == "5xx":
            return Reply("<h1>Sorry</h1>", self._random.choice([500, 502, 503]), {"Retry-After": "0.01"})
        if fault == "skewed clock":
            return reply
        part = reply.body[: self._random.randrange(1, len(reply.body))]
        ways = [
            Reply(part, headers=reply.headers | {"Content-Length": len(reply.body)}),
            Reply(_broken_off(part), headers=reply.headers),
        ]
        # As a proxy passes it on, with a length that fits. Only HTML has no syntax that would give that away.
        if reply.headers["Content-Type"] != "text/html":
            ways.append(Reply(part, headers=reply.headers))
        return self._random.choice(ways)


def _broken_off(part):
    yield part
    raise ConnectionError


class Api(ChangingSource):
    """Filters by `since` and pages by id, so that any page may hold the newest version."""

    size = 50
    deaths = ("tombstone", "removed")
    outage_passes = 2
    params = paginate = cursor = rest = ""

    @property
    def overlap(self):
        return 10 * self.unit

    def yaml(self):
        return f"""
api:
  url: {self.url}/items
  params: {{since: "${{since}}", after: "${{page}}"{self.params}}}
  records: items
  paginate: {{token: after{self.paginate}}}
  deleted_if: deleted
  cursor:
    {{field: updated_at, format: epoch_ms, start: "{iso(self.began)}",
     overlap: {self.overlap:.0f}s{self.cursor}}}
{self.rest}
key: id
fields: {{id: {{type: integer}}, revision: {{type: integer}}, updated_at: {{type: timestamp}}}}
"""

    def answer(self, seen):
        since, until = int(seen.query["since"]), float(seen.query.get("until", "inf"))
        listed = [
            {"id": key, "revision": revision, "updated_at": iso(stamp), "deleted": state == "tombstone"}
            for key, (revision, state, stamp, _) in self.latest().items()
            if key > int(seen.query.get("after", -1))
            and state != "removed"
            and since <= round(stamp * 1000) <= until
            and not (self.in_outage and key % 3)
        ]
        page = {"items": listed[:8], "after": str(listed[7]["id"]) if len(listed) > 8 else None}
        return Reply(json.dumps(page).encode(), headers={"Content-Type": "application/json"})


class WindowedApi(Api):
    """On a scale of seconds, so that windows and the overlap really pass during an episode.

    Passes follow so closely that a fast clock keeps a record past `until` in two, so absence gets a grace.
    """

    unit = 0.2
    deaths = ("tombstone",)
    outage_passes = 0
    params, cursor, rest = ', until: "${until}"', ", window: 4s", "workers: 2\ndeletes: {grace: 1d}"

    def shows_by(self, change):
        return max(change.published, change.stamp)


class PausingApi(Api):
    """Its listing is too long for one run."""

    pauses = True
    paginate = ", max_pages: 4"


class Site(ChangingSource):
    """An index of two sitemaps, and a page for each record. All have ETags."""

    size = 24
    outage_passes = 1

    def yaml(self):
        return f"""
site: {{sitemaps: "{self.url}/index.xml", include: /product/}}
key: id
fields: {{id: {{css: '#id', type: integer}}, revision: {{css: '#revision', type: integer, required: true}}}}
"""

    def answer(self, seen):
        live = {key: change for key, change in self.latest().items() if change.state == "live"}
        folder, _, name = seen.path.removesuffix(".xml").rpartition("/")
        if name == "index":
            shards = "".join(f"<sitemap><loc>{self.url}/shard/{n}.xml</loc></sitemap>" for n in (0, 1))
            body = f"<sitemapindex>{shards}</sitemapindex>"
        elif folder == "/shard":
            entries = "".join(
                f"<url><loc>{self.url}/product/{key}</loc><lastmod>{iso(change.stamp)}</lastmod></url>"
                for key, change in live.items()
                if key % 2 == int(name)
            )
            body = f"<urlset>{entries}</urlset>"
        elif folder == "/product" and int(name) in live and not self.in_outage:
            body = f'<html><b id="id">{name}</b><i id="revision">{live[int(name)].revision}</i></html>'
        else:
            return Reply("not found", 404)
        headers = {
            "ETag": f'"{hash(body):x}"',
            "Content-Type": "text/html" if folder == "/product" else "text/xml",
        }
        return Reply(
            body.encode(), 304 if seen.headers.get("If-None-Match") == headers["ETag"] else 200, headers
        )


SOURCES = {"api": Api, "windowed api": WindowedApi, "site": Site, "pausing api": PausingApi}
