"""Seeded lives of a file for each day: the latest file wins, whatever an operator does."""

import os
import random
from datetime import UTC, datetime, timedelta
from itertools import count, pairwise

import pytest

import recrawl
from tests.support.commands import invoke
from tests.support.server import Reply

# `LIVES=500` plays that many. The others here have found faults.
SEEDS = range(int(os.environ["LIVES"])) if "LIVES" in os.environ else [2, 6, 31, 164]
DAYS, KEYS, INVALID = 8, range(1, 6), "far too long"
SOURCE = """
api:
  url: "{url}/${{since}}.csv?edit={edits}"
  format: csv
  cursor: {{start: {start}, window: 1d{field}}}
  deleted_if: name == 'gone'
key: id
fields: {{id: {{type: integer}}, name: {{max_length: 5}}, at: {{type: timestamp}}}}
history: true
deletes: {{misses: 1}}
alerts: {{max_invalid: 0.9}}
"""


class Publisher:
    def __init__(self, rng):
        self.rng, self.files, self._serials = rng, [], count()
        self._first = datetime.now(UTC).date() - timedelta(DAYS)

    def date(self, day):
        return self._first + timedelta(day)

    def name(self):
        return self.rng.choices([f"v{next(self._serials)}", "gone", INVALID], [6, 2, 1])[0]

    def publish(self):
        keys = self.rng.sample(KEYS, self.rng.randint(0, 3))
        self.files.append({100 + len(self.files): "own"} | {key: self.name() for key in keys})

    def answer(self, seen):
        for day, rows in enumerate(self.files):
            if rows and seen.path == f"/{self.date(day)}.csv":
                lines = (f"{key},{name},{self.date(day)}T08:00:00Z\n" for key, name in rows.items())
                return Reply("id,name,at\n" + "".join(lines))
        return Reply("", 404)

    def latest(self):
        return {key: name for rows in self.files for key, name in rows.items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_life(seed, server, make_source, sql, database_url, capsys, monkeypatch):
    monkeypatch.setenv("RECRAWL_DATABASE_URL", database_url)
    rng, story = random.Random(seed), []
    files, edits, is_dated, start = Publisher(rng), count(), rng.random() < 0.4, rng.choice([0, 0, 3])
    server.fallback = files.answer

    def edit():
        field = ", field: at" * is_dated
        make_source(SOURCE.format(url=server.url, edits=next(edits), start=files.date(start), field=field))

    def table():
        return dict(sql("SELECT id, name FROM things WHERE is_active"))

    def run(mode="incremental", *days):
        story.append((mode, *days))
        report = recrawl.run(
            "things", mode, **dict(zip(("since", "until"), map(files.date, days), strict=False))
        )
        assert (report.status, report.alerts) == ("succeeded", []), str(story)

    def check():
        """A key whose latest record is invalid may have any earlier value."""
        latest = files.latest()
        found = {key: name for key, name in table().items() if latest.get(key) != INVALID}
        assert found == {key: name for key, name in latest.items() if name not in ("gone", INVALID)}, str(
            story
        )

    for _ in range(4):
        files.publish()
    edit()
    story.append(f"{is_dated=} {start=} {files.files}")
    run()
    for days in rng.sample(list(pairwise(range(start + 1))), start):
        run("backfill", *days)
    check()
    for _ in range(8):
        before, step = table(), rng.choice(["publish", "correct", "reset", "edit", "backfill", "replay"])
        story.append(step)
        if step == "publish" and len(files.files) < DAYS:
            files.publish()
            story.append(dict(files.files[-1]))
            run()
        elif step == "correct":
            rows, key = files.files[day := rng.randrange(start, len(files.files))], rng.choice(KEYS)
            # A withdrawn record falls back neither with `cursor.field` nor to a file before the start.
            if is_dated or start or rng.random() < 0.5:
                rows[key] = files.name()
            else:
                rows.pop(key, None)
            story.append((day, key, rows.get(key)))
            run("full")
        else:
            if step == "reset":
                assert invoke(capsys, "reset", "things", "--yes").status == 0
            elif step == "edit":
                edit()
            if step == "backfill" or rng.random() < 0.5:
                run("backfill", *sorted(rng.sample(range(len(files.files) + 1), 2)))
                assert table() == before, str(story)
            run("replay" if step == "replay" else "incremental")
            assert table() == before, str(story)
        check()
