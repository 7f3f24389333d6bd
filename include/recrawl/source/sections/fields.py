"""One entry of `fields:`: where a column's value is found, its type, and what makes it valid."""

from typing import Annotated, Any, Literal, Self

from pydantic import PlainValidator, WithJsonSchema, model_validator

from recrawl.source import values
from recrawl.source.document import is_null
from recrawl.source.problems import Problem
from recrawl.source.sections.base import Section, setting
from recrawl.source.values import Css, Locale, Many, Name, RecordPath, Regex, Text, TimeZone, XPath

FieldType = Literal["text", "integer", "decimal", "float", "boolean", "date", "timestamp", "url", "json"]
ORIGINS = ("column", "css", "path", "xpath", "jsonld", "microdata", "opengraph", "content", "feed", "value")
# The second goes on from what the first finds.
_CHAINS = (["column", "css"], ["css", "path"], ["css", "content"])
ContentForm = Literal["text", "markdown", "html"]
NUMBER_TYPES = ("integer", "decimal", "float")
TIME_TYPES = ("date", "timestamp")

_TYPE = values.word(
    *("text", "integer", "decimal", "float", "boolean", "date", "timestamp", "url", "json"),
    string="text",
    int="integer",
    numeric="decimal",
    bool="boolean",
    datetime="timestamp",
)


def _constant(value: object) -> Any:
    if is_null(value):
        return None
    if isinstance(value, list):
        return [_constant(item) for item in value]
    return values.json_value(value) if isinstance(value, dict) else str(value)


# Text as typed (the field's type reads it later), None, or a list or mapping for `many` and `json`.
Constant = Annotated[Any, PlainValidator(_constant), WithJsonSchema({"title": "value"})]


class Field(Section):
    nullable = frozenset({"default"})
    selectors = frozenset({"css", "xpath", "path", "jsonld", "column", "extract", "pattern"})

    path: RecordPath | None = setting(
        None,
        'JMESPath into an API record or a JSON page (XPath for XML); `"@"` is the whole record. '
        "With `css`, into the JSON or JavaScript that the element holds.",
        shown="the field's name",
    )
    css: Css | None = setting(None, "Selects the element of a page that holds the value.")
    xpath: XPath | None = setting(None, "Selects the value in a page or an XML record.")
    attr: Name | None = setting(None, "Reads this attribute of the element instead of its text.")
    jsonld: Name | None = setting(
        None, "`Type.path` into the page's JSON-LD, such as `Product.offers.price`."
    )
    microdata: Name | None = setting(None, "`Type.path` into the page's microdata.")
    opengraph: Name | None = setting(
        None, "An OpenGraph property, such as `title` or `product:price:amount`."
    )
    column: Name | None = setting(None, "The table cell under this header, or beside it.")
    content: Annotated[ContentForm, values.word("text", "markdown", "html", md="markdown")] | None = setting(
        None, "`text`, `markdown` or `html`: of the `css` element, the record, the page's main part or a PDF."
    )
    feed: Name | None = setting(
        None, "A part of the feed entry that listed the page: `title`, `published`, ..."
    )
    value: Constant = setting(None, "A constant, which may hold `${url}` or `${item}`.")
    from_: Annotated[Literal["page", "detail"], values.word("page", "detail", listing="page")] = setting(
        "page", "Where to look: on the page that lists the record, or on that of `site.detail`.", alias="from"
    )
    extract: Regex | None = setting(None, "Keeps only the first group of this regex.")
    type: Annotated[FieldType, _TYPE] = setting("text", "The column's type.")
    many: bool = setting(False, "Stores every match, as an array.")
    map: dict[str, Constant] | None = setting(
        None, "Text to value, in any letter case. Other text is quarantined unless there is a `default`."
    )
    nulls: Many[Text] = setting((), "Texts that mean NULL, such as `n/a`, in any letter case.")
    exact: bool = setting(False, "Keeps whitespace, and counts a change to it as a change.")
    format: Name | None = setting(
        None, "How a date or timestamp is written: strptime, `epoch` or `epoch_ms`."
    )
    timezone: TimeZone | None = setting(None, "The zone of times that name none.")
    locale: Locale | None = setting(None, "How numbers and dates are written; `de` reads `1.299,00`.")
    required: bool = setting(False, "Quarantines a record without a value. Key fields are always required.")
    default: Constant = setting(None, "The value when none is found, or when `map` lacks the text.")
    pattern: Regex | None = setting(None, "A regex that the value must match.")
    min: Text | None = setting(None, "The smallest valid number or earliest valid date.")
    max: Text | None = setting(None, "The largest valid number or latest valid date.")
    min_length: int | None = setting(None, "The shortest valid length.", ge=0)
    max_length: int | None = setting(None, "The longest valid length.", ge=0)
    one_of: Many[Text] | None = setting(None, "The only valid values.", min_length=1)
    volatile: bool = setting(False, "Stored, but a change to it alone is not a change of the record.")
    may_vanish: bool = setting(
        False, "Exempts the field from `field_vanished` and its quarantine. A file may then lack its column."
    )

    @property
    def has_default(self) -> bool:
        """True for `default: null` too, which lets text that `map` lacks through as NULL."""
        return self.has("default")

    @property
    def origin(self) -> str | None:
        """The key that says where the value is; None for the key spelled like the field."""
        return next((key for key in ORIGINS if getattr(self, key) is not None), None)

    @property
    def reads_elements(self) -> bool:
        """Whether the value is the text or an attribute of an element."""
        if self.path:
            return bool(self.attr and not self.css)
        return bool(self.css or self.xpath or self.attr or self.column or self.microdata or self.opengraph)

    @property
    def reads_markup(self) -> bool:
        return bool(self.reads_elements or self.css or self.jsonld or self.content)

    @property
    def keeps_whitespace(self) -> bool:
        """Text and Markdown are laid out anew, so what whitespace they have means something."""
        return self.exact or self.content in ("text", "markdown")

    @property
    def compared_as(self) -> str:
        return "exact" if self.keeps_whitespace else self.type

    @classmethod
    def shape(cls) -> str:
        return "the field's settings, such as {type: integer}, {path: a.b} or {css: h1}"

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        origins = [key for key in ORIGINS if getattr(self, key) is not None]
        if len(origins) > 1 and origins not in _CHAINS:
            origins = origins[1:] if origins[:2] in _CHAINS else origins
            raise Problem(
                f"`{origins[0]}` and `{origins[1]}` both say where the value is; keep one", origins[1]
            )
        if self.attr and origins and origins[-1] not in ("column", "css", "path", "xpath"):
            raise Problem(f"has no effect with `{origins[-1]}`; use it with `css` or `xpath`", "attr")
        return self


def names_alone(value: object, handler: Any) -> Any:
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        value = {name: {} for name in value}
    return handler(value)
