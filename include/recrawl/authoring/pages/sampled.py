"""A sampled page, and what kind of page it seems to be."""

import re
from functools import cached_property

from recrawl.authoring.pages.candidates import Settings, script_values
from recrawl.authoring.pages.lists import Repeated, repeated_in
from recrawl.authoring.pages.prices import LIKELY, SURE, ShownPrice, shown_prices
from recrawl.authoring.pages.skus import sku_opinion
from recrawl.authoring.pages.subjects import Subject, subjects_of
from recrawl.authoring.pages.view import PageView, likeness
from recrawl.records.extract.page import Page

_DATES = "time[datetime], .published, .dt-published"  # the last two are those of microformats
_IN_SCRIPTS = {
    "name": ("name", "title"),
    "price": ("salePrice", "price", "price.amount", "price.value", "price.current"),
    "currency": ("currency", "currencyCode", "price.currency", "price.currencyCode"),
    "sku": ("sku",),
    "availability": ("availability",),
}


class SampledPage:
    def __init__(self, page: Page) -> None:
        self.view = PageView(page)
        self.url, self.record = page.url, self.view.record
        self.subjects = subjects_of(self.view)

    @cached_property
    def kind(self) -> str | None:
        """`product`, `article` or another type of schema.org; None for a list, or any other page."""
        view = self.view
        stated = self.subjects[0].kind if self.subjects else None
        og_type = view.meta("og:type").lower()
        if stated and not (self.selling_price and view.buy_buttons):
            return stated
        if (
            stated
            or self._is_on_sale()
            or self.in_scripts
            or (og_type.endswith("product") and not self.listing)
        ):
            return "product"
        is_dated = view.meta("article:published_time") or len(view.root.css(_DATES)) > 0
        is_one_story = og_type == "article" or len(view.root.css("article")) == 1
        if view.heading is None or self.listing:
            return None
        if is_dated and is_one_story:
            return "article"
        # What is sold out often has no price, and no button.
        is_a_shop = view.root.css_first('a[href*="cart" i], a[href*="basket" i]') is not None
        return "product" if is_a_shop and sku_opinion(view, []) else None

    @cached_property
    def listing(self) -> Repeated | None:
        """The rows or cards that make up most of the page."""
        return repeated_in(self.view)

    @property
    def is_a_list(self) -> bool:
        return self.kind is None and self.listing is not None

    def _is_on_sale(self) -> bool:
        price = self.selling_price
        if price is None or self.view.heading is None:
            return False
        listed = {node.mem_id for node in self.listing.nodes} if self.listing else set()
        if any(node.mem_id in listed for node in self.view.own_ancestors(price.node)):
            return False
        return price.score >= SURE or bool(self.view.buy_buttons)

    @cached_property
    def prices(self) -> list[ShownPrice]:
        return shown_prices(self.view)

    @property
    def selling_price(self) -> ShownPrice | None:
        best = self.prices[0] if self.prices else None
        return best if best and best.score >= LIKELY and not best.is_former else None

    def of_kind(self, kind: str) -> list[Subject]:
        return [subject for subject in self.subjects if subject.kind == kind]

    @cached_property
    def in_scripts(self) -> dict[str, list[Settings]]:
        """For a page that its scripts draw: where their data has the product, by field."""
        if self.selling_price or self.subjects:
            return {}
        found = {place["path"]: (place, leaf) for place, leaf in reversed(list(script_values(self.record)))}
        for path, (_, name) in sorted(found.items(), key=lambda item: len(item[0])):
            holder, _, key = path.rpartition(".")
            if key not in _IN_SCRIPTS["name"] or not isinstance(name, str) or re.search(r"\w\[0\]", holder):
                continue
            is_titled = any(likeness(name, title) > 0.8 for title in self.view.titles)
            ways = {
                field: [found[at][0] for key in keys if (at := f"{holder}.{key}".removeprefix(".")) in found]
                for field, keys in _IN_SCRIPTS.items()
            }
            if ways["price"] and (is_titled or holder.lower().endswith(("product", "item"))):
                return ways
        return {}
