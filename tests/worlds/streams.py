"""An API whose records are listed under the rows of a parent stream, which come, change and go too."""

from datetime import datetime
from string import ascii_lowercase
from typing import ClassVar

from tests.support.server import Reply
from tests.worlds.api import ApiWorld
from tests.worlds.catalog import Catalog
from tests.worlds.steps import Excuse, step
from tests.worlds.world import EVERYTHING, TICK

OF_THE_CHILD = ("table", "api", "key", "fields", "children")


def code_of(parent_id):
    return ascii_lowercase[parent_id - 1]


class StreamsWorld(ApiWorld):
    TRAITS: ClassVar = ApiWorld.TRAITS | {
        "format": "json",
        "each": "yes",
        "cursor": f"none {ApiWorld.TRAITS['cursor']}",
        "parent": "whole cursor counted",
        "follow": "all changed",
        "item": "field fields",
        "orphans": "404 empty",  # what the listing under a deleted parent answers
    }
    source, parent_source = "shop_things", "shop_groups"

    def __init__(self, size, traits, url):
        super().__init__(size, traits, url)
        self.parents = Catalog(4, tied=False)  # The last has no records at first.

    def describe(self, file):
        super().describe(file)
        api, is_plain = file["api"], self.traits["item"] == "field"
        api["each"] = {"source": self.parent_source, "changed": self.traits["follow"] == "changed"}
        api["each"] |= {"field": "code"} if is_plain else {"fields": ["id", "code"]}
        item = api["params"]["group"] = "${item}" if is_plain else "${item.code}"
        if "fields" in file:
            file["fields"]["group_code"] = {"value": item}

    def file(self):
        file, api = super().file(), {"url": f"{self.url}/groups", "records": "results"}
        if self.traits["parent"] != "whole":
            api |= {"cursor": {"field": "updated_at"}, "params": {"since": "${since}"}}
        if self.traits["parent"] == "counted":
            api["total"] = "total"
        child = {name: file.pop(name) for name in OF_THE_CHILD if name in file}
        return file | {"streams": {"things": child, "groups": {"api": api, "key": ["id"]}}}

    def expected(self):
        rows = super().expected()
        if self.traits["fields"] == "listed":
            return {id: row | {"group_code": self.catalog[id].group} for id, row in rows.items()}
        return rows

    def expected_parents(self):
        return {parent.id: parent.revision for parent in self.parents.as_of() if parent.live}

    def may_raise(self, alert):
        if alert["rule"] == "key_clash":  # Where only changes are listed, it looks like another record.
            skips_a_parent = self.traits["follow"] == "changed" and self.parents.ids(live=False)
            return (self.traits["cursor"] != "none" or skips_a_parent) and any(
                len({each.group for each in versions}) > 1 and versions[-1].revision
                for versions in self.catalog.versions.values()
            )
        # With no version to go by, a row that only a pass brought looks new under an unchanged parent.
        return (
            "each.changed" in alert["message"]
            and self.traits["cursor"] in ("none", "clock")
            and self.was_late
        )

    def has_moved_out_of_sight(self, id, known_parents):
        has_moved = len({version.group for version in self.catalog.versions[id]}) > 1
        return has_moved and self._parent_of(self.catalog[id].group).id not in known_parents

    def serve(self, seen):
        if seen.path == "/groups":
            return self._groups(seen.query)
        is_orphaned = seen.path == "/things" and not self._parent_of(seen.query["group"]).live
        if is_orphaned and self.traits["orphans"] == "404":
            return Reply({"detail": "Not found."}, 404)
        return super().serve(seen)

    def _is_listed(self, record, query):
        return super()._is_listed(record, query) and self._parent_of(record.group).live

    def _parent_of(self, group):
        return self.parents[ascii_lowercase.index(group) + 1]

    def _groups(self, query):
        if "parents_fail" in self.troubles:
            return Reply("oops", 500)
        since = datetime.fromisoformat(query["since"]) if "since" in query else None
        listed = [
            {"id": p.id, "code": code_of(p.id), "revision": p.revision, "updated_at": p.stamp.isoformat()}
            for p in self.parents.as_of()
            if p.live and p.stamp >= (since or p.stamp) and "no_parents" not in self.troubles
        ]
        return Reply({"results": listed, "total": len(listed)})

    def write(self, ids, signalled=True, **changes):
        """A record that lives has a parent that does. Where the file relies on it, that changes with it."""
        before = set(self.catalog.as_of())
        super().write(ids, signalled, **changes)
        after = set(self.catalog.as_of())
        follows = self.traits["follow"] == "changed" and "quiet_parents" not in self.troubles
        for group in sorted({record.group for record in before ^ after}):
            parent = self._parent_of(group)
            if follows if parent.live else any(r.live and r.group == group for r in after):
                self._write_parent(parent.id, live=True)

    def _write_parent(self, id, **changes):
        at = self.now + TICK / 2
        self.parents.change(
            id, at=at, stamp=at + self.skew, revision=self.parents.next_revision(id), **changes
        )

    def _under(self, parent_id):
        return [record for record in self.catalog.as_of() if record.group == code_of(parent_id)]

    @step("change", weight=2)
    def add_parent(self, rng):
        id = self.parents.add(self.now + TICK / 2 + self.skew, self.now + TICK / 2)
        self.write([None] * rng.randint(0, 3), put_under=code_of(id))

    @step("change")
    def edit_parent(self, rng):
        self._write_parent(rng.choice(self.parents.ids()))

    @step("change", holds=True, weight=4)
    def delete_parent(self, rng):
        """Its records go with it, and keep their stamps."""
        if others := [id for id in self.parents.ids() if code_of(id) != self.catalog[1].group]:
            self._write_parent(id := rng.choice(others), live=False)
            self._carry_along([record for record in self._under(id) if record.live], live=False)

    @step("change", raises="drift_found", weight=2)
    def restore_parent(self, rng):
        for id in self.parents.ids(live=False)[:1]:
            deleted_at = self.parents[id].at
            self._write_parent(id, live=True)
            self._carry_along([record for record in self._under(id) if record.at >= deleted_at], live=True)

    def _carry_along(self, records, live):
        for r in records:
            kept = {"stamp": r.stamp, "revision": r.revision, "price_revision": r.price_revision}
            self.write([r.id], signalled=self.traits["cursor"] == "none", live=live, **kept)

    @step("change", weight=3)
    def move(self, rng):
        group, is_edited = code_of(rng.choice(self.parents.ids())), rng.random() < 0.3
        for id in self.some(rng, spare_first=True):
            kept = {name: getattr(self.catalog[id], name) for name in ("revision", "price_revision")}
            self.write([id], put_under=group, **{} if is_edited else kept)

    @step("trouble", before_first_run="may", heals=True, excuse=Excuse("run_failed", "500"), weight=1.5)
    def parents_fail(self, rng):
        return EVERYTHING

    @step("trouble", excuse=Excuse("deletes_held run_failed", "empty|no records"), weight=1.5)
    def no_parents(self, rng):
        return EVERYTHING

    @step("trouble", needs={"follow": "changed"}, before_first_run="may", ends="never", weight=2)
    def quiet_parents(self, rng):
        """They stay as they are when their records change."""
        return EVERYTHING
