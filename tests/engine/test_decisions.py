"""The engine's rules, as functions from values to values."""

from datetime import UTC, datetime, timedelta

import pytest

from recrawl.engine.deletes import decide
from recrawl.records.clashes import Collision, Noted, Sighting, judge
from recrawl.source.versions import to_version
from recrawl.store.deletes import Evidence
from recrawl.store.verdict import Verdict
from recrawl.store.writing.fill import Emptiness, Fill, after_run

EVERY = Verdict(reasons=["tombstone", "absent", "gone", "dropped", "unlisted"])
NO_PASS = Verdict(reasons=["absent"], rejudges_held=False)
ABSENT = Evidence("absent", missed_enough=True, past_grace=True)


@pytest.mark.parametrize(
    ("evidence", "verdict", "fate"),
    [
        (Evidence("tombstone"), EVERY, "flag"),
        (Evidence("tombstone"), Verdict(), "wait"),
        (ABSENT, EVERY, "flag"),
        (ABSENT._replace(missed_enough=False), EVERY, "wait"),
        (ABSENT._replace(past_grace=False), EVERY, "wait"),
        (ABSENT._replace(missed_enough=False, doubtful=True), EVERY, "hold"),
        (ABSENT._replace(rows=20), EVERY, "flag"),
        (ABSENT._replace(rows=21), EVERY, "hold"),
        (ABSENT._replace(held=True), EVERY, "flag"),
        (ABSENT._replace(held=True), NO_PASS, "wait"),
        (ABSENT._replace(held=True, approved=True, rows=90), Verdict(), "flag"),
        (Evidence("absent", approved=True, past_grace=True), EVERY, "wait"),
        (Evidence("gone"), EVERY, "wait"),
        (Evidence("gone", searched=True), EVERY, "flag"),
        (Evidence("gone", doubtful=True), EVERY, "hold"),
        (Evidence("dropped", searched=True), EVERY, "wait"),
        (Evidence("dropped", searched=True, past_grace=True), EVERY, "flag"),
        (Evidence("unlisted", past_grace=True), EVERY, "flag"),
    ],
)
def test_what_evidence_means_for_a_row(evidence, verdict, fate):
    to_flag, to_hold = decide([evidence], verdict, active_rows=100, max_fraction=0.2)
    assert ("flag" if to_flag else "hold" if to_hold else "wait") == fate


BEGAN = datetime(2026, 3, 1, tzinfo=UTC)
NOW, LATER, YESTERDAY = BEGAN + timedelta(seconds=1), BEGAN + timedelta(seconds=2), BEGAN - timedelta(days=1)
FIELDS = "key: number\nfields: {number: , id: , title: , state: , body: , at: {type: timestamp}}"
API = "api: {url: 'https://a.example/?s=${since}', cursor: {field: at}}\n" + FIELDS
LOG = API.replace("field: at", "field: at, log: true")
SITE = "site: {seeds: https://a.example/}\nkey: id\nfields: {id: {css: b}, title: {css: h1}}"
OLD = Sighting("a", "/1", NOW, 1, "old")
NEW = Sighting("a", "/2", LATER, 2, "new")
SUSPECT = [Noted("a", "old", YESTERDAY, sure=False)]


@pytest.mark.parametrize(
    ("text", "differs", "lost", "kept", "earlier", "ruling"),
    [
        (API, ["title"], OLD, NEW._replace(version=1), [], "clash"),
        (API, ["title"], OLD, NEW._replace(version=1, url="/1"), [], "edit"),
        (API, ["title", "at"], OLD, NEW, [], "suspect"),
        (API, ["title", "at"], OLD, NEW, SUSPECT, "clash"),
        (LOG, ["title", "at"], OLD, NEW, SUSPECT, "edit"),
        (API, ["id", "at"], OLD, NEW, [], "clash"),
        (API, ["title", "at"], OLD, NEW._replace(place="b"), [], "clash"),
        (API, ["title", "at"], OLD, NEW._replace(place="b", version=to_version(LATER)), [], "suspect"),
        (API, ["state", "at"], OLD._replace(at=YESTERDAY), NEW._replace(place="b"), [], "edit"),
        (API, ["title", "state", "body"], OLD._replace(at=YESTERDAY), NEW._replace(place="b"), [], "clash"),
        (SITE, ["title"], OLD, OLD._replace(content_hash="new"), [], "clash"),
        (SITE, ["title"], OLD, NEW, [], "edit"),
        (SITE, ["title"], OLD, NEW._replace(place="b"), [], "suspect"),
        (SITE, ["title"], OLD, NEW._replace(place="b"), SUSPECT, "clash"),
    ],
)
def test_two_records_or_one_that_was_edited(make_source, text, differs, lost, kept, earlier, ruling):
    assert judge(make_source(text), Collision(["1"], differs, lost, kept), earlier, BEGAN) == ruling


@pytest.mark.parametrize(
    ("rows", "found", "vanishes"),
    [
        (1, Emptiness(1, 1, 1, losing=1), True),
        (2, Emptiness(2, 2, 2, losing=2), True),
        (2, Emptiness(2, 1, 1, losing=1), False),
        (2, Emptiness(30, 20, 20, losing=0), False),
        (1000, Emptiness(9, 9, 9, losing=9), False),
        (1000, Emptiness(10, 10, 10, losing=10), True),
    ],
)
def test_a_field_vanishes_from_a_table_of_any_size(rows, found, vanishes):
    assert bool(after_run(Fill(rows, rows), found, rows, run_id=2).vanished_in) is vanishes


@pytest.mark.parametrize(
    ("rows", "found", "is_watched"),
    [
        (100, Emptiness(100, 10), True),
        (100, Emptiness(100, 11), False),
        (100, Emptiness(50, 0), False),
        (9, Emptiness(9, 0), False),
    ],
)
def test_a_field_is_watched_once_a_whole_reading_has_it(rows, found, is_watched):
    assert after_run(Fill(5000, 0), found, rows, run_id=2).watched is is_watched
