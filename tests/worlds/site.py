"""A shop's website, found by sitemap, feed or links, and the ordinary ways in which one misbehaves."""

import json
import re
from html import escape
from typing import ClassVar

from tests.support.server import Reply
from tests.worlds.steps import Excuse, step
from tests.worlds.world import EVERYTHING, World

SITEMAPS = "sitemap index robots"
PRODUCT_PAGES = f"{SITEMAPS} feed links"
PAGES = f"{PRODUCT_PAGES} lists"
HALVES = {"odd": 1, "even": 0}
LIST_LENGTH = 4
HTML, XML = "text/html; charset=utf-8", "application/xml"
BLOCK_PAGE = (
    '<title>Just a moment</title><meta name="robots" content="noindex"><h1>Checking your browser</h1>'
)
LOGIN_PAGE = (
    '<title>Sign in</title><h1>Sign in</h1><form method="post"><input type="password" name="p"></form>'
)
UNREAD = "rows_unconfirmed errors_high run_failed drift_found"


class SiteWorld(World):
    TRAITS: ClassVar = World.TRAITS | {
        "found": f"{PRODUCT_PAGES} links lists lists anchors",
        "lastmod": "exact exact day none",
        "validators": "none etag modified",
        "key": "url sku",
        "markup": "css css jsonld grouped",
        "list": "cards table",
        "removal": "404 410 unlisted",
        "urls": "fixed fixed slugs",
        "links": "plain plain tracked jsessionid",
        "entry": "direct direct redirect refresh",
        "cache": "no no no yes",
        "store_pages": "yes yes no",
    }

    @staticmethod
    def inapplicable(traits):
        found = traits["found"]
        if found not in SITEMAPS.split():
            yield "lastmod"
        if found != "links":
            yield from ("links", "entry")
        if found == "feed" and traits["removal"] == "unlisted":
            yield "removal"
        if found in ("lists", "anchors"):
            yield from ("key", "markup", "removal", "urls")
        if found != "lists":
            yield "list"

    def describe(self, file):
        traits, found = self.traits, self.traits["found"]
        site = file["site"] = {"store_pages": traits["store_pages"] == "yes"}
        fields = file["fields"] = {"sku": {"css": ".sku"}, "name": {"css": "h1"}}
        fields["price"] = {"css": ".price", "type": "decimal"}
        file["http"]["headers"]["X-Currency"] = "${env.WORLD_CURRENCY}"
        if traits["cache"] == "yes":
            file["http"]["cache"] = {"ttl": "35m"}
        if traits["removal"] == "unlisted":
            file["deletes"]["unlisted"] = "gone"
        if traits["key"] == "sku" or found == "lists":
            file["key"] = ["sku"]
        if traits["markup"] == "jsonld":
            fields |= {"sku": {"jsonld": "Product.sku"}, "name": {"jsonld": "Product.name"}}
            fields["price"] = {"jsonld": "Product.offers.price", "type": "decimal"}
        if self.has_note:
            fields["note"] = {"css": ".note"}
        halves = ["odd"] if self.narrowed else list(HALVES)
        if found == "lists":
            site |= {"seeds": [f"{self.url}/list/{half}/1" for half in halves], "records": ".item"}
            fields["name"] = {"css": ".name"}
            if traits["list"] == "table":
                for column, field in enumerate(fields.values(), 1):
                    field["css"] = f"td:nth-child({column})"
        elif found == "anchors":
            site["feeds"] = f"{self.url}/changes.xml"
            fields["name"] = {"feed": "title", "extract": "(.*) for"}
            fields["price"] = {"feed": "title", "extract": "for (.*)", "type": "decimal"}
            fields |= {"note": {"feed": "summary"}} if self.has_note else {}
            del fields["sku"]
        elif found == "links":
            site["seeds"] = [
                f"{self.url}/{'shelf' if traits['entry'] == 'direct' else 'go'}/{half}" for half in halves
            ]
            site["include"] = "/p/"
            if traits["links"] == "jsessionid":
                site["strip_params"] = "jsessionid"
        else:
            path = {
                "sitemap": "sitemap.xml",
                "index": "index.xml",
                "robots": "robots.txt",
                "feed": "feed.xml",
            }
            site["feeds" if found == "feed" else "sitemaps"] = f"{self.url}/{path[found]}"
            if self.narrowed:
                site["exclude"] = "/p/even/"

    def id_of(self, row):
        return self.id_of_key([row["sku" if self.traits["found"] == "lists" else "source_url"]])

    def id_of_key(self, key):
        if key[0].endswith("/changes"):
            return 1  # An entry that had the page to itself is known by the plain URL.
        found = re.search(r"(?:^S|#p|/p/\w+/)(\d+)", key[0])
        return found and int(found[1])

    def signals(self, id):
        dated = self.traits["found"] in ("feed", "anchors") or (
            self.traits["found"] in SITEMAPS.split() and self.traits["lastmod"] != "none"
        )
        # A day without a time is due until that day is over, which the cache may outlast.
        return dated and not (self.traits["lastmod"] == "day" and self.traits["cache"] == "yes")

    def is_optional(self, id):
        """An entry that has scrolled off a feed is not deleted, and nothing else can be known of it."""
        return self.traits["found"] == "anchors" and not self.catalog[id].live

    def can_narrow(self):
        return self.traits["found"] != "anchors"

    def is_orphan(self, id):
        """Its seed was removed. Until a run holds its row, it looks like a page that lost its links."""
        return self.narrowed and id % 2 == 0 and self.traits["found"] in ("links", "lists")

    def could_look_gone(self, id):
        """A page that moved while unreadable is gone, if its URL is its key or its listing decides."""
        has_moved = self.traits["urls"] == "slugs" and self.catalog[id].revision
        return (
            has_moved and self.began and (self.traits["removal"] == "unlisted" or self.traits["key"] == "url")
        )

    def serve(self, seen):
        section, *rest = seen.path.partition(";")[0].strip("/").split("/")
        if section == "robots.txt":
            barred = "".join(
                f"Disallow: {self._path(id)}$\n" for id in sorted(self.troubles.get("forbidden", ()))
            )
            text = f"User-agent: *\nDisallow: /cart\n{barred}Sitemap: {self.url}/sitemap.xml\n"
            return Reply(text, headers={"Content-Type": "text/plain"})
        if section.endswith(".xml"):
            return self._listing(seen, section.removesuffix(".xml"))
        if section == "login":
            return Reply(LOGIN_PAGE)
        if "login" in self.troubles:
            return Reply("", 302, {"Location": f"/login?next={seen.path}"})
        if section == "p":
            return self._product(seen, int(re.match(r"\d+", rest[1])[0]))
        if section == "shelf":
            return self._shelf(seen, rest[0])
        if section == "list":
            return self._list(seen, rest[0], int(rest[1]))
        if section == "go" and self.traits["entry"] == "redirect":
            return Reply("", 301, {"Location": f"/shelf/{rest[0]}"})
        if section == "go":
            return Reply(f'<meta http-equiv="refresh" content="0; url=/shelf/{rest[0]}">')
        return Reply("<title>Shop</title><h1>Welcome to the shop</h1>")

    def _path(self, id):
        slug = f"-v{self.catalog[id].revision}" if self.traits["urls"] == "slugs" else ""
        return f"/p/{'odd' if id % 2 else 'even'}/{id}{slug}"

    def _live(self, half=None):
        return [r for r in self.catalog.as_of() if r.live and r.id % 2 == HALVES.get(half, r.id % 2)]

    def _listing(self, seen, name):
        records = [] if "empty_sitemap" in self.troubles else self._live(name)
        if name == "index":
            halves = [half for half in HALVES if self._live(half)]
            entries = (f"<sitemap><loc>{self.url}/{half}.xml</loc></sitemap>" for half in halves)
            body = f"<sitemapindex>{''.join(entries)}</sitemapindex>"
        elif name in ("feed", "changes"):
            entries = (self._entry(record, seen) for record in records)
            body = f'<feed xmlns="http://www.w3.org/2005/Atom"><title>Shop</title>{"".join(entries)}</feed>'
        else:
            entries = (
                f"<url><loc>{self.url}{self._path(r.id)}</loc>{self._lastmod(r)}</url>" for r in records
            )
            body = f"<urlset>{''.join(entries)}</urlset>"
        if "cut_sitemap" in self.troubles:
            body = body[: len(body) // 2]
        return self.conditional(seen, body, XML, self._rebuilt(), stuck="stuck_listing" in self.troubles)

    def _entry(self, record, seen):
        link = self._path(record.id) if self.traits["found"] == "feed" else f"/changes#p{record.id}"
        name, price = record.name(seen.headers["Accept-Language"]), record.price(seen.headers["X-Currency"])
        return (
            f"<entry><id>urn:p:{record.id}</id><title>{escape(name)} for {price}</title>"
            f'<link href="{self.url}{link}"/><summary>{record.note or ""}</summary>'
            f"<updated>{record.stamp.isoformat()}</updated></entry>"
        )

    def _rebuilt(self):
        return self.last_change(self.catalog.as_of())

    def _lastmod(self, record):
        stamp = (
            self.catalog.versions[record.id][0].stamp if "stuck_lastmod" in self.troubles else record.stamp
        )
        stamp = self.now + self.skew if "noisy_lastmod" in self.troubles else stamp
        text = {"exact": stamp, "day": stamp.date()}.get(self.traits["lastmod"])
        return f"<lastmod>{text.isoformat()}</lastmod>" if text else ""

    def _link(self, path):
        if "session_ids" in self.troubles:
            path += f"?PHPSESSID={hash((self.requests, 1)) % 16**15:015x}{self.requests:017x}"
        elif self.traits["links"] == "tracked":
            path += "?utm_source=shelf#top"
        elif self.traits["links"] == "jsessionid":
            path += f";jsessionid=A{self.requests:031X}"
        return f'<a href="{path}">more</a>'

    def _shelf(self, seen, half):
        if self.is_troubled("blocked", HALVES[half] or 2):
            return Reply(BLOCK_PAGE)
        links = [self._link(self._path(record.id)) for record in self._live(half)]
        body = f'<title>Shelf</title><nav><a href="/about">About</a></nav><main>{"".join(links)}</main>'
        return self.conditional(seen, body, HTML, self._rebuilt())

    def _product(self, seen, id):
        if self.is_troubled("pages_fail", id):
            return Reply("oops", 500)
        if self.is_troubled("blocked", id):
            return Reply(BLOCK_PAGE)
        versions = self.catalog.versions[id]
        if "cdn_lags" in self.troubles:
            versions = [v for v in versions if v.live and v.at <= self.began["cdn_lags"]] or versions
        record = versions[-1]
        if not record.live and self.removal_page:
            return self.removal_page()
        if not record.live and self.traits["removal"] != "unlisted":
            return Reply("<h1>Not found</h1>", int(self.traits["removal"]))
        if seen.path.partition(";")[0] != self._path(id):
            return Reply("", 301, {"Location": self._path(id)})
        sku, name, price, note = self._cells(record, seen)
        body = f'<h1>{name}</h1><p class="sku">{sku}</p>{price}<p class="note">{note}</p>'
        if self.traits["markup"] == "jsonld":
            offers = {
                "cost" if "redesign" in self.troubles else "price": record.price(seen.headers["X-Currency"])
            }
            product = {
                "@context": "https://schema.org",
                "@type": "Product",
                "sku": sku,
                "name": name,
                "offers": offers,
            }
            body += f'<script type="application/ld+json">{json.dumps(product)}</script>'
        if self.traits["found"] == "links":
            body += self._link(f"/shelf/{'odd' if id % 2 else 'even'}")
        stuck = "stuck_pages" in self.troubles or "stuck_pages_undated" in self.troubles
        return self.conditional(seen, f"<title>{name}</title>{body}", HTML, self.last_change([record]), stuck)

    def _cells(self, record, seen):
        amount = record.price(seen.headers["X-Currency"])
        opening = f'<span class="{"amount" if "redesign" in self.troubles else "price"}"'
        if self.is_troubled("sale", record.id):
            price = f"{opening}><del>{amount + 50}</del><ins>{amount}</ins> kr</span>"
        elif self.traits["markup"] == "grouped":
            price = f'{opening} content="{amount}.00">{f"{amount:,}".replace(",", ".")}</span>'
        else:
            price = f"{opening}>{amount}</span>"
        sku = "S1" if self.is_troubled("shared_sku", record.id) else f"S{record.id}"
        return sku, escape(record.name(seen.headers["Accept-Language"])), price, record.note or ""

    def _list(self, seen, half, number):
        records = self._live(half)[::-1]
        shown = records[(number - 1) * LIST_LENGTH : number * LIST_LENGTH]
        if number > 1 and not shown:
            return Reply("<h1>Not found</h1>", 404)
        if "blocked" in self.troubles and half == "odd":
            return Reply(BLOCK_PAGE)
        rows = [list(self._cells(record, seen)) for record in shown]
        if self.traits["list"] == "table":
            header = ["SKU", "Name", "Price", "Note"]
            if "column_inserted" in self.troubles:
                header.insert(2, "Quantity")
                rows = [[*row[:2], 7, *row[2:]] for row in rows]
            items = "".join(
                f'<tr class="item">{"".join(f"<td>{cell}</td>" for cell in row)}</tr>' for row in rows
            )
            heads = "".join(f"<th>{cell}</th>" for cell in header)
            body = f"<table><thead><tr>{heads}</tr></thead><tbody>{items}</tbody></table>"
        else:
            card = '<li class="item"><b class="sku">{}</b><i class="name">{}</i>{}<p class="note">{}</p></li>'
            body = f'<ul class="items">{"".join(card.format(*row) for row in rows)}</ul>'
        if len(records) > number * LIST_LENGTH:
            body += f'<a href="/list/{half}/{number + 1}">next</a>'
        return self.conditional(seen, f"<title>Lamps</title>{body}", HTML, self._rebuilt())

    removal_page = None

    @step(
        "change",
        needs={"found": PRODUCT_PAGES, "removal": "404"},
        holds=True,
        raises="invalid_share_high errors_high",
    )
    def delete_softly(self, rng):
        """From now on, the pages of deleted records answer 200."""
        self.removal_page = rng.choice(
            [
                lambda: Reply("<title>Shop</title><h1>No longer available</h1>"),
                lambda: Reply("", 301, {"Location": "/"}),
                lambda: Reply("", 302, {"Location": "/"}),
            ]
        )
        self.delete(rng)
        if self.traits["found"] == "feed":
            self.lasting_alerts |= {
                "invalid_share_high",
                "errors_high",
                "quarantined",
            }  # A feed unlists nothing.

    @step("user", weight=0.5)
    def edit_revisits(self, rng):
        self.settings["site.revisit"] = rng.choice([[{"every": "2h"}], [{"min": "3h", "max": "3d"}]])

    @step(
        "trouble",
        needs={"found": PAGES},
        excuse=Excuse(
            f"{UNREAD} deletes_held invalid_share_high quarantined",
            "noindex|block page|no field matched|another title|Just a moment",
        ),
        weight=2,
    )
    def blocked(self, rng):
        """A shelf or a list that is blocked hides the changes on it."""
        ids = set(self.some(rng, 3))
        self.write(sorted(ids))
        if rng.random() < 0.3:
            self.write([None])
            ids.add(len(self.catalog.versions))
        return (
            EVERYTHING
            if self.traits["found"] == "lists" or (self.traits["found"] == "links" and ids & {1, 2})
            else ids
        )

    @step(
        "trouble",
        needs={"found": PAGES},
        before_first_run="may",
        heals=True,
        excuse=Excuse(UNREAD, "login"),
        weight=1.5,
    )
    def login(self, rng):
        return EVERYTHING

    @step(
        "trouble", needs={"found": PRODUCT_PAGES}, heals=True, excuse=Excuse(f"{UNREAD} deletes_held", "500")
    )
    def pages_fail(self, rng):
        self.write(ids := self.some(rng, 3))
        return set(ids)

    @step("trouble", needs={"found": PRODUCT_PAGES, "urls": "fixed"}, excuse=Excuse(UNREAD, "robots"))
    def forbidden(self, rng):
        self.write(ids := self.some(rng))
        return set(ids)

    @step(
        "trouble",
        needs={"found": PAGES, "list": "cards"},
        least_size=3,
        excuse=Excuse("field_vanished", "price"),
        weight=2,
    )
    def redesign(self, rng):
        return EVERYTHING

    @step(
        "trouble",
        needs={"found": "lists", "list": "table"},
        excuse=Excuse(f"{UNREAD} field_vanished", "header|column"),
    )
    def column_inserted(self, rng):
        return EVERYTHING

    @step(
        "trouble",
        needs={"found": PAGES, "markup": "css"},
        before_first_run="may",
        excuse=Excuse("quarantined", "price"),
    )
    def sale(self, rng):
        self.write(ids := self.some(rng))
        return set(ids)

    @step(
        "trouble",
        needs={"found": PRODUCT_PAGES, "key": "sku"},
        least_size=3,
        before_first_run="only",
        ends="never",
        hides=True,
        excuse=Excuse("key_clash", "key"),
    )
    def shared_sku(self, rng):
        return {1, 3}

    @step(
        "trouble",
        needs={"found": "links", "links": "plain"},
        before_first_run="may",
        hides=True,
        ends="never",  # The copies stay until `strip_params` merges them.
        excuse=Excuse(UNREAD, "PHPSESSID"),
    )
    def session_ids(self, rng):
        return EVERYTHING

    @step(
        "trouble",
        needs={"found": f"{SITEMAPS} feed", "lastmod": "exact", "urls": "fixed"},
        ends="with the next run",
        heals=True,
        weight=1.5,
    )
    def cdn_lags(self, rng):
        """The listing is up to date, and the pages are not."""
        self.write(self.some(rng))
        return EVERYTHING

    @step("trouble", needs={"found": SITEMAPS, "lastmod": "exact day"}, before_first_run="may")
    def stuck_lastmod(self, rng):
        return EVERYTHING

    @step("trouble", needs={"found": SITEMAPS, "lastmod": "exact"}, before_first_run="may", weight=0.5)
    def noisy_lastmod(self, rng):
        return EVERYTHING

    @step(
        "trouble", needs={"found": f"{SITEMAPS} feed anchors", "validators": "etag"}, before_first_run="may"
    )
    def stuck_listing(self, rng):
        return EVERYTHING

    @step(
        "trouble", needs={"found": SITEMAPS, "lastmod": "exact", "validators": "etag"}, before_first_run="may"
    )
    def stuck_pages(self, rng):
        """Their ETag never changes, while `lastmod` does."""
        return EVERYTHING

    @step(
        "trouble",
        needs={"found": "links", "validators": "etag"},
        before_first_run="may",
        unseen=True,
        weight=0.5,
    )
    def stuck_pages_undated(self, rng):
        """With no other signal, only the audit's sample could show it."""
        return EVERYTHING

    @step(
        "trouble", needs={"found": SITEMAPS}, excuse=Excuse("run_failed deletes_held", "empty|no URL|no page")
    )
    def empty_sitemap(self, rng):
        return EVERYTHING

    @step(
        "trouble",
        needs={"found": SITEMAPS},
        before_first_run="may",
        heals=True,
        excuse=Excuse("run_failed", r"\.xml"),
    )
    def cut_sitemap(self, rng):
        return EVERYTHING
