"""Drafts which pages hold records, and their `key` and `fields`."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from recrawl.authoring.draft import Draft
from recrawl.authoring.pages.addresses import across_categories, record_pattern, shape_of
from recrawl.authoring.pages.articles import article_fields, described_fields, plain_fields
from recrawl.authoring.pages.candidates import SYNTAXES, Settings, is_same, stored
from recrawl.authoring.pages.examples import best_way, ways_by_example
from recrawl.authoring.pages.list_fields import card_fields, key_of, table_fields
from recrawl.authoring.pages.lists import Repeated
from recrawl.authoring.pages.narrowing import narrowed
from recrawl.authoring.pages.products import product_fields
from recrawl.authoring.pages.sampled import SampledPage
from recrawl.authoring.pages.sampling import Sampler
from recrawl.errors import UsageError
from recrawl.records.extract.page_records import PageRecord, Sheet
from recrawl.wording import count

Fields = dict[str, Settings | None]

_PAGES_JUDGED = 6
_MOST_RECORDS = 500
_DRAFTERS: dict[str | None, Callable[[Sequence[SampledPage]], Fields]] = {
    "product": product_fields,
    "article": article_fields,
    None: plain_fields,
}


def main_kind(pages: Sequence[SampledPage], given: SampledPage | None) -> str | None:
    """That of the page which was given, unless that is a home page which features something."""
    if given and given.kind and (given.url.count("/") > 3 or not given.url.endswith("/") or len(pages) == 1):
        return given.kind
    kinds = Counter(page.kind for page in pages if page.kind)
    # One among many is the odd page out, as a manual's page of prices is.
    kinds = Counter({kind: times for kind, times in kinds.items() if times > 1 or len(pages) < 6})
    return "product" if "product" in kinds else max(kinds, key=kinds.__getitem__, default=None)


def draft_pages(draft: Draft, sampler: Sampler, kind: str | None, examples: Mapping[str, str]) -> None:
    """A record for each page."""
    shown = _page_with(examples, sampler.pages)
    kind = shown.kind if shown else kind
    if shown or kind:
        shapes = {shape_of(page.url) for page in ([shown] if shown else sampler.pages) if page.kind == kind}
        have = sum(shape_of(page.url) in shapes for page in sampler.pages)
        sampler.take_matching(lambda url: shape_of(url) in shapes, _PAGES_JUDGED - have)
    pages = [page for page in sampler.pages if page.kind == kind]
    if kind:
        pages = [page for page in pages if page.view.is_built_like((shown or pages[0]).view)]
    elif shown:
        pages = [page for page in pages if shape_of(page.url) == shape_of(shown.url)]
    fields = _DRAFTERS.get(kind, described_fields)(pages) if kind or not examples else {}
    records = [page.record for page in pages]
    if shown:
        _learn(fields, examples, shown.record, records, shown.view.locale)
    for name, way in fields.items() if kind == "product" else ():
        # Every page has a name, so that is never taken from another product.
        if way and name != "name":
            fields[name] = narrowed(way, pages, sampler.pages)
    if not any(way and "value" not in way for way in fields.values()):
        fields, kind = plain_fields(pages), None
    if kind or shown:
        _draft_include(draft, sampler, pages, fields, kind or "record")
    sku = fields.get("sku")
    # Not one variant's, nor a line that other pages may lack.
    is_stated = sku and any("[" not in sku.get(syntax, "[") for syntax in SYNTAXES)
    skus = {stored(sku, record) for record in records} if sku and is_stated else set()
    if len(skus - {None}) == len(records) > 1:
        draft.set(("key",), ["sku"], "unique in the sample; without `key`, a record is its URL")
    why = f"tried on {count(len(pages), 'page')}"
    _draft_fields(draft, fields, why if kind or shown else "no product or article was found; add your own")
    if pages:
        _hint_at_variants(draft, pages[0])


def draft_list(draft: Draft, page: SampledPage, listing: Repeated, examples: Mapping[str, str]) -> bool:
    """A record for each row or card. False if nothing can be read from them."""
    sheet = Sheet(page.view.page, listing.selector)
    records = [
        PageRecord(sheet, node)
        for node in sheet.nodes[:_MOST_RECORDS]
        if not (listing.is_table and (grid := sheet.grid_of(node)) and not grid.holds_values(node))
    ]
    if not records:
        return False
    fields = (table_fields if listing.is_table else card_fields)(records, page.view.locale)
    for name, example in examples.items():
        holder = next(
            (each for each in records if ways_by_example(name, example, each, page.view.locale)), None
        )
        if holder is None:
            return False
        _learn(fields, {name: example}, holder, records, page.view.locale)
    if len(fields) < 2 and not examples:
        return False
    draft.set(("site", "records"), listing.selector, f"it matched {count(len(records), 'record')}")
    if key := key_of(fields, records):
        draft.set(("key",), [key], "filled and unique on this page")
    else:
        names = [
            name
            for name, way in fields.items()
            if all(stored(way, record) for record in records if "value" not in way)
        ]
        labels = [name for name in names if fields[name].get("type") not in ("decimal", "integer")]
        are_enough = len(
            {
                tuple(stored(fields[name], each) for name in labels if "value" not in fields[name])
                for each in records
            }
        ) == len(records)
        why = "no field is unique; keep only those that identify a record, or an edit makes a new row"
        draft.set(("key",), {"hash": (labels if are_enough else names) or list(fields)}, why)
    _draft_fields(draft, fields, f"tried on {count(len(records), 'record')}")
    return True


def _page_with(examples: Mapping[str, str], pages: Sequence[SampledPage]) -> SampledPage | None:
    """A page that shows all the examples: a record's own, before one that lists it."""
    fewest: list[str] = list(examples)
    for page in sorted(pages, key=lambda page: page.is_a_list) if examples else ():
        missing = [
            n for n, value in examples.items() if not ways_by_example(n, value, page.record, page.view.locale)
        ]
        if not missing:
            return page
        fewest = min(fewest, missing, key=len)
    if fewest:
        raise UsageError(
            f"--example {fewest[0]}: no sampled page shows {examples[fewest[0]]!r}; give the URL of one that "
            "does, and the whole value. If scripts draw it, the page needs JavaScript"
        )
    return None


def _learn(
    fields: Fields | dict[str, Settings],
    examples: Mapping[str, str],
    shown: PageRecord,
    records: Sequence[PageRecord],
    locale: str | None,
) -> None:
    for name, example in examples.items():
        ways = ways_by_example(name, example, shown, locale)
        kind, value = ways[0].get("type", "text"), stored(ways[0], shown)
        guessed = {other: way for other, way in fields.items() if way and "value" not in way}
        # A guess that the example bears out has been checked against every page, under whatever name.
        right = [
            other
            for other, way in guessed.items()
            if (other == name or other not in examples)
            and way.get("type", "text") == kind
            and is_same(kind, stored(way, shown), value)
        ]
        if not right:
            fields[name] = best_way(ways, records, guessed.get(name))
        elif name not in right:
            fields[name] = guessed[right[0]]
            del fields[right[0]]


def _draft_include(
    draft: Draft, sampler: Sampler, pages: Sequence[SampledPage], fields: Fields, kind: str
) -> None:
    urls = [page.url for page in pages]
    # A page of the same shape that was not recognised, as one that is sold out may not be, is no proof.
    shapes = set(map(shape_of, urls))
    others = [page for page in sampler.pages if page not in pages]
    unlike = [page.url for page in others if page.listing or shape_of(page.url) not in shapes]
    patterns = across_categories(urls, sampler.urls) or record_pattern(urls, [page.url for page in others])
    if patterns := patterns or record_pattern(urls, unlike):
        matches = re.compile("|".join(patterns)).search
        if not sampler.knows_all_urls or not all(map(matches, [*sampler.urls, *unlike])):
            draft.set(("site", "include"), patterns, f"the URLs of the sampled {kind} pages")
    elif others:
        draft.hints.append(f"Some pages hold no {kind}; narrow `site.include` to those that do.")


def _draft_fields(draft: Draft, fields: Mapping[str, Settings | None], why: str) -> None:
    draft.set(("fields",), {}, why)
    for name, way in fields.items():
        if way:
            is_brittle = "nth-of-type" in way.get("css", "")
            doubt = (
                "from the sign beside the price" if "value" in way else "by position" if is_brittle else None
            )
            draft.set(("fields", name), way, doubt)
    if missing := [name for name, way in fields.items() if not way]:
        draft.hints.append(
            f"No reliable {', '.join(missing)} was found. Add a selector, or draft again with "
            f"--example {missing[0]}=VALUE."
        )
    if fields.get("price") or fields.get("currency"):
        draft.set(("site", "revisit"), {"max": "12h"}, "a price is checked in every daily run")


def _hint_at_variants(draft: Draft, page: SampledPage) -> None:
    for syntax, _, start, node in page.of_kind("product")[:1]:
        graph = page.view.sheet.graph(syntax)
        if key := next((key for key in ("hasVariant", "offers") if len(graph.values(node, key)) > 1), None):
            records = f"`site.records: {{{syntax}: {start}.{key}}}`"
            draft.hints.append(f"For a row for each variant, set {records}, and give its fields a `path`.")
