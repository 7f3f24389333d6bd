import pytest

from tests.chaos.episode import FAULTS, OUTAGE, Episode
from tests.chaos.oracle import Violation
from tests.chaos.warehouse import Warehouse
from tests.guarantees.mechanisms import FENCE

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("chaos"), pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    with Warehouse(tmp_path_factory.mktemp("chaos") / "postgres") as warehouse:
        yield warehouse


@pytest.mark.parametrize(("kind", "seed"), [("api", 1), ("windowed api", 2), ("site", 3), ("pausing api", 4)])
def test_the_table_is_never_wrong_and_ends_equal_to_the_source(warehouse, tmp_path, kind, seed):
    with Episode(warehouse, tmp_path, kind, seed) as episode:
        episode.play(FAULTS)
    assert set(episode.hits) >= set(FAULTS) - {OUTAGE}
    assert episode.oracle.writes > 24


# An episode ends at the first violation, so the many faults are only there to make it certain.
@pytest.mark.parametrize(
    ("kind", "without", "faults", "violation"),
    [
        ("api", FENCE, ["SIGSTOP past the lease"] * 40, "write by a dead run"),
        ("site", FENCE, ["SIGSTOP past the lease"] * 40, "write by a dead run"),
        ("api", ["overlap"], ["skewed clock", "SIGKILL"] * 40, "lost row"),
        ("api", ["delete guard"], [OUTAGE], "false delete"),
        ("site", ["delete guard"], [OUTAGE], "false delete"),
    ],
    ids=["api fence", "site fence", "overlap", "api delete guard", "site delete guard"],
)
def test_the_oracle_notices_a_missing_mechanism(warehouse, tmp_path, kind, without, faults, violation):
    with Episode(warehouse, tmp_path, kind, 4, without) as episode, pytest.raises(Violation, match=violation):
        episode.play(faults)
