"""Invalid records that have no key, and look alike."""

import json

import pytest

from tests.support.server import Reply

GOOD = [{"sku": f"a{n}", "price": 1} for n in range(20)]


@pytest.mark.parametrize(
    ("source", "body"),
    [
        (
            "site: {seeds: URL, records: li}\nfields: {sku: {css: b}, price: {css: i}}",
            "<html>" + "".join(f"<li><b>a{n}</b><i>1</i><li><u>b{n}</u><i>1</i>" for n in range(20)),
        ),
        ("api: {url: URL}\nfields: {sku: {}, price: {}}", json.dumps(GOOD + [{"price": 1}] * 20)),
        (
            "api: {url: URL, format: csv}\nfields: {sku: {}, price: {}}",
            "sku,price\n" + "".join(f"a{n},1\n,1\n" for n in range(20)),
        ),
    ],
    ids=["site", "api", "file"],
)
def test_each_counts_and_has_one_entry(source, body, server, make_source, recrawl, sql):
    server.fallback = lambda seen: Reply(body) if seen.path == "/all" else Reply("", 404)
    make_source(source.replace("URL", f"{server.url}/all") + "\nkey: sku")
    (alert,) = recrawl("run", "things", "--json").json()["alerts"]
    assert "20 of 40 records" in alert["message"]
    recrawl("run", "things", "--mode", "backfill")
    assert sql("SELECT count(*) FROM crawl_quarantine") == [(20,)]
