"""The fields of a product's page."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from recrawl.authoring.pages.agreement import Opinion, agreed, opinion
from recrawl.authoring.pages.candidates import Settings, of_element, stored
from recrawl.authoring.pages.prices import (
    LIKELY,
    SURE,
    currency_in,
    number_locale,
    significant_digits,
    ways_behind,
    ways_to,
)
from recrawl.authoring.pages.sampled import SampledPage
from recrawl.authoring.pages.skus import sku_opinion
from recrawl.authoring.pages.view import PageView, likeness, names_of
from recrawl.records.extract.page_records import PageRecord
from recrawl.records.extract.visible import node_text

_OFFERS = ("offers", "offers[0]", "offers.offers[0]", "hasVariant[0].offers[0]")
_AMOUNTS = ("price", "price[0]", "price[-1]", "priceSpecification[0].price", "lowPrice")
_EXTRAS: dict[str, tuple[tuple[str, ...], Settings]] = {
    "brand": (("brand[0].name", "brand[0]"), {}),
    "gtin": (("gtin13", "gtin", "gtin12", "gtin14", "gtin8"), {}),
    "description": (("description[0]",), {}),
}
_IN_STOCK_OR_NOT = re.compile(
    r"(?i)(?:in|of|en|de|low) sto[ck]|available|sold out|\bleft\b|lager|verfügbar|lieferbar|disponib|agotado"
    r"|esaurito|épuisé|voorraad|dostępn|sklad|наличи|在庫|재고|품절"
)
_SIGN = r"[A-Z]{0,2}[$€£¥₹₽₩₺₴]"
_DECIMAL = {"type": "decimal"}


def product_fields(pages: Sequence[SampledPage]) -> dict[str, Settings | None]:
    """None for a field that no one setting finds on these pages."""
    records = [page.record for page in pages]
    numbers = [price.number for page in pages for price in page.prices[:8]]
    locale = number_locale(numbers, pages[0].view.locale)
    price = agreed(records, [_price(page, locale) for page in pages])
    fields = {
        "name": agreed(records, [_name(page) for page in pages]),
        "price": price,
        "currency": agreed(records, [_currency(page) for page in pages]) or _shown_currency(pages, price),
        "sku": agreed(records, [_sku(page) for page in pages]),
        "availability": agreed(records, [_availability(page) for page in pages]),
    }
    for name, (paths, rules) in _EXTRAS.items():
        ways = [
            [subject.at(path) | rules for subject in page.of_kind("product") for path in paths]
            for page in pages
        ]
        if found := agreed(records, list(map(opinion, ways, records))):
            fields[name] = found
    return fields


def heading_ways(view: PageView) -> list[Settings]:
    ways = list(of_element(view.heading, view.record)) if view.heading else []
    return [*ways, {"opengraph": "title"}]


def _name(page: SampledPage) -> Opinion | None:
    stated = [subject.at(path) for subject in page.of_kind("product") for path in ("name", "name[0]")]
    shown = opinion(heading_ways(page.view), page.record)
    found = opinion([*stated, *page.in_scripts.get("name", ()), *(shown.ways if shown else ())], page.record)
    if found and shown and page.view.heading and stated and likeness(found.value, shown.value) < 0.3:
        return shown
    return found


def _of_offers(page: SampledPage, *paths: str) -> Iterator[Settings]:
    for subject in page.of_kind("product"):
        yield from (subject.at(f"{offer}.{path}") for offer in _OFFERS for path in paths)
        yield from map(subject.at, paths)


def _price(page: SampledPage, locale: str) -> Opinion | None:
    """What the markup states, unless the reader is shown another price."""
    places = [*_of_offers(page, *_AMOUNTS), {"opengraph": "product:sale_price:amount"}]
    places += [{"opengraph": "product:price:amount"}, {"opengraph": "og:price:amount"}]
    places += page.in_scripts.get("price", ())
    stated = [
        (way, significant_digits(value))
        for place in places
        for way in _readable(place, page, locale)
        if isinstance(value := stored(way, page.record), str) and Decimal(value) > 0
    ]
    shown = page.selling_price
    shown_ways = list(ways_to(shown, page.record, locale)) or ways_behind(shown, page.record) if shown else []
    if shown and (confirmed := [way for way, digits in stated if digits == shown.digits]):
        return opinion([*confirmed, *shown_ways], page.record)
    near = [price for price in page.prices if price.score >= LIKELY - 2 and not price.is_former]
    if seen := [way for way, digits in stated if any(price.digits == digits for price in near)]:
        return opinion(seen, page.record)
    is_struck = bool(stated) and any(
        price.is_former and price.digits == stated[0][1] for price in page.prices
    )
    if shown and shown_ways and (not stated or is_struck or shown.score >= SURE):
        return opinion(shown_ways, page.record)
    return opinion([way for way, _ in stated], page.record)


def _readable(place: Settings, page: SampledPage, locale: str) -> Iterator[Settings]:
    """Markup should hold 1299.50, and often holds what the page shows."""
    if (text := stored(place, page.record)) is None or not isinstance(text, str):
        return
    own = number_locale(re.findall(r"\d[\d.,]*\d", text), locale)
    # As a machine's number, 1.299 would be read without a doubt.
    is_as_shown = re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text) and any(
        text == price.number for price in page.prices
    )
    for rules in ({}, {"locale": own}, {"extract": r"\d(?:[\d., ]*\d)?", "locale": own})[bool(is_as_shown) :]:
        if isinstance(stored(place | _DECIMAL | rules, page.record), str):
            yield place | _DECIMAL | rules
            return


def _currency(page: SampledPage) -> Opinion | None:
    ways = [*_of_offers(page, "priceCurrency", "priceCurrency[0]", "priceSpecification[0].priceCurrency")]
    ways += [{"opengraph": "product:price:currency"}, {"opengraph": "og:price:currency"}]
    return opinion([*ways, *page.in_scripts.get("currency", ())], page.record)


def _shown_currency(pages: Sequence[SampledPage], way: Settings | None) -> Settings | None:
    shown = [(page.record, price.text) for page in pages if (price := page.selling_price)]
    return currency_of(shown, way, pages[0].view.locale)


def currency_of(
    shown: Sequence[tuple[PageRecord, str]], way: Settings | None, locale: str | None
) -> Settings | None:
    """From the records with their prices, which `way` finds. A price with a new sign is then quarantined."""
    if not (code := _currency_code([text for _, text in shown], locale)):
        return None
    if way and "css" in way and not way.keys() & {"attr", "path", "column"}:
        sign = {"css": way["css"], "extract": _SIGN}
        signs = {stored(sign, record) for record, _ in shown}
        if len(signs) == 1 and isinstance(found := signs.pop(), str):
            return sign | {"map": {found: code}}
    return {"value": code}


def _currency_code(prices: Sequence[str], locale: str | None) -> str | None:
    """Where all the prices have one sign. A shared one, such as $, needs the page's country."""
    from babel.numbers import get_currency_symbol, get_territory_currencies

    codes = set(map(currency_in, prices))
    if codes == {""} and locale and "_" in locale:
        local = get_territory_currencies(locale.rpartition("_")[2])[:1]
        codes = {code for code in local if get_currency_symbol(code, locale).rstrip(".") in prices[0]}
    return codes.pop() if len(codes) == 1 else None


def _sku(page: SampledPage) -> Opinion | None:
    in_script = opinion(page.in_scripts.get("sku", ()), page.record)
    return in_script or sku_opinion(page.view, page.of_kind("product"))


def _availability(page: SampledPage) -> Opinion | None:
    # The first offer's, since variants sell out one by one; and InStock, of https://schema.org/InStock.
    places = sorted(
        _of_offers(page, "availability", "availability[0]"), key=lambda way: "s[0]" not in str(way)
    )
    ways = [place | {"extract": "[^/]+$"} for place in places]
    ways += [{"opengraph": "product:availability"}, {"opengraph": "og:availability"}]
    if found := opinion([*ways, *page.in_scripts.get("availability", ())], page.record):
        return found
    view = page.view
    for node in view.short_texts(60):
        if not re.search("availab|stock", names_of(node)) or node.tag in ("a", "button"):
            continue
        text = node_text(node, numeric=False)
        is_shown = not (view.is_elsewhere(node) or view.is_hidden(node))
        if is_shown and _IN_STOCK_OR_NOT.search(text) and not text.endswith(":"):
            return opinion(list(of_element(node, page.record)), page.record)
    return None
