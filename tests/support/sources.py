"""An API and a site whose truth a test can change, and compare a table with."""

import hashlib
from datetime import UTC, datetime, timedelta

from tests.support.server import Reply

START = datetime(2026, 1, 1, tzinfo=UTC)


def iso(moment):
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


class FakeApi:
    """Records by id, an hour apart, filtered by `since` and `until` and paged by offset."""

    def __init__(self, server, count=0, page_size=10):
        self.server, self.page_size = server, page_size
        self.records = {}
        self.now = START
        self.newest_first = False
        self.intercept = lambda seen: None
        server.route("/items", self._list)
        for number in range(1, count + 1):
            self.put(number)

    def put(self, number, **values):
        self.now += timedelta(hours=1)
        before = self.records.get(number, {"id": number, "name": f"item {number}"})
        self.records[number] = {**before, "updated_at": iso(self.now), **values}

    def yaml(self, api="", rest="", cursor="{field: updated_at}", fields=""):
        return (
            f'api:\n  url: {self.server.url}/items\n  params: {{since: "${{since}}", until: "${{until}}"}}\n'
            f"  records: items\n  cursor: {cursor}\n"
            + ("" if "paginate" in api else "  paginate: {next: next}\n")
            + f"  {api}\nkey: id\n"
            "fields:\n  id: {type: integer}\n  name: {max_length: 20}\n  updated_at: {type: timestamp}\n"
            f"  {fields}\n{rest}\n"
        )

    def truth(self):
        return {number: record.get("name") for number, record in self.records.items()}

    def _list(self, seen):
        if reply := self.intercept(seen):
            return reply
        since, until = seen.query.get("since", ""), seen.query.get("until", "9")
        listed = [r for r in self.records.values() if since <= (r["updated_at"] or since) <= until]
        listed.sort(key=lambda record: record["updated_at"] or "", reverse=self.newest_first)
        offset = int(seen.query.get("offset", 0))
        end = offset + self.page_size
        following = f"/items?since={since}&until={until}&offset={end}" if end < len(listed) else None
        return {"items": listed[offset:end], "next": following, "total": len(listed)}


class FakeSite:
    """Products at /product/N, with a sitemap, honest ETags and an advert that changes on request."""

    def __init__(self, server, count=0):
        self.server = server
        self.prices, self.lastmods, self.unlisted = {}, {}, set()
        self.now = START
        self.advert = 0
        self.etag = lambda body: f'"{hashlib.sha256(body.encode()).hexdigest()[:16]}"'
        self.intercept = lambda seen: None
        server.fallback = self._answer
        for number in range(1, count + 1):
            self.put(number, number)

    def put(self, number, price, announce=True):
        self.prices[number] = price
        if announce:
            self.now += timedelta(minutes=1)
            self.lastmods[number] = iso(self.now)

    def remove(self, number):
        del self.prices[number], self.lastmods[number]

    def yaml(self, site="audit: 0", rest="", fields=""):
        return (
            f"site:\n  sitemaps: {self.server.url}/sitemap.xml\n  include: /product/\n  {site}\nkey: sku\n"
            f"fields:\n  sku: {{css: '#sku', type: integer}}\n  price: {{css: .price, type: decimal}}\n"
            f"  {fields}\n{rest}\n"
        )

    def truth(self):
        return dict(self.prices)

    def page(self, number):
        return (
            f'<html><title>Product {number}</title><body><h1>Name {number}</h1><b id="sku">{number}</b>'
            f'<i class="price">{self.prices[number]}</i><aside>{self.advert}</aside></body></html>'
        )

    def sitemap(self, numbers=None):
        entries = "".join(
            f"<url><loc>{self.server.url}/product/{n}</loc>{f'<lastmod>{at}</lastmod>' if at else ''}</url>"
            for n, at in self.lastmods.items()
            if n not in self.unlisted and (numbers is None or n in numbers)
        )
        return f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'

    def conditional(self, seen, body):
        etag = self.etag(body) if seen.path.startswith("/product/") else f'"{hash(body):x}"'
        if etag and seen.headers.get("If-None-Match") == etag:
            return Reply(b"", 304, {"ETag": etag})
        return Reply(body, headers={"ETag": etag})

    def _answer(self, seen):
        if reply := self.intercept(seen):
            return self.conditional(seen, reply) if isinstance(reply, str) else reply
        if seen.path == "/sitemap.xml":
            return self.conditional(seen, self.sitemap())
        number = seen.path.removeprefix("/product/")
        if number.isdigit() and int(number) in self.prices:
            return self.conditional(seen, self.page(int(number)))
        return Reply("not found", 404)
