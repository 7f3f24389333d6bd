"""A site on real nginx, of which 1% changes before each run: the `buckets` benchmark, scaled down."""

import pytest

from benchmarks.buckets import BUCKETS, HONEST, MIXED, simulate
from benchmarks.contest import Options
from benchmarks.lab import open_lab

pytestmark = pytest.mark.slow
PAGES = 1_000


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with open_lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


def test_a_mixed_site_fills_all_five_buckets(lab):
    _, *later = simulate(lab, MIXED, PAGES, Options())
    for run in later:
        counts = [run.report["outcomes"][bucket] for bucket in BUCKETS]
        assert all(counts) and sum(counts) == PAGES
        assert (run.report["suppression_ratio"], run.wrong) == (pytest.approx(0.99), 0)
        assert run.requests - run.listings <= 0.12 * PAGES


def test_an_honest_lastmod_costs_the_changes_the_listings_and_the_audit(lab):
    _, *later = simulate(lab, HONEST, PAGES, Options())
    for run in later:
        assert (run.changed, run.listings, run.wrong) == (10, 2, 0)
        assert 0 < run.audited <= 0.01 * PAGES
        assert run.requests == run.report["requests"] == run.changed + run.listings + run.audited
