from datetime import UTC, datetime

import pytest

from tests.support.server import Reply
from tests.support.services import SECRET, ago

pytestmark = pytest.mark.slow


class Stripe:
    """Newest first; the last id is the cursor; an unknown or empty parameter is refused."""

    def __init__(self):
        self.customers = {}
        self.refuses_later_pages = False
        for number in range(250):
            self.save(number, ago(days=100 - number // 10))

    def save(self, number, created):
        self.customers[f"cus_{number:04}"] = {
            "id": f"cus_{number:04}",
            "object": "customer",
            "email": f"c{number}@example.com" if number % 5 else None,
            "name": None,
            "balance": -number,
            "metadata": {"plan": "pro"} if number % 2 else {},
            "created": int(created.timestamp()),
        }

    def rows(self):
        return [
            (
                name,
                each["email"],
                each["balance"],
                each["metadata"],
                datetime.fromtimestamp(each["created"], UTC),
            )
            for name, each in sorted(self.customers.items())
        ]

    def __call__(self, seen):
        query = seen.query
        if seen.headers.get("Authorization") != f"Bearer {SECRET}":
            return Reply({"error": {"message": "Invalid API Key provided"}}, 401)
        if not all(query.values()) or set(query) - {"created[gte]", "starting_after", "limit"}:
            return Reply({"error": {"code": "parameter_unknown"}}, 400)
        found = sorted(self.customers.values(), key=lambda each: (each["created"], each["id"]), reverse=True)
        if after := query.get("starting_after"):
            if self.refuses_later_pages:
                return Reply({"error": {"message": f"Expired API Key provided: {SECRET}"}}, 401)
            if after not in self.customers:
                return Reply({"error": {"code": "resource_missing", "param": "starting_after"}}, 400)
            found = found[found.index(self.customers[after]) + 1 :]
        found = [each for each in found if each["created"] >= int(query.get("created[gte]", 0))]
        size = min(int(query.get("limit", 10)), 100)
        return {"object": "list", "url": "/v1/customers", "has_more": len(found) > size, "data": found[:size]}


COLUMNS = "id, email, balance, metadata, created"


@pytest.fixture
def stripe(server):
    stripe = Stripe()
    server.route("/v1/customers", stripe)
    return stripe


def test_customers(recipe, stripe, server):
    customers = recipe("stripe")
    customers.run()
    assert customers.rows(COLUMNS) == stripe.rows()
    assert len(server.log) == 3

    stripe.save(250, ago(seconds=5))
    customers.run()
    assert customers.rows(COLUMNS) == stripe.rows()
    assert len(server.log) == 4

    stripe.customers["cus_0001"]["email"] = "new@example.com"
    del stripe.customers["cus_0002"]
    customers.two_full_passes()
    assert customers.rows(COLUMNS) == stripe.rows()


def test_newest_first_and_a_failure_on_page_two(recipe, stripe, sql):
    customers = recipe("stripe")
    stripe.refuses_later_pages = True
    assert "Expired API Key" in customers.run(expect="failed").error
    oldest = datetime.fromtimestamp(stripe.customers["cus_0000"]["created"], UTC)
    assert not sql("SELECT 1 FROM crawl_checkpoints WHERE watermark >= %s", oldest)

    stripe.refuses_later_pages = False
    del stripe.customers["cus_0150"]  # The last of page one, and so the saved cursor.
    customers.run()
    assert set(customers.rows("id")) >= {(name,) for name in stripe.customers}
