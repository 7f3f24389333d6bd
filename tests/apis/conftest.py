import pytest


@pytest.fixture
def api(make_source, server):
    """`api("records: items")` is a source for the server's /things, given the inside of `api: {...}`."""

    def make(keys="", *, path="/things", fields="id: {}", more=""):
        return make_source(
            f'api: {{url: "{server.url}{path}", {keys}}}\nkey: id\nfields: {{{fields}}}\n{more}\n'
        )

    return make
