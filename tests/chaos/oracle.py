"""Compares the table, and every write that the triggers witnessed, with what the source knows to be true."""

import psycopg


class Violation(AssertionError):
    """The message starts with the kind of wrong."""


def require(holds, kind, details):
    if not holds:
        raise Violation(f"{kind}: {details}")


class Oracle:
    def __init__(self, source):
        self._source = source
        self._judged = set()

    @property
    def writes(self):
        return len(self._judged)

    def check(self, url):
        """What must hold at all times. Returns the rows, as id: (revision, is_active)."""
        with psycopg.connect(url) as db:
            db.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            for number, *write in db.execute("SELECT * FROM witnessed ORDER BY number"):
                if number not in self._judged:
                    self._judge(*write)
                    self._judged.add(number)
            found = db.execute("SELECT id, revision, is_active FROM things").fetchall()
            rows = {key: (revision, is_active) for key, revision, is_active in found}
            require(len(rows) == len(found), "duplicate", sorted(found))
            self._check_history(db, rows)
            self._check_nothing_lost(db, rows)
            return rows

    def check_equal(self, url, *, but_for_removals=False):
        """What must hold once the faults have stopped."""
        stored = {key: revision for key, (revision, is_active) in self.check(url).items() if is_active}
        for key, change in self._source.latest().items():
            if not (but_for_removals and change.state == "removed"):
                expected = change.revision if change.state == "live" else None
                require(stored.get(key) == expected, "unequal", f"{key} is {stored.get(key)}, not {change}")

    def _judge(self, relation, old, new, run_id, status):
        require(status == "running", "write by a dead run", f"run {run_id} was {status}, and wrote {new}")
        require(new, "row removed", old)
        if relation == "crawl_checkpoints":
            before = old and old["watermark"]
            require(not before or before <= new["watermark"], "watermark went back", (old, new))
            return
        changes = self._source.changes[new["id"]]
        require(changes[new["revision"] - 1].state == "live", "invented row", new)
        if not old:
            return
        require(old["revision"] <= new["revision"], "older version written", (old, new))
        if old["is_active"] and not new["is_active"]:
            has_died = any(change.state != "live" for change in changes[old["revision"] :])
            require(has_died, "false delete", f"run {run_id} flagged {new}")
        elif (old["revision"], old["is_active"]) == (new["revision"], new["is_active"]):
            require(old["last_changed_at"] == new["last_changed_at"], "duplicate", f"written twice: {new}")

    def _check_history(self, db, rows):
        current = db.execute("SELECT id, revision FROM things_history WHERE valid_to IS NULL").fetchall()
        active = [(key, revision) for key, (revision, is_active) in rows.items() if is_active]
        require(
            sorted(current) == sorted(active), "duplicate", f"history differs: {set(current) ^ set(active)}"
        )

    def _check_nothing_lost(self, db, rows):
        """Every change is in the table if it is behind the overlap, or showed before a run that succeeded."""
        source = self._source
        watermark, complete_at, held, failing = db.execute(
            """
            SELECT (SELECT extract(epoch FROM watermark)::float8 FROM crawl_checkpoints),
                   (SELECT extract(epoch FROM max(started_at))::float8 FROM job_runs
                    WHERE status = 'succeeded' AND mode <> 'backfill'),
                   ARRAY(SELECT key[1]::integer FROM crawl_deletes WHERE held),
                   ARRAY(SELECT substring(url, '[0-9]+$')::integer FROM crawl_urls WHERE outcome = 'failed')
            """
        ).fetchone()
        for key, change in source.latest().items():
            is_passed = source.overlap and watermark and change.stamp < watermark - source.overlap
            # A run that goes on after a pause reads only up to the start of the run that paused.
            was_listed = complete_at and not source.pauses and source.shows_by(change) < complete_at
            is_owed = is_passed or was_listed
            # A page that fails stays due, and an API's removals take two full passes.
            if not is_owed or key in failing or (source.overlap and change.state == "removed"):
                continue
            row = rows.get(key, (None, False))
            is_there = row == (change.revision, True) if change.state == "live" else not row[1] or key in held
            require(is_there, "lost row", f"{key} is {row}, not {change}; {watermark=}, {complete_at=}")
