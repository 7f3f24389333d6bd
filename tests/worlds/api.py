"""An API, with every kind of paging and cursor, and the ordinary ways in which one misbehaves."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta
from math import ceil
from random import Random
from typing import ClassVar
from urllib.parse import urlencode

from tests.support.server import Reply
from tests.worlds.catalog import EPOCH
from tests.worlds.steps import Excuse, step
from tests.worlds.world import EVERYTHING, World

BY_POSITION = "page pages offset next link"
PAGED = f"{BY_POSITION} token"
VERSIONED = "field range window"
DATED = f"{VERSIONED} clock"
LAG = timedelta(minutes=40)
STARTS = {"early": EPOCH - timedelta(days=20), "recent": EPOCH - timedelta(days=8)}
PAGINATE = {
    "page": {"counter": {"start": 1}},
    "pages": {"counter": {"start": 1}, "pages": "pages"},
    "offset": {"counter": {"step": "records"}},
    "next": {"next": "next"},
    "link": {"next": "link"},
    "token": {"token": "token"},
}
SHORT_OF_TOTAL = Excuse("run_failed", "total|server reports|for one query")


class ApiWorld(World):
    TRAITS: ClassVar = World.TRAITS | {
        "format": "json json json json json json json csv jsonl",
        "paging": f"none {PAGED}",
        "page": "3 5 10",
        "order": "id updated newest",
        "total": "none body header",
        "cursor": f"none field {DATED} id",
        "edges": "closed open_end open_start",
        "times": "iso epoch",
        "start": "early early early recent",
        "tombstones": "no no yes",
        "detail": "no no no yes",
        "each": "no no no yes",
        "validators": "none etag modified",
        "fields": "listed listed learned",
        "children": "no no yes",
    }
    SIZES = (*World.SIZES, 60)

    @staticmethod
    def inapplicable(traits):
        is_file = traits["format"] != "json"
        if is_file:
            yield from ("paging", "total", "cursor", "tombstones", "detail", "each", "fields", "children")
        if is_file or traits["paging"] == "none":
            yield "page"
        if is_file or traits["cursor"] not in DATED.split():
            yield from ("edges", "times")
        if is_file or traits["cursor"] not in VERSIONED.split():
            yield "start"
        if not is_file and (traits["paging"], traits["cursor"]) != ("none", "none"):
            yield "validators"

    def __init__(self, size, traits, url):
        super().__init__(size, traits, url)
        self.page_size = max(int(traits["page"]), size // 12)

    def describe(self, file):
        traits = self.traits
        params = {"currency": "${env.WORLD_CURRENCY}"}
        api = file["api"] = {"url": f"{self.url}/things", "params": params, "format": traits["format"]}
        file["key"] = ["number" if "wrong_key" in self.troubles else "id"]
        fields = file["fields"] = {"id": {"type": "integer"}, "number": {"type": "integer"}, "name": {}}
        fields |= {"price": {"type": "decimal"}, "updated_at": {"type": "timestamp"}}
        if self.has_note:
            fields["note"] = {}
        if traits["fields"] == "learned":
            del file["fields"]
        if traits["children"] == "yes":
            file["children"] = {"parts": {"records": "parts", "key": ["sku"]}}
            file["children"]["parts"]["fields"] = {"sku": {}, "amount": {"type": "integer"}}
        if self.narrowed:
            params["only"] = "odd"
        if traits["format"] == "json":
            api["records"] = "results"
        if traits["paging"] != "none":
            api["paginate"] = dict(PAGINATE[traits["paging"]])
            params["limit"] = self.page_size
            if "next" not in api["paginate"]:
                params["page"] = "${page}"
            if "few_pages" in self.troubles:
                api["paginate"]["max_pages"] = 2
        if "limit_alone" in self.troubles:
            params["limit"] = 3
        if traits["total"] != "none":
            api["total"] = "total" if traits["total"] == "body" else "header('X-Total-Count')"
        if traits["tombstones"] == "yes":
            api["deleted_if"] = "deleted"
        if traits["detail"] == "yes":
            api["detail"] = {"url": f"{self.url}/things/${{record.id}}?currency=${{env.WORLD_CURRENCY}}"}
        if traits["each"] == "yes":
            api["each"], params["group"] = ["a", "b", "c"], "${item}"
        if traits["cursor"] == "id":
            api["cursor"], params["after"] = {"field": "id", "type": "id"}, "${since}"
        elif traits["cursor"] != "none":
            api["cursor"] = {"start": STARTS[traits["start"]].date().isoformat(), "format": traits["times"]}
            params["since"] = "${since}"
            if traits["cursor"] != "clock":
                api["cursor"]["field"] = "updated_at"
            if traits["cursor"] in ("range", "window"):
                params["until"] = "${until}"
            if traits["cursor"] == "window":
                api["cursor"]["window"] = "10d"

    def expected(self):
        rows = super().expected()
        for id, row in rows.items():
            record = self.catalog[id]
            row["updated_at"] = record.stamp
            if self.traits["fields"] == "learned":
                row |= {"note": record.note, "weight": record.weight}
            if self.traits["children"] == "yes":
                row["parts"] = record.parts
        return rows

    def id_of(self, row):
        return row["id"]

    def id_of_key(self, key):
        return int(key[0])

    def signals(self, id):
        if self.traits["cursor"] == "id":
            return len(self.catalog.versions[id]) == 1
        return self.traits["cursor"] != "clock" or self.skew >= timedelta(0)

    def is_optional(self, id):
        """A record from before `cursor.start` is read only by a backfill, and its delete by nothing."""
        start, versions = STARTS[self.traits["start"]], self.catalog.versions[id]
        return versions[0].stamp < start and (versions[-1].stamp < start or not versions[-1].live)

    def is_beyond_reach(self, row):
        """A filter has left out its record since before it was edited, so no pass has ever asked for it."""
        return self.narrowed and row["id"] % 2 == 0 and row["updated_at"] < STARTS[self.traits["start"]]

    def could_look_gone(self, id):
        """With one miss, the manual allows it of a record that shifts out of sight during a pass."""
        return "churn" in self.began and self.traits["misses"] == "1"

    def serve(self, seen):
        if "maintenance" in self.troubles:
            return Reply("<html><h1>Back soon</h1></html>")
        if seen.path != "/things":
            return self._detail(seen, int(seen.path.rpartition("/")[2]))
        if "churn" in self.troubles and self.requests_in_run == 2:
            self.write(self.some(self.churn_rng, spare_first=True), signalled=False, live=False)
            self.write(self.some(self.churn_rng), signalled=False)
        lags = "replica" in self.troubles or ("mixed_replicas" in self.troubles and self.requests % 2)
        known = self.catalog.as_of(self.now - LAG if lags else None)
        listed = (
            [] if "empty_listing" in self.troubles else [r for r in known if self._is_listed(r, seen.query)]
        )
        matching = [record for record in listed if self._is_in_range(record, seen.query)]
        page, envelope, headers = self._page(sorted(matching, key=self._rank), seen.query)
        if self.traits["total"] != "none":
            total = len(listed if "total_of_all" in self.troubles else matching)
            total = min(total, 4) if "total_capped" in self.troubles else total
            total += 2 if "total_estimated" in self.troubles and total else 0
            if self.traits["total"] == "body":
                envelope["total"] = total
            else:
                headers["X-Total-Count"] = total
        records = [self._written(record, seen, whole=self.traits["detail"] == "no") for record in page]
        stuck = "stuck_etag" in self.troubles
        reply = self.conditional(seen, *self._body(records, envelope), self.last_change(known), stuck)
        reply.headers |= headers
        return reply

    def _is_listed(self, record, query):
        return (
            (record.live or self.traits["tombstones"] == "yes")
            and query.get("group", record.group) == record.group
            and not ("only" in query and record.id % 2 == 0)
        )

    def _is_in_range(self, record, query):
        if "ignores_range" in self.troubles:
            return True
        since, until = (self._time(query[end]) if end in query else None for end in ("since", "until"))
        excluded = {"open_start": since, "open_end": until}.get(self.traits["edges"])
        return (
            record.id > int(query.get("after", 0))
            and (since or record.stamp) <= record.stamp <= (until or record.stamp)
            and record.stamp != excluded
        )

    def _time(self, text):
        if self.traits["times"] == "epoch":
            return datetime.fromtimestamp(float(text), UTC)
        return datetime.fromisoformat(text)

    def _rank(self, record):
        if "unstable_ties" in self.troubles:
            return [record.group, Random(f"{self.requests} {record.id}").random()]
        seconds = int(record.stamp.timestamp())
        return [{"id": 0, "updated": seconds, "newest": -seconds}[self.traits["order"]], record.id]

    def _page(self, records, query):
        paging, size = self.traits["paging"], int(query.get("limit", len(records)))
        envelope = {"pages": ceil(len(records) / size)} if paging == "pages" else {}
        if "depth_capped" in self.troubles:
            records = records[: 2 * size]
        if paging == "token":
            after = [int(part) for part in query["page"].split("_")] if "page" in query else None
            first = sum(self._rank(record) <= after for record in records) if after else 0
        elif paging in ("page", "pages"):
            first = (int(query["page"]) - 1) * size
        else:
            first = int(query.get("page", 0))
        page, more = records[first : first + size], first + size < len(records)
        following = f"{self.url}/things?{urlencode(query | {'page': first + size})}" if more else None
        if paging == "next":
            envelope["next"] = following
        if paging == "token":
            envelope["token"] = "_".join(map(str, self._rank(page[-1]))) if more else None
        return page, envelope, {"Link": f'<{following}>; rel="next"'} if more and paging == "link" else {}

    def _written(self, record, seen, whole):
        written = {"id": record.id, "number": self._number(record), "updated_at": record.stamp.isoformat()}
        if not record.live:
            return written | {"deleted": True}
        written["name"] = record.name(seen.headers["Accept-Language"])
        if whole:
            price = record.price(seen.query["currency"])
            price = "on request" if self.is_troubled("invalid_price", record.id) else price
            written |= {"cost" if "price_renamed" in self.troubles else "price": price, "note": record.note}
            if record.weight:
                written["weight"] = record.weight
            if self.traits["children"] == "yes":
                written["parts"] = [{"sku": sku, "amount": amount} for sku, amount in record.parts.items()]
        return written

    def _number(self, record):
        """Unique within a group, or but for two records."""
        return (record.id + 2) // 3 if self.traits["each"] == "yes" else 1 if record.id == 3 else record.id

    def _body(self, records, envelope):
        if self.traits["format"] == "json":
            return json.dumps({"results": records, **envelope}), "application/json"
        if self.traits["format"] == "jsonl":
            return "".join(f"{json.dumps(record)}\n" for record in records), "application/x-ndjson"
        writer = csv.DictWriter(text := io.StringIO(), records[0] if records else self.file()["fields"])
        writer.writeheader()
        writer.writerows(records)
        return text.getvalue(), "text/csv"

    def _detail(self, seen, id):
        if self.is_troubled("details_fail", id):
            return Reply("oops", 500)
        versions = self.catalog.versions[id]
        if "detail_lags" in self.troubles:
            versions = [v for v in versions if v.live and v.at <= self.began["detail_lags"]] or versions
        return Reply(self._written(versions[-1], seen, whole=True)) if versions[-1].live else Reply({}, 404)

    @step("change", needs={"cursor": DATED}, weight=0.5)
    def commit_late(self, rng):
        """A long transaction: its stamp is older than the overlap by the time that it shows."""
        for id in self.some(rng):
            stamp = max(self.now + self.skew - timedelta(minutes=55), self.catalog[id].stamp)
            self.write([id], signalled=False, stamp=stamp)

    @step("change")
    def reprice_silently(self, rng):
        """With `detail`, the listing shows nothing of this."""
        signalled = (self.traits["cursor"], self.traits["detail"]) == ("none", "no")
        for id in self.some(rng):
            self.write([id], signalled, stamp=self.catalog[id].stamp, revision=self.catalog[id].revision)

    @step("change", needs={"fields": "learned"}, weight=4)
    def fill_new_field(self, rng):
        """With whole numbers or not, so that its column may have to widen."""
        self.write(self.some(rng), weight=rng.choice([3, 2.5]))

    @step("user", needs={"paging": PAGED}, weight=0.5)
    def resize_pages(self, rng):
        self.page_size += rng.choice([1, 4])

    @step("user", needs={"cursor": DATED}, weight=0.5)
    def widen_overlap(self, rng):
        self.settings["api.cursor.overlap"] = rng.choice(["20m", "2h"])

    @step(
        "trouble",
        needs={"paging": BY_POSITION},
        least_size=5,
        before_first_run="may",
        excuse=Excuse("run_failed", "repeat|twice|more than once|distinct|order"),
        weight=2,
    )
    def unstable_ties(self, rng):
        return EVERYTHING

    @step(
        "trouble",
        needs={"paging": PAGED},
        least_size=5,
        ends="with the next run",
        before_first_run="may",
        weight=3,
    )
    def churn(self, rng):
        """Edits and deletes between two pages."""
        self.churn_rng = rng
        return EVERYTHING

    @step("trouble", before_first_run="may", hides=True)
    def replica(self, rng):
        return EVERYTHING

    @step("trouble", before_first_run="may", hides=True)
    def mixed_replicas(self, rng):
        return EVERYTHING

    @step("trouble", needs={"total": "body header"}, least_size=5, before_first_run="may")
    def total_capped(self, rng):
        return EVERYTHING

    @step("trouble", needs={"total": "body header"}, before_first_run="may", excuse=SHORT_OF_TOTAL)
    def total_estimated(self, rng):
        return EVERYTHING

    @step("trouble", needs={"total": "body header", "cursor": DATED}, excuse=SHORT_OF_TOTAL, weight=0.5)
    def total_of_all(self, rng):
        """The total takes no notice of the range."""
        return EVERYTHING

    @step(
        "trouble",
        needs={"total": "body header", "paging": PAGED, "page": "3"},
        least_size=8,
        before_first_run="may",
        excuse=SHORT_OF_TOTAL,
    )
    def depth_capped(self, rng):
        """As a search engine does, it serves only the first results."""
        return EVERYTHING

    @step(
        "trouble",
        needs={"paging": "none", "format": "json"},
        least_size=3,
        before_first_run="only",
        excuse=Excuse("run_failed", "limit|paginate|server reports|for one query"),
    )
    def limit_alone(self, rng):
        return EVERYTHING

    @step(
        "trouble",
        needs={"paging": PAGED},
        least_size=8,
        before_first_run="may",
        excuse=Excuse("run_failed", "max_pages"),
    )
    def few_pages(self, rng):
        return EVERYTHING

    @step(
        "trouble",
        needs={"tombstones": "no", "children": "no"},
        least_size=3,
        before_first_run="only",
        ends="never",
        hides=True,
        excuse=Excuse("key_clash", "key"),
        weight=1.5,
    )
    def wrong_key(self, rng):
        return EVERYTHING

    @step("trouble", excuse=Excuse("deletes_held run_failed", "empty|no records"), weight=1.5)
    def empty_listing(self, rng):
        return EVERYTHING

    @step(
        "trouble",
        before_first_run="may",
        heals=True,
        excuse=Excuse("run_failed", "html|web page"),
        weight=0.5,
    )
    def maintenance(self, rng):
        return EVERYTHING

    @step("trouble", least_size=3, excuse=Excuse("field_vanished run_failed", "price"))
    def price_renamed(self, rng):
        return EVERYTHING

    @step(
        "trouble", needs={"fields": "listed"}, before_first_run="may", excuse=Excuse("quarantined", "price")
    )
    def invalid_price(self, rng):
        self.write(ids := self.some(rng))
        return set(ids)

    @step(
        "trouble",
        needs={"detail": "yes", "format": "json"},
        before_first_run="may",
        heals=True,
        excuse=Excuse("run_failed", "detail"),
    )
    def details_fail(self, rng):
        return EVERYTHING if rng.random() < 0.3 else set(self.some(rng))

    @step(
        "trouble",
        needs={"detail": "yes", "format": "json", "cursor": VERSIONED},
        ends="with the next run",
        heals=True,
    )
    def detail_lags(self, rng):
        self.write(self.some(rng))
        return EVERYTHING

    @step("trouble", needs={"validators": "etag", "paging": "none", "cursor": "none"}, before_first_run="may")
    def stuck_etag(self, rng):
        return EVERYTHING

    @step("trouble", needs={"cursor": f"{DATED} id"}, before_first_run="may")
    def ignores_range(self, rng):
        return EVERYTHING

    @step("trouble", ends="never", hides=True, excuse=Excuse("drift_found", "older version"))
    def rolled_back(self, rng):
        """A restore from a backup, which brings back old stamps."""
        changed = {id: versions[0] for id, versions in self.catalog.versions.items() if len(versions) > 1}
        for id, old in changed.items():
            self.write(
                [id], signalled=False, stamp=old.stamp, revision=0, price_revision=0, live=True, weight=None
            )
        return set(changed)
