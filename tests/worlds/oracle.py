"""Right or loud: holds a table, and what recrawl says of it, against the truth of its world."""

from collections import Counter, defaultdict

from psycopg.errors import UndefinedTable

from tests.worlds.catalog import RATES, WORDS

HOLDING = ("deletes_held", "rows_unconfirmed")
# The rules that say that runs cost too much, and not that the table may be wrong.
COSTS = ("suppression_dropped", "lastmod_noisy", "fetched_share_high", "rate_limited")
# More true deletes than this may be held, however they came together.
FEW_DELETES = 10
BY_HAND = "by hand"
# Both are a row too many: of a deleted record, or at a page's former URL.
SURPLUS = ("extra", "doubled")


class Violation(AssertionError):
    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


class Oracle:
    def __init__(self, world, stage):
        self._world, self._stage = world, stage
        self.may_hold = self.has_alerted = self.blames_parents = self.once_out_of_scope = False
        self.removed_by_hand, self.fair_alerts = set(), set()
        self._past_troubles = []
        self._is_behind = False  # since a trouble that only a full pass has to repair
        self._is_at_rest = False
        self.ending = "right"

    def troubled(self, trouble):
        self._past_troubles.append(trouble)
        self._is_behind |= not trouble.heals

    def rows(self, suffix="", table=None):
        try:
            return self._stage.sql(f"SELECT ctid::text, * FROM {table or self._world.table}{suffix}")
        except UndefinedTable:
            return []

    def parents(self):
        rows = self.rows(table=self._world.parent_source) if self._world.parent_source else []
        return {row["id"]: row["revision"] for row in rows if row["is_active"]}

    def _wrong_parents(self):
        return {id for id, _ in self.parents().items() ^ self._world.expected_parents().items()}

    def _active(self, rows):
        by_id = defaultdict(list)
        for row in rows:
            if row["is_active"]:
                by_id[self._world.id_of(row)].append(row)
        return by_id

    def _parts(self):
        """The active rows of the child table, by their parent's id."""
        parts = defaultdict(dict)
        for row in self.rows("_parts"):
            if row["is_active"]:
                parts[row["parent_id"]][row["sku"]] = row["amount"]
        return parts

    def differences(self):
        """By id, what is wrong: missing, extra, doubled, stale or edited by hand. None is no record's id."""
        world = self._world
        expected, active, found = world.expected(), self._active(self.rows()), {}
        if world.traits.get("children") == "yes":
            parts = self._parts()
            active = {id: [row | {"parts": parts[id]} for row in rows] for id, rows in active.items()}
        for id in [*expected, *active]:
            if id is not None and world.is_optional(id):
                continue
            if id not in active:
                found[id] = "missing"
            elif id not in expected:
                if not all(map(world.is_beyond_reach, active[id])):
                    found[id] = "extra"
            elif len(active[id]) > 1:
                found[id] = "doubled"
            elif wrong := {
                name: active[id][0].get(name)
                for name, value in expected[id].items()
                if active[id][0].get(name) != value
            }:
                found[id] = BY_HAND if wrong == {"name": BY_HAND} else f"stale {wrong}, not {expected[id]}"
        return found

    def judge_report(self, report):
        self.has_alerted |= bool(report["alerts"])
        self._world.was_late |= bool(self._world.late)
        self.blames_parents = any("each.changed" in alert["message"] for alert in report["alerts"])
        if not self._past_troubles:
            self._check_calm(report)

    def judge_run(self, report, before, is_fresh_pass, is_whole):
        """One stream alone brings nothing up to date: the child knows only what the parent has read."""
        world, after = self._world, self.rows()
        self._check_flags(before, after)
        self._check_values(before, after)
        is_routine = is_whole and report["mode"] in ("incremental", "full")
        if report["status"] != "succeeded" or not is_routine or world.troubles:
            return
        if is_fresh_pass:
            world.late.clear()
            self._is_behind = False
        if not self._is_behind:
            self._check_up_to_date()

    def _check_calm(self, report):
        if report["status"] != "succeeded":
            raise Violation("false alarm", f"the run is {report['status']}: {report['error']}")
        for alert in report["alerts"]:
            self.may_hold |= alert["rule"] == "deletes_held" and self._surplus_rows() > FEW_DELETES
            is_fair = alert["rule"] in self.fair_alerts or self._world.may_raise(alert)
            if not is_fair and not (self.may_hold and alert["rule"] in HOLDING):
                raise Violation("false alarm", f"{alert['rule']}: {alert['message']}")

    def _surplus_rows(self):
        active = self._active(self.rows())
        return sum(map(len, active.values())) - len(active.keys() & self._world.expected().keys())

    def _check_flags(self, before, after):
        """A record that was there all along is never flagged."""
        world = self._world
        if any(trouble.hides for trouble in self._past_troubles):
            return
        flagged = self._active(before).keys() - self._active(after).keys()
        for id in sorted(flagged & world.expected().keys()):
            was_gone = not all(version.live for version in world.catalog.versions[id])
            looks_gone = world.could_look_gone(id) or world.has_moved_out_of_sight(id, self.parents())
            if not (was_gone or looks_gone or (self.once_out_of_scope and id % 2 == 0)):
                raise Violation("false delete", f"record {id} was never gone")

    def _check_values(self, before, after):
        """A value that a record once had is never replaced by one that it never had."""
        was = self._active(before)
        for id, rows in self._active(after).items():
            if id not in self._world.catalog.versions or id not in was or len(rows) > 1:
                continue
            versions = self._world.catalog.versions[id]
            names = {version.name(language) for version in versions for language in WORDS}
            # A lone record that loses its price may really have none.
            prices = {None} | {version.price(currency) for version in versions for currency in RATES}
            for field, had in (("name", names), ("price", prices)):
                if was[id][0].get(field) in had and rows[0].get(field) not in had and field in was[id][0]:
                    raise Violation("spoiled", f"the {field} of record {id} became {rows[0][field]!r}")

    def _check_up_to_date(self):
        """What the source signals, and what the user edits, shows after the next run. Deletes may wait."""
        for id, wrong in self.differences().items():
            if id not in self._world.late and wrong not in (*SURPLUS, BY_HAND):
                raise Violation("late", f"record {id} is {wrong}")
        if late := self._wrong_parents() & self._world.expected_parents().keys():
            raise Violation("late", f"the parents {sorted(late)} are missing or stale")

    def judge_backfill(self, report, before, since, until):
        world = self._world
        if world.troubles or report["status"] != "succeeded" or self._wrong_parents():
            return
        was, now = self._active(before), self._active(self.rows())
        for id, row in world.expected().items():
            is_inside = since <= world.catalog[id].stamp <= until
            if (
                is_inside
                and not self._past_troubles
                and not any(each["price"] == row["price"] for each in now[id])
            ):
                raise Violation("backfill short", f"record {id} is in the range, and was not written")
            if not is_inside and [each["run_id"] for each in now[id]] not in (
                [],
                [each["run_id"] for each in was[id]],
            ):
                raise Violation("backfill wide", f"record {id} is outside the range, and was written")

    def judge_at_rest(self, alerts):
        """The table equals the world, or a lasting alert names the cause of each difference."""
        world, differences = self._world, self.differences()
        self._is_at_rest = True
        lasting = {name: world.steps[name] for name in world.troubles}
        named = [
            name
            for name, trouble in lasting.items()
            if trouble.unseen or (trouble.excuse and any(map(trouble.excuse.is_met_by, alerts)))
        ]
        # A pass that fails, for a cause that it names, is no evidence of any delete. Nor is a crawl of
        # which it says that a lost link may be on a page that fails.
        failures = [
            alert
            for alert in alerts
            if alert["rule"] == "run_failed" or "links may have moved" in alert["message"]
        ]
        is_held = any(each.excuse and any(map(each.excuse.is_met_by, failures)) for each in lasting.values())
        is_held |= self.may_hold and any(alert["rule"] in HOLDING for alert in alerts)
        self.ending = "loud" if differences else "right"
        for id, wrong in differences.items():
            if wrong == BY_HAND or (wrong in SURPLUS and is_held):
                self.ending = "verify" if wrong == BY_HAND and len(differences) == 1 else self.ending
            elif not any(id is None or id in world.troubles[name] for name in named):
                told = "; ".join(f"{alert['rule']}: {alert['message']}" for alert in alerts)
                kind = (
                    "wrong cause" if any(alert["rule"] not in COSTS for alert in alerts) else "silently wrong"
                )
                raise Violation(kind, f"record {id} is {wrong}{f' ({told})' if told else ''}")
            elif all(lasting[name].unseen for name in named):
                self.ending = "verify"
        if not differences and not lasting:
            for alert in alerts:
                if alert["rule"] not in {*COSTS, *world.lasting_alerts} and not (
                    is_held and any(map(world.is_optional, world.catalog.versions))
                ):
                    raise Violation("stuck alert", f"{alert['rule']}: {alert['message']}")
        if (parents := self._wrong_parents()) and not named:
            raise Violation("silently wrong", f"the parents {sorted(parents)} differ")
        orphans = self._parts().keys() - self._active(self.rows()).keys() - self.removed_by_hand
        if orphans and not lasting:
            raise Violation("orphans", f"the items of {sorted(orphans)} are active, and their parents not")
        if world.keeps_history and not lasting:
            self._check_history()

    def awaits_approval(self, alerts):
        is_held = any(alert["rule"] == "deletes_held" for alert in alerts)
        return (
            is_held
            and not self._world.troubles
            and any(wrong in SURPLUS for wrong in self.differences().values())
        )

    def judge_approved(self, alerts):
        if self.awaits_approval(alerts):
            raise Violation("approval", f"rows are still held: {self.differences()}")
        self.judge_at_rest(alerts)

    def _check_history(self):
        def versions(rows):
            return Counter(
                (id, row["content_hash"])
                for row in rows
                if (id := self._world.id_of(row)) not in self.removed_by_hand
            )

        active = versions(row for row in self.rows() if row["is_active"])
        current = versions(row for row in self.rows("_history") if row["valid_to"] is None)
        if unmatched := (active - current) + (current - active):
            raise Violation(
                "history", f"it disagrees with the table on {sorted({id for id, _ in unmatched})}"
            )

    def snapshot(self):
        documented = ("crawl_checkpoints", "job_runs", "crawl_quarantine", "crawl_pages")
        return [self.rows(), *(self._stage.sql(f"SELECT * FROM {table}") for table in documented)]

    def judge_verify(self, answer, before):
        """It changes nothing, never passes a wrong table, and names just the wrong rows of a sound source."""
        world, differences = self._world, self.differences()
        if self.snapshot() != before:
            raise Violation("verify", "it changed the database")
        if self._wrong_parents():  # The child is then read under the wrong rows.
            if answer.status == 0 and not world.troubles:
                raise Violation("verify", "it passed a wrong table of parents")
            return
        is_vague = any(
            world.is_optional(id) or (world.is_orphan(id) and id in differences)
            for id in world.catalog.versions
        )
        if world.troubles or is_vague:
            can_tell = not any(world.steps[name].hides for name in world.troubles)
            if "failing validation" in answer.err:  # It counts those, and the quarantine has them.
                differences = {id: wrong for id, wrong in differences.items() if wrong != "missing"}
            if differences and answer.status == 0 and can_tell and self._is_at_rest:
                raise Violation("verify", f"it passed a table with {differences}")
            return
        if bool(differences) != bool(answer.status):
            raise Violation(
                "verify", f"it exits with {answer.status} on {differences}: {answer.out or answer.err}"
            )
        if answer.out:
            told = answer.lines()[-1]
            found = {world.id_of_key(key) for kind in ("missing", "stale", "extra") for key in told[kind]}
            if found != set(differences):
                raise Violation("verify", f"it says {told} of {differences}")
