import pytest

from tests.support.ledger import Ledger


@pytest.fixture
def ledger(server):
    return Ledger(server)
