from datetime import datetime
from decimal import Decimal
from urllib.parse import quote
from zoneinfo import ZoneInfo

import pytest

from tests.support.server import Reply
from tests.support.services import SECRET, ago, opaque, opened

pytestmark = pytest.mark.slow

PATH = "/admin/api/2025-07/products.json"


class Shopify:
    """Times in the shop's zone; `page_info` forbids filters; a leaky bucket with a fractional wait."""

    def __init__(self, url):
        self.url = url
        self.products = {}
        self.bucket_full = False
        for number in range(600):
            self.save(number, ago(days=700 - number), "19.90")

    def save(self, number, updated, price):
        self.products[number] = {
            "id": 9_007_199_254_740_993 + number,
            "title": f"Product {number}",
            "vendor": "Acme",
            "status": "active",
            "variants": [{"price": price}, {"price": "1299.00"}],
            "updated_at": updated.astimezone(ZoneInfo("America/Los_Angeles")).isoformat(),
        }

    def rows(self):
        return [
            (each["id"], [Decimal(variant["price"]) for variant in each["variants"]], updated_at(each))
            for _, each in sorted(self.products.items())
        ]

    def __call__(self, seen):
        query = seen.query
        if seen.headers.get("X-Shopify-Access-Token") != SECRET:
            return Reply({"errors": "[API] Invalid API key or access token"}, 401)
        if self.bucket_full:
            self.bucket_full = False
            return Reply({"errors": "Exceeded 2 calls per second"}, 429, {"Retry-After": "0.05"})
        if "page_info" in query and set(query) - {"page_info", "limit", "fields"}:
            return Reply({"errors": {"page_info": "No other parameters may be passed."}}, 400)
        since, after = opened(query["page_info"]) if "page_info" in query else (query["updated_at_min"], 0)
        found = [
            each
            for _, each in sorted(self.products.items())
            if each["id"] > after and updated_at(each) >= datetime.fromisoformat(since)
        ]
        size = min(int(query.get("limit", 50)), 250)
        starts = {"previous": after and 1, "next": found[size - 1]["id"] if len(found) > size else 0}
        links = [
            f'<{self.url}{PATH}?limit={size}&page_info={quote(opaque([since, start]))}>; rel="{relation}"'
            for relation, start in starts.items()
            if start
        ]
        return Reply({"products": found[:size]}, headers={"Link": ", ".join(links) or None})


def updated_at(product):
    return datetime.fromisoformat(product["updated_at"])


COLUMNS = "id, prices, updated_at"


def test_products(recipe, server):
    shop = Shopify(server.url)
    server.route(PATH, shop)
    products = recipe("shopify")
    products.run()
    assert products.rows(COLUMNS) == shop.rows()

    shop.save(4, ago(seconds=5), "17.50")
    shop.save(600, ago(seconds=5), "5.00")
    shop.bucket_full = True
    server.log.clear()
    products.run()
    assert products.rows(COLUMNS) == shop.rows()
    assert [seen.status for seen in server.log] == [429, 200]

    del shop.products[300]
    products.two_full_passes()
    assert products.rows(COLUMNS) == shop.rows()
