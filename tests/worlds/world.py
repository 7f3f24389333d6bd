"""What APIs and sites share: the clock, the records and their changes, and the troubles under way."""

from datetime import timedelta
from email.utils import format_datetime
from hashlib import sha1
from typing import ClassVar

from tests.support.server import Reply
from tests.worlds.catalog import EPOCH, Catalog
from tests.worlds.steps import Excuse, step, steps_of

# Commands start on a grid of ten minutes and records change halfway between, so that the
# seconds that a command really takes decide nothing.
TICK = timedelta(minutes=10)
SKEWS = {"right": 0, "ahead": 3, "behind": -30, "far_behind": -180}


class Everything:
    def __contains__(self, id):
        return True


EVERYTHING = Everything()


class World:
    """A source and its file. A subclass answers requests, and adds traits and steps."""

    # The first value is the plainest, which shrinking tries. A repeated value is drawn more often.
    TRAITS: ClassVar = {
        "misses": "2 2 2 2 1 3",
        "passes": "asked scheduled",
        "history": "no no yes",
        "clock": "right right right ahead behind far_behind",
        "stamps": "distinct tied",
    }
    SIZES = (1, 2, 3, 5, 8, 14, 25)
    source, parent_source = "shop", None

    def __init__(self, size, traits, url):
        self.traits, self.url = traits, url
        self.steps = steps_of(type(self))
        self.catalog = Catalog(size, tied=traits["stamps"] == "tied")
        self.now = EPOCH
        self.skew = timedelta(minutes=SKEWS[traits["clock"]])
        self.troubles = {}  # name: the ids that it bears on
        self.began = {}
        self.lasting_alerts = set()  # rules whose cause lasts, though the table may be right
        self.redeployed = EPOCH - timedelta(days=30)  # when a trouble last began or ended
        self.late = set()  # ids whose change no signal tells of, so that it may wait for a full pass
        self.was_late = False
        self.requests = self.requests_in_run = 0

        # The user's side, from which `file()` is written.
        self.language, self.currency = "en", "EUR"
        self.table, self.has_note, self.narrowed = "things", False, False
        self.keeps_history = traits["history"] == "yes"
        self.settings = {}

    @classmethod
    def fitted(cls, traits):
        """With the plainest value for each trait that the others leave no room for."""
        return traits | {name: cls.TRAITS[name].split()[0] for name in cls.inapplicable(traits)}

    def file(self):
        file = {
            "table": self.table,
            "history": self.keeps_history,
            "full_pass": "7d",
            "deletes": {"misses": int(self.traits["misses"])},
            # One request at a time, so that no answer depends on the timing of threads.
            "workers": 1,
            "http": {"delay": "0s", "retries": 0, "concurrency": 1},
        }
        file["http"]["headers"] = {"Accept-Language": self.language}
        self.describe(file)
        for path, value in self.settings.items():
            *sections, key = path.split(".")
            if sections[:1] == ["fields"] and "fields" not in file:
                continue
            section = file
            for name in sections:
                section = section.setdefault(name, {})
            section[key] = value
        return file

    def expected(self):
        """The rows that a right table has, by id."""
        return {
            record.id: {"name": record.name(self.language), "price": record.price(self.currency)}
            | ({"note": record.note} if self.has_note else {})
            for record in self.catalog.as_of()
            if record.live and not (self.narrowed and record.id % 2 == 0)
        }

    def expected_parents(self):
        """The revisions that a right table of parents has, by id."""
        return {}

    def may_raise(self, alert):
        """Whether a reader cannot tell what has happened here from what the alert says."""
        return False

    def has_moved_out_of_sight(self, id, known_parents):
        """Under a parent that the table of parents lacks so far."""
        return False

    def is_optional(self, id):
        return False

    def is_beyond_reach(self, row):
        return False

    def is_orphan(self, id):
        return False

    def can_narrow(self):
        return True

    def answer(self, seen):
        self.requests += 1
        self.requests_in_run += 1
        if self.is_endless:
            return Reply("gone", 410)
        if "outage" in self.troubles and seen.path != "/robots.txt":
            return Reply("down", 500)
        if "flaky" in self.troubles and self.requests_in_run == self.failing_request:
            return Reply("oops", 500)
        reply = self.serve(seen)
        reply.headers["Date"] = format_datetime(self.now + self.skew, usegmt=True)
        return reply

    @property
    def is_endless(self):
        return self.requests_in_run > 300 + 20 * len(self.catalog.versions)

    def conditional(self, seen, body, content_type, changed, stuck=False):
        headers = {"Content-Type": content_type, "Vary": "Accept-Language, X-Currency"}
        if self.traits["validators"] == "etag":
            headers["ETag"] = '"stuck"' if stuck else f'"{sha1(body.encode()).hexdigest()[:12]}"'
            unchanged = seen.headers.get("If-None-Match") == headers["ETag"]
        elif self.traits["validators"] == "modified":
            headers["Last-Modified"] = format_datetime(changed, usegmt=True)
            unchanged = seen.headers.get("If-Modified-Since") == headers["Last-Modified"]
        else:
            unchanged = False
        return Reply(body.encode(), 304 if unchanged else 200, headers)

    def last_change(self, records):
        return max(self.redeployed, *(record.at for record in records)) + self.skew

    def is_troubled(self, name, id):
        return id in self.troubles.get(name, ())

    def some(self, rng, most=2, spare_first=False):
        """Record 1 is spared where a listing must not become empty."""
        ids = self.catalog.ids()[spare_first:]
        return rng.sample(ids, min(len(ids), rng.randint(1, most)))

    def write(self, ids, signalled=True, **changes):
        """Change records, or add one for each None. They are revised unless `changes` says otherwise."""
        for place, id in enumerate(ids):
            at = self.now + TICK / 2 + timedelta(seconds=0 if self.traits["stamps"] == "tied" else place % 60)
            if id is None:
                id = self.catalog.add(at + self.skew, at, **changes)
            else:
                revision = self.catalog.next_revision(id)
                usual = {"stamp": at + self.skew, "revision": revision, "price_revision": revision}
                self.catalog.change(id, at=at, **usual | changes)
            if not (signalled and self.signals(id)):
                self.late.add(id)

    def begin(self, trouble, rng):
        self.began[trouble] = self.now
        if trouble != "cdn_lags":  # A cache's old copy keeps its old Last-Modified.
            self.redeployed = self.now + TICK / 2
        self.troubles[trouble] = getattr(self, trouble)(rng)

    def end(self, trouble):
        """What was wrong in a few records is put right by editing them."""
        ids = self.troubles.pop(trouble)
        self.redeployed = self.now + TICK / 2
        if trouble in ("invalid_price", "sale"):
            self.write([id for id in sorted(ids) if self.catalog[id].live])

    @step("change", weight=2)
    def insert(self, rng):
        self.write([None] * rng.randint(1, 3))

    @step("change", weight=3)
    def edit(self, rng):
        self.write(self.some(rng, 3))

    @step("change", weight=2.5)
    def delete(self, rng):
        self.write(self.some(rng, spare_first=True), live=False)

    @step("change")
    def restore(self, rng):
        gone = self.catalog.ids(live=False)
        self.write(rng.sample(gone, min(len(gone), 2)), live=True)

    @step("change", least_size=25, holds=True, weight=2)
    def purge(self, rng):
        ids = self.catalog.ids()[1:]
        self.write(rng.sample(ids, len(ids) // 2), live=False)

    @step(
        "trouble",
        excuse=Excuse("run_failed errors_high", "500"),
        before_first_run="may",
        heals=True,
        weight=0.5,
    )
    def outage(self, rng):
        return EVERYTHING

    @step("trouble", ends="with the next run", before_first_run="may")
    def flaky(self, rng):
        self.failing_request = rng.randint(2, 5)
        return EVERYTHING
