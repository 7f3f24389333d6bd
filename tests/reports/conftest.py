import pytest

from recrawl.store.database import Database


@pytest.fixture
def db(database_url):
    with Database(database_url) as db:
        yield db
