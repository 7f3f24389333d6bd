"""The person who looks after the source: runs it, edits its file, and meddles with its table."""

import json
import os
from datetime import timedelta
from random import Random

from tests.worlds.catalog import EPOCH
from tests.worlds.oracle import Oracle, Violation
from tests.worlds.steps import step, steps_of
from tests.worlds.world import TICK

NAME = "shop"
# Each command starts this much further off the grid, so that an interval of exactly an hour is past.
DRIFT = timedelta(seconds=5)
MOST_RUNS_IN_A_PASS = 25
STREAMS = {"follow": "all changed"}
# Edits that change no value.
SETTINGS = {
    "schedule": "@hourly",
    "lock_timeout": "20m",
    "full_pass": "3d",
    "http.timeout": "50s",
    "http.user_agent": "shop-bot/1.0",
    "http.max_body": "10MB",
    "deletes.max_fraction": 0.3,
    "deletes.grace": "30m",
    "alerts.stale_after": "60d",
    "alerts.max_invalid": 0.1,
    "fields.name.max_length": 80,
    "fields.price.min": 1,
}


class User:
    def __init__(self, stage, world, tell=lambda line: None):
        self.stage, self.world, self.tell = stage, world, tell
        self.oracle = Oracle(world, stage)
        self._commands = 0
        self._may_approve = False
        self._is_loaded = self._is_paused = False

    def play(self, script):
        """Raises a Violation at the first thing that is neither right nor loud."""
        world, steps = self.world, steps_of(User, type(self.world))
        for entry in script:
            name, _, seed = entry.partition("/")
            rng, known = Random(int(seed or 0)), steps[name]
            self.tell(f"{world.now:%m-%d %H:%M} {entry}")
            self.oracle.may_hold |= known.holds
            self.oracle.fair_alerts.update(known.raises.split())
            if known.role != "trouble":
                getattr(self if hasattr(self, name) else world, name)(rng)
            elif name not in world.troubles and self._can_begin(known):
                world.begin(name, rng)
                self.oracle.troubled(known)
            world.now += TICK
        self._settle()

    def _can_begin(self, trouble):
        return {"never": self._is_loaded, "may": True, "only": not self._commands}[trouble.before_first_run]

    def _settle(self):
        """The world is quiet, and `deletes.misses` full passes run."""
        world, oracle = self.world, self.oracle
        self._end_troubles("with the next run")
        self._finish_pass()  # It began before the world was quiet, so it does not count.
        world.now += timedelta(days=1)
        self.tell("the world is quiet")
        self.passes()
        if oracle.differences() or oracle.blames_parents:
            if "deletes.grace" in world.settings:  # An unlinked page answers the pass, so that starts it.
                world.now += timedelta(hours=1)
            # An alert that lasts outlives an ordinary run.
            self.run()
        if oracle.blames_parents:  # What a pass finds under unchanged parents is told a run later.
            self.run()
        alerts = self._alerts()
        oracle.judge_at_rest(alerts)
        if oracle.awaits_approval(alerts):
            self._run("--approve-deletes")
            oracle.judge_approved(self._alerts())
        self.verify()

    def _alerts(self):
        if not self.oracle.has_alerted and not self.oracle.differences():
            return []
        alerts = [alert for each in self._recrawl("status", "--json").json() for alert in each["alerts"]]
        rejected = self.stage.sql("SELECT reason FROM crawl_quarantine")
        return alerts + [{"rule": "quarantined", "message": each["reason"]} for each in rejected]

    def _recrawl(self, *arguments):
        world = self.world
        (self.stage.sources / f"{NAME}.yml").write_text(json.dumps(world.file()))
        os.environ["WORLD_CURRENCY"] = world.currency
        self._commands += 1
        world.requests_in_run = 0
        answer = self.stage.recrawl(world.now + DRIFT * min(self._commands, 40), *arguments)
        world.now += TICK
        self.tell(f"  $ recrawl {' '.join(arguments)}  [{answer.status}, {world.requests_in_run} requests]")
        self.tell("\n".join(f"    {line}" for line in answer.err.splitlines() if "Database: " not in line))
        if answer.status is None:
            raise Violation("crash", answer.err.strip().splitlines()[-1])
        if world.is_endless:
            raise Violation("endless", f"{world.requests_in_run} requests in one command")
        return answer

    def _run(self, *options, name=NAME):
        before = self.oracle.rows()
        answer = self._recrawl("run", name, "--json", *options)
        if not answer.out:
            raise Violation("refused", answer.err.strip().splitlines()[-1])
        for report in answer.lines():
            self._show(report)
            self.oracle.judge_report(report)
        # A pass that goes on after a pause is complete as of the time that it began.
        is_fresh_pass = "full" in options and not self._is_paused
        self.oracle.judge_run(report, before, is_fresh_pass, is_whole=name == NAME)
        if name == self.world.parent_source:
            return report
        if report["mode"] in ("incremental", "full") and report["status"] != "skipped":
            self._is_paused = "max_pages" in (report["error"] or "")
        self._may_approve = report["rows"]["held"] > 0 and not self.world.troubles
        self._is_loaded |= (
            report["mode"] == "full" and report["status"] == "succeeded" and not self.world.troubles
        )
        self._end_troubles("with the next run")
        return report

    def _show(self, report):
        counts = {name: count for name, count in (report["outcomes"] | report["rows"]).items() if count}
        self.tell(
            f"    {report['source']} {report['mode']} {report['status']} {counts} {report['error'] or ''}"
        )
        for alert in report["alerts"]:
            self.tell(f"    alert {alert['rule']}: {alert['message']} {alert['samples']}")

    def _end_troubles(self, ends):
        for name in [name for name in self.world.troubles if self.world.steps[name].ends == ends]:
            self.world.end(name)
            self.world.now += TICK

    def _may_meddle(self):
        """Some troubles show only against the table's past, which must then be left alone."""
        world = self.world
        return self._is_loaded and all(
            world.steps[name].before_first_run != "never" for name in world.troubles
        )

    def _wiped(self):
        self._is_loaded = self._may_approve = False

    @step("script")
    def run(self, rng=None):
        self._run()

    @step("script")
    def full(self, rng=None):
        if self.world.traits["passes"] == "asked":
            self._run("--mode", "full")
        else:
            self.world.now += timedelta(days=7, hours=3)
            self._run()
        self._finish_pass()

    def _finish_pass(self):
        for _ in range(MOST_RUNS_IN_A_PASS):
            if self._is_paused:
                self._run()

    @step("script")
    def passes(self, rng=None):
        for _ in range(int(self.world.traits["misses"])):
            self.world.now += timedelta(hours=1)
            self.full()

    @step("script")
    def approve(self, rng):
        """Only what was shown while the source was sound: approving an outage is the user's own fault."""
        self._run(*["--approve-deletes"] if self._may_approve else [])

    @step("script")
    def wait(self, rng):
        self.world.now += rng.choice(
            [timedelta(hours=1), timedelta(hours=1), timedelta(days=1), timedelta(days=8)]
        )

    @step("script")
    def mend(self, rng):
        self._end_troubles("if mended")

    @step("user", weight=2)
    def verify(self, rng=None):
        if self.stage.can_verify and self.oracle.rows() and not self._has_passing_trouble():
            before = self.oracle.snapshot()
            self.oracle.judge_verify(self._recrawl("verify", NAME, "--json"), before)

    def _has_passing_trouble(self):
        return any(self.world.steps[name].ends == "with the next run" for name in self.world.troubles)

    @step("user")
    def change_language(self, rng):
        self.world.language = "de" if self.world.language == "en" else "en"

    @step("user")
    def change_currency(self, rng):
        """In the environment, with the file as it was."""
        self.world.currency = "SEK" if self.world.currency == "EUR" else "EUR"

    @step("user", weight=1.5)
    def toggle_field(self, rng):
        self.world.has_note = not self.world.has_note

    @step("user", weight=0.7)
    def toggle_history(self, rng):
        self.world.keeps_history = not self.world.keeps_history

    @step("user", holds=True, weight=1.5)
    def toggle_scope(self, rng):
        """Half of the records leave or return: by a filter, by `exclude`, or with their seed."""
        self.world.narrowed = self.world.can_narrow() and not self.world.narrowed
        self.oracle.once_out_of_scope = True

    @step("user", weight=1.5)
    def edit_setting(self, rng):
        self.world.settings.update([rng.choice(list(SETTINGS.items()))])

    @step("user", weight=0.5)
    def name_new_table(self, rng):
        if self._may_meddle():
            self.world.table += "_new"
            self._wiped()

    @step("user")
    def reset(self, rng):
        if self._may_meddle():
            self._recrawl("reset", self.world.source, "--yes")
            self._may_approve = False

    @step("user", weight=0.7)
    def backfill(self, rng):
        self._run("--mode", "backfill")

    @step("user", weight=0.5)
    def replay(self, rng):
        if self._is_loaded:
            self._run("--mode", "replay")

    @step("user", needs={"cursor": "field range window"}, weight=2)
    def backfill_range(self, rng):
        since = EPOCH - timedelta(days=rng.choice([20, 20, 5]))
        until = rng.choice([EPOCH - timedelta(days=2), self.world.now - TICK])
        before = self.oracle.rows()
        ends = ("--since", since.isoformat(), "--until", until.isoformat())
        report = self._run("--mode", "backfill", *ends, name=self.world.source)
        self.oracle.judge_backfill(report, before, since, until)

    @step("user", needs=STREAMS, weight=2)
    def run_one_stream(self, rng):
        if self._is_loaded and self.oracle.parents():
            name = rng.choice([self.world.parent_source, self.world.source])
            self._run(*rng.choice([[], ["--mode", "full"]]), name=name)

    @step("user", needs=STREAMS)
    def reset_parent(self, rng):
        if self._may_meddle():
            self._recrawl("reset", self.world.parent_source, "--yes")

    @step("user", needs=STREAMS, holds=True)
    def empty_parent_table(self, rng):
        if self._may_meddle():
            self.stage.sql(f"TRUNCATE {self.world.parent_source}")

    @step("user", weight=0.7)
    def empty_table(self, rng):
        if self._may_meddle():
            self.stage.sql(f"{rng.choice(['TRUNCATE', 'DELETE FROM', 'DROP TABLE'])} {self.world.table}")
            self._wiped()

    @step("user", weight=0.7)
    def drop_column(self, rng):
        if self._may_meddle():
            self.stage.sql(f"ALTER TABLE {self.world.table} DROP COLUMN {rng.choice(['name', 'price'])}")
            self._wiped()

    @step("user", weight=0.5)
    def add_column_and_index(self, rng):
        if self._is_loaded:
            table = self.world.table
            self.stage.sql(
                f"ALTER TABLE {table} ADD IF NOT EXISTS mine text; CREATE INDEX ON {table} (run_id)"
            )

    @step("user", weight=0.7)
    def remove_row(self, rng):
        if self._may_meddle() and (row := self._some_row(rng)):
            self.stage.sql(f"DELETE FROM {self.world.table} WHERE ctid = %s::tid", row["ctid"])
            self.oracle.removed_by_hand.add(self.world.id_of(row))
            self.world.late.add(self.world.id_of(row))
            if not any(row["is_active"] for row in self.oracle.rows()):
                self._wiped()

    @step("user", weight=0.7)
    def edit_row(self, rng):
        if self._may_meddle() and (row := self._some_row(rng)):
            self.stage.sql(
                f"UPDATE {self.world.table} SET name = 'by hand' WHERE ctid = %s::tid", row["ctid"]
            )

    def _some_row(self, rng):
        rows = [row for row in self.oracle.rows() if row["is_active"] and self.world.id_of(row)]
        return rng.choice(sorted(rows, key=self.world.id_of)) if rows else None
