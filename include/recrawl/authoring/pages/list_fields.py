"""The fields of a table's rows, or of cards."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from selectolax.lexbor import LexborNode

from recrawl.authoring.pages.agreement import agreed, opinion
from recrawl.authoring.pages.articles import as_time
from recrawl.authoring.pages.candidates import Settings, of_element, stored
from recrawl.authoring.pages.prices import ShownPrice, as_price, currency_in, number_locale, ways_to
from recrawl.authoring.pages.products import currency_of
from recrawl.authoring.pages.selectors import marks
from recrawl.records.extract.outline import HEADINGS
from recrawl.records.extract.page_records import PageRecord
from recrawl.records.shapes.columns import SampledColumn, name_apart

_MOST_JUDGED = 24
_MOST_FIELDS = 20
_NO_VALUE = ("-", "–", "—", "n/a", "na", "?")
_CODE_NAME = re.compile(r"(?i)zip|post|phone|code|sku|isbn|gtin|ean|version|\bid\b|\bno\b")
_KEY_ATTRIBUTES = ("data-sku", "data-product-id", "data-id", "data-key", "id")


def table_fields(rows: Sequence[PageRecord], locale: str | None) -> dict[str, Settings]:
    grid = rows[0].sheet.grid_of(rows[0].node)
    headers = dict.fromkeys(" ".join(texts) for texts in grid.headers if texts) if grid else {}
    fields = [(header, typed({"column": header}, header, rows, locale)) for header in headers]
    return _named([(name, way) for name, way in fields if _serves(way, rows, 0)])


def card_fields(cards: Sequence[PageRecord], locale: str | None) -> dict[str, Settings]:
    judged = cards[:: max(1, len(cards) // _MOST_JUDGED)]

    def field(ways: Callable[[PageRecord], Iterable[Settings]]) -> Settings | None:
        way = agreed(judged, [opinion(list(ways(card)), card) for card in judged])
        return way if way and _serves(way, cards, 0.5) else None

    prices = {card.node.mem_id: each for card in judged if (each := _price(card.node))}
    numbers = number_locale([price.number for price in prices.values()], locale)
    price = field(
        lambda card: ways_to(prices[card.node.mem_id], card, numbers) if card.node.mem_id in prices else ()
    )
    priced = [(card, prices[card.node.mem_id].text) for card in judged if card.node.mem_id in prices]
    found = {
        "name" if price else "title": field(_titles),
        "price": price,
        "currency": price and currency_of(priced, price, locale),
        "url": field(_links),
    }
    fields = [(name, way) for name, way in found.items() if way]
    shown = [[stored(way, card) for card in judged] for _, way in fields]
    for name, place in _other_places(judged):
        texts = [stored(place, card) for card in judged]
        is_new = texts not in shown and len(set(texts)) > 1 and _serves(place, judged, 0.5)
        if is_new and not (price and "price" in name) and len(fields) < _MOST_FIELDS:
            shown.append(texts)
            repeats = "css" in place and any(len(card.node.css(place["css"])) > 1 for card in judged)
            fields.append((name, place | {"many": True} if repeats else typed(place, name, cards, locale)))
    return _named(fields)


def typed(place: Settings, name: str, records: Sequence[PageRecord], locale: str | None) -> Settings:
    """With the narrowest type that reads all of its values."""
    texts = [text for record in records if isinstance(text := stored(place, record), str)]
    nulls = sorted({text for text in texts if text.lower() in _NO_VALUE})
    texts = [text for text in texts if text not in nulls]
    if not texts or not all(re.search(r"\d", text) for text in texts):
        return place
    with_nulls = place | ({"nulls": nulls} if nulls else {})
    first = next(record for record in records if stored(place, record) == texts[0])
    ways = list(as_time(with_nulls, first, locale)) if not texts[0].isdecimal() else []
    if not (_CODE_NAME.search(name) or any(re.match(r"0\d|\+", text) for text in texts)):
        numbers = [re.sub(r"^\D+|\D+$", "", text) for text in texts]
        local = {"locale": number_locale(numbers, locale)} if re.search("[.,]", "".join(numbers)) else {}
        amount = with_nulls | {"type": "decimal"} | local
        values = (stored(amount, record) for record in records)
        is_count = all(isinstance(value, str | None) and "." not in (value or "") for value in values)
        is_money = currency_in(texts[0]) is not None or re.search("(?i)price|cost|amount|rate", name)
        ways += [amount | {"type": "integer"}] if is_count and not is_money else []
        ways.append(amount)
    return next((way for way in ways if _serves(way, records, 0)), place)


def key_of(fields: dict[str, Settings], records: Sequence[PageRecord]) -> str | None:
    """A field that tells all the records apart, and is no measure that could change."""
    names = [name for name, way in fields.items() if "value" not in way and "many" not in way]
    names.sort(key=lambda name: (not re.fullmatch(r"(?:\w+_)?(?:id|sku|isbn|code|no)", name), name != "url"))
    for name in names:
        values = [stored(fields[name], record) for record in records]
        is_label = fields[name].get("type") in (None, "url", "date", "timestamp") or name.endswith(
            ("id", "year")
        )
        distinct = {value for value in values if isinstance(value, str) and len(value) < 400}
        if is_label and len(distinct) == len(values):
            return name
    return None


def _serves(way: Settings, records: Sequence[PageRecord], least_share: float) -> bool:
    values = [stored(way, record) for record in records]
    filled = sum(isinstance(value, str) for value in values)
    return filled + values.count(None) == len(values) and filled > 0 and filled >= least_share * len(values)


def _named(fields: list[tuple[str, Settings]]) -> dict[str, Settings]:
    columns = [SampledColumn(name, "", [], way) for name, way in fields]
    name_apart(columns)
    return {column.name: column.settings for column in columns}


def _price(card: LexborNode) -> ShownPrice | None:
    prices = [
        price for node in card.css("*") if len(node.text(strip=True)) < 45 and (price := as_price(node))
    ]
    prices = [price for price in prices if price.score >= 2 and not price.is_former]
    # The innermost of equals.
    return max(prices, key=lambda price: (price.score, -len(price.text)), default=None)


def _title_element(card: LexborNode) -> LexborNode | None:
    for selector in (
        ", ".join(HEADINGS),
        '[class*="title" i], [class*="name" i], [itemprop="name"]',
        "a[href]",
    ):
        inner = (node for node in card.css(selector) if node.mem_id != card.mem_id and node.text(strip=True))
        if (node := next(inner, None)) is not None:
            is_a_remark = selector == "a[href]" and not card.text(strip=True).startswith(
                node.text(strip=True)
            )
            return None if is_a_remark else node
    return None


def _titles(card: PageRecord) -> Iterator[Settings]:
    if (node := _title_element(card.node)) is None:
        return
    # A name that is cut short is often whole in an attribute.
    start = node.text(strip=True).rstrip(".… ")
    whole = node.css_first("[title]")
    if whole is not None and (whole.attributes.get("title") or "").startswith(start):
        yield from of_element(whole, card, "title")
    yield from of_element(node, card)


def _links(card: PageRecord) -> Iterator[Settings]:
    title = _title_element(card.node)
    link = (title.css_first("a[href]") or card.node.css_first("a[href]")) if title is not None else None
    if link is not None:
        yield from (place | {"type": "url"} for place in of_element(link, card, "href"))


def _other_places(cards: Sequence[PageRecord]) -> Iterator[tuple[str, Settings]]:
    """What the markup of the first few cards has a name for."""
    for name in _KEY_ATTRIBUTES:
        if cards[0].node.attributes.get(name):
            yield name.removeprefix("data-"), {"attr": name}
            break
    places: dict[str, str] = {}
    for card in cards[:5]:
        for node in card.node.css("*"):
            if node.mem_id == card.node.mem_id or node.tag in ("button", "script", "style", "del", "s"):
                continue
            mark = next((mark for mark in marks(node) if mark[0] != "#"), None)
            if node.text(deep=False, strip=True) and (mark or node.tag in ("p", "time")):
                name = re.findall(r"[\w-]+", mark)[-1] if mark else "text" if node.tag == "p" else "time"
                places.setdefault(mark or node.tag or "", re.split("__", name)[-1])
    yield from ((name, {"css": selector}) for selector, name in places.items())
