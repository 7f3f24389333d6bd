"""The rules that judge one run alone."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from recrawl.alerts.model import Case
from recrawl.alerts.rules import verdicts_on
from recrawl.store.reports.alerts import JudgedRun


def case(counts, mode="incremental", status="succeeded", **more):
    run = JudgedRun(7, mode, status, datetime(2026, 3, 2, tzinfo=UTC), Counter(counts))
    return Case("shop", True, run, **{"active_rows": 10_000} | more)


def waiting(number):
    return [("price: not a number", number, "https://shop.example.com/1")]


@pytest.mark.parametrize(
    ("counts", "more", "rules"),
    [
        ({"updated": 94, "quarantined": 6}, {}, ["invalid_share_high"]),
        ({"updated": 95, "quarantined": 5}, {}, []),
        ({"updated": 94, "quarantined": 6}, {"max_invalid": 0.1}, []),
        ({"updated": 2, "quarantined": 1}, {"rejections": waiting(1)}, []),
        ({"quarantined": 2}, {"rejections": waiting(12)}, ["invalid_share_high"]),
        (
            {"inserted": 4, "quarantined": 1},
            {"rejections": waiting(1), "active_rows": 4},
            ["invalid_share_high"],
        ),
        (
            {"updated": 999, "quarantined": 1},
            {"rejections": waiting(1), "max_invalid": 0},
            ["invalid_share_high"],
        ),
        ({"not_due": 9000, "fetched": 40, "failed": 10}, {}, ["errors_high"]),
        ({"not_due": 9000, "failed": 2}, {}, []),
        ({"not_modified": 9000, "failed": 10}, {}, []),
        ({"failed": 3}, {}, ["errors_high"]),
        ({"not_due": 9000, "failed": 1}, {"stuck_pages": ["https://shop.example.com/1"]}, ["errors_high"]),
        ({"not_due": 90, "failed": 20}, {"accepted": {("errors_high", ""): {"count": 10}}}, []),
        ({"not_due": 90, "failed": 21}, {"accepted": {("errors_high", ""): {"count": 10}}}, ["errors_high"]),
        ({"requests": 100, "throttled": 3}, {}, ["rate_limited"]),
        ({"requests": 100, "throttled": 1}, {}, []),
        ({"requests": 10_000, "throttled": 3}, {}, []),
        ({"requests": 100, "throttled": 1}, {"status": "incomplete"}, ["run_failed", "rate_limited"]),
    ],
)
def test_thresholds(counts, more, rules):
    assert [alert.rule for alert in verdicts_on(case(counts, **more))[0]] == rules


def test_one_bad_page_of_a_small_table_alerts_only_if_it_lasts():
    once = case({"not_due": 7, "quarantined": 1}, rejections=waiting(1), active_rows=8)
    assert verdicts_on(once)[0] == []
    assert [alert.rule for alert in verdicts_on(replace(once, history=[once.run]))[0]] == [
        "invalid_share_high"
    ]


@pytest.mark.parametrize(
    ("rule", "counts", "more", "clears"),
    [
        ("run_failed", {}, {}, True),
        ("run_failed", {}, {"mode": "replay"}, False),
        ("run_failed", {}, {"mode": "backfill"}, False),
        ("invalid_share_high", {}, {"rejections": waiting(100)}, False),
        ("invalid_share_high", {"updated": 50}, {"rejections": waiting(100)}, True),
        ("invalid_share_high", {"updated": 50}, {"rejections": waiting(5000)}, False),
        ("invalid_share_high", {}, {"mode": "replay"}, True),
        ("errors_high", {"not_due": 100}, {}, False),
        ("errors_high", {"same_hash": 100}, {"mode": "replay"}, False),
        ("errors_high", {"fetched": 10}, {}, True),
        ("rate_limited", {}, {"mode": "replay"}, False),
        ("rate_limited", {"requests": 10}, {}, True),
        ("deletes_held", {}, {"status": "failed"}, False),
        ("deletes_held", {"held": 30}, {}, False),
        ("deletes_held", {"deleted": 30}, {}, True),
        ("drift_found", {}, {"mode": "replay"}, False),
        ("drift_found", {}, {}, True),
    ],
)
def test_only_evidence_clears(rule, counts, more, clears):
    _, cleared = verdicts_on(case(counts, open={(rule, ""): {}}, **more))
    assert cleared == ([(rule, "")] if clears else [])


@pytest.mark.parametrize("subject", ["key", "cursor", "versions"])
def test_drift_that_a_full_pass_found_is_not_cleared_by_an_incremental_run(subject):
    problem = ("drift_found", subject)
    assert verdicts_on(case({}, open={problem: {}}))[1] == []
    assert verdicts_on(case({}, open={problem: {}}, mode="full"))[1] == [problem]


def test_invalid_items_are_not_counted_as_records():
    counts = {"records_read": 40, "updated": 40, "quarantined": 55}
    (alert,) = verdicts_on(case(counts, rejections=waiting(40)))[0]
    assert alert.message.startswith("55 items or records in 40 records failed validation")
