"""The `api:` section."""

import json
from datetime import timedelta
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    WrapValidator,
    model_validator,
)

from recrawl.source import values
from recrawl.source.document import is_null
from recrawl.source.placeholders import names_in
from recrawl.source.problems import Problem
from recrawl.source.sections.base import Section, setting
from recrawl.source.sections.cursor import Cursor
from recrawl.source.sections.job import Job
from recrawl.source.sections.requests import Body, Method, TemplateUrl
from recrawl.source.values import Function, Host, Many, Name, Parameter, RecordPath, Regex, Text, Url

_DELIMITERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_FORMATS_OF = {
    **dict.fromkeys(("delimiter", "quote", "encoding", "pad_rows"), ("csv",)),
    **dict.fromkeys(("columns", "ignore_rows"), ("csv", "xlsx")),
    "sheet": ("xlsx",),
    "member": ("csv", "json", "jsonl", "xml"),
    "detail": ("csv", "json", "jsonl", "xml"),
}
# A reader makes its own requests. In a file of streams, the others' keys reach it too, and do no harm.
_NOT_WITH_A_READER = ("url", "job", "sync", "detail")


def _step(value: object) -> int | str:
    typed = values.text(value).strip().lower()
    if typed == "records":
        return typed
    if not (typed.isascii() and typed.isdigit() and len(typed) < 19 and int(typed)):
        raise Problem(f"`{value}` is not a step; write a whole number from 1, or `records` for an offset")
    return int(typed)


def _delimiter(value: str) -> str:
    delimiter = _DELIMITERS.get(value.lower(), value)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise Problem("expected one character in quotes, such as ';', or `tab`")
    return delimiter


def _quote(value: str) -> str:
    if value.lower() != "none" and (len(value) != 1 or value.isalnum() or value.isspace()):
        raise Problem("expected `none`, or the one character that quotes a cell")
    return value.lower()


def _distinct_names(names: tuple[str, ...]) -> tuple[str, ...]:
    if twice := [name for name in names if names.count(name) > 1]:
        raise Problem(f"names `{twice[0]}` twice; give each column its own name")
    return names


def _encoding(value: str) -> str:
    try:
        "a".encode(value)
    except (LookupError, ValueError):
        raise Problem(f"`{value}` is not an encoding; write one such as utf-8, cp1252 or shift_jis") from None
    return value


def _detail_url(value: str) -> str:
    return value if value.startswith(("${", "/")) else values.url(value)


def _on_when_bare(value: object) -> object:
    """A section whose keys all have defaults is switched on by its name alone."""
    return None if is_null(value) and value else {} if value in ("", "true") else value


class Counter(Section):
    start: int = setting(1, "The first value of `${page}`.", shown="1; 0 for an offset", ge=0)
    step: Annotated[
        int | Literal["records"],
        PlainValidator(_step),
        values.shown_as("count or `records`", "integer", "string"),
    ] = setting(
        1, "What each page adds; `records` adds the number of records read, which makes it an offset."
    )

    @model_validator(mode="after")
    def _offsets_start_at_zero(self) -> Self:
        # From 1, an offset would silently skip the first record.
        if self.step == "records" and not self.has("start"):
            vars(self)["start"] = 0
        return self


class Paginate(Section):
    nullable = frozenset({"counter"})

    next: Annotated[RecordPath, AfterValidator(lambda v: "link" if v.lower() == "link" else v)] | None = (
        setting(
            None, "Path to the next page's URL, or `link` for the `Link` header. No value ends the listing."
        )
    )
    token: RecordPath | None = setting(None, "Path to the next page's token, which is sent as `${page}`.")
    while_: RecordPath | None = setting(None, "A condition that must hold to read on.", alias="while")
    counter: Annotated[Counter | None, BeforeValidator(_on_when_bare)] = setting(
        None, "Counts pages or records in `${page}`, until an empty page. A short page is not the end."
    )
    pages: RecordPath | None = setting(None, "Path to the number of pages, at which the listing ends.")
    params: dict[str, Parameter] | None = setting(None, "Replaces `api.params` after the first page.")
    max_pages: int = setting(1000, "The most pages per slice and run; the next run goes on from there.", ge=1)
    one_page: bool = setting(False, "Takes the first page as the whole listing, though it shows a next one.")

    @property
    def style(self) -> str | None:
        """`next`, `token`, `counter`, or None for a listing of one page."""
        return next((key for key in ("next", "token", "counter") if getattr(self, key) is not None), None)

    @model_validator(mode="after")
    def _one_style(self) -> Self:
        styles = [key for key in ("next", "token", "counter") if getattr(self, key) is not None]
        if len(styles) > 1:
            raise Problem(f"`{styles[0]}` and `{styles[1]}` are two ways to page; keep one", styles[1])
        if self.one_page and styles:
            raise Problem(f"contradicts `{styles[0]}`, which reads on; keep one", "one_page")
        for key, value in (("while", self.while_), ("params", self.params), ("pages", self.pages)):
            if value is not None and not styles:
                raise Problem("has no effect alone; add `next`, `token` or `counter`", key)
        return self


class EachRows(Section):
    source: Name = setting(..., "The source whose active rows give the values.")
    field: Name = setting("", "The field of that source that gives `${item}`.")
    fields: Many[Name] = setting((), "Several of its fields instead, which give `${item.NAME}`.")
    changed: bool = setting(False, "Between full passes, reads only for the rows that have changed.")

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.field,) if self.field else self.fields

    @model_validator(mode="after")
    def _names_its_fields(self) -> Self:
        if bool(self.field) == bool(self.fields):
            raise Problem("needs either `field`, for ${item}, or `fields`, for ${item.NAME}")
        return self


class EachFile(Section):
    index: Url = setting(..., "A directory's index: each file that it links to is a value.")
    match: Name = setting(..., "A glob for the names of the files to read, such as `*.csv`.")


def _items_or_rows(value: object, _: Any) -> tuple[str, ...] | EachRows | EachFile:
    if isinstance(value, dict):
        return (EachFile if "index" in value else EachRows).model_validate(value)
    items = tuple(dict.fromkeys(map(values.text, values.listed(value))))
    if not items:
        raise Problem("is empty, so nothing would be read; list the values for ${item}")
    return items


class Detail(Section):
    lone_key = "url"

    url: Annotated[Name, AfterValidator(_detail_url)] = setting(
        ..., "The record's own URL, with `${record.id}` and the like. A 404 means it is gone."
    )
    records: RecordPath | None = setting(None, "Path to the record in the answer.", shown="the body")


class WithoutRange(Section):
    url: TemplateUrl | None = setting(None, "Replaces `api.url` there.")
    params: dict[str, Parameter] = setting({}, "Replaces the parameters of these names.")
    body: Body = setting(None, "Replaces `api.body`; a mapping replaces only the keys that it has.")


def _merged(template: Any, stated: Any) -> Any:
    if isinstance(template, dict) and isinstance(stated, dict):
        return template | {key: _merged(template.get(key), value) for key, value in stated.items()}
    return stated


Action = Literal["empty", "retry", "pause", "resync", "fail"]


class Rule(Section):
    status: Many[Annotated[int, Field(ge=100, le=599)]] = setting(
        (), "The HTTP status, or statuses, that the rule covers.", shown="any"
    )
    when: RecordPath | None = setting(None, "A condition on the body.", shown="always")
    then: Annotated[Action, values.word("empty", "retry", "pause", "resync", "fail")] = setting(
        ...,
        "Take it as no records, try again, stop until the next run (a spent quota), take the `sync` token "
        "as expired, or fail.",
    )

    @model_validator(mode="after")
    def _conditional(self) -> Self:
        if not self.status and self.when is None:
            raise Problem("would cover every answer; add `status`, `when` or both")
        return self


Format = Literal["json", "jsonl", "csv", "xml", "html", "xlsx", "parquet"]


class Api(Section):
    nullable = frozenset({"cursor"})

    base_url: Url | None = setting(None, "What goes before a `url` or `detail.url` that names no host.")
    url: TemplateUrl = setting("", "The listing or file to read.", shown="required, or `reader`")
    reader: Function | None = setting(
        None, "`module:function`, in place of `url`. Given a context, it yields records, or lists of them."
    )
    method: Annotated[Method, values.word("GET", "POST", "PUT", "PATCH")] = setting("GET", "The HTTP method.")
    params: dict[str, Parameter] = setting(
        {}, "Query parameters. One whose placeholder has no value yet is left out; a list repeats the name."
    )
    body: Body = setting(
        None,
        "The request's body. A mapping is sent as JSON, in which a lone placeholder keeps its type. "
        "`${item}` is always text; `${item.id}` is not.",
    )
    format: Annotated[Format, values.word(*get_args(Format), ndjson="jsonl", excel="xlsx")] = setting(
        "json", "What the answer holds. Text may be gzipped or zipped."
    )
    delimiter: Annotated[Text, AfterValidator(_delimiter)] | None = setting(
        None, "The separator of a CSV file: one character, or `tab`.", shown="as in the header"
    )
    quote: Annotated[Text, AfterValidator(_quote)] | None = setting(
        None, "What quotes a cell of a CSV file: a character, or `none` if quotes are plain text.", shown='"'
    )
    columns: Annotated[Many[Name], AfterValidator(_distinct_names)] = setting(
        (), "The names of the columns, in order, for a CSV file or a sheet without a header."
    )
    encoding: Annotated[Name, AfterValidator(_encoding)] | None = setting(
        None, "The text encoding of a CSV file.", shown="UTF-8"
    )
    ignore_rows: Regex | None = setting(
        None,
        "A regex for the rows of a CSV file or a sheet that are no records, such as totals and footnotes.",
    )
    pad_rows: bool = setting(False, "Takes the cells that a short CSV row lacks as empty ones at its end.")
    sheet: Name | None = setting(
        None, "The sheets of a workbook to read: a name or a glob.", shown="the one with the fields' columns"
    )
    member: Name | None = setting(
        None, "The file to read in a zip that holds several: a name or a glob.", shown="the only one"
    )
    records: RecordPath | None = setting(
        None, "Path to the records; in HTML, a CSS selector.", shown="the body"
    )
    total: RecordPath | None = setting(
        None, "Path to the number of records that the server has. Reading fewer makes the run incomplete."
    )
    cap: int | None = setting(
        None, "The most records that the server gives for one query. A range that reaches it is split.", ge=1
    )
    recount: bool = setting(
        True,
        "Finds deletes and missed records between full passes, by comparing the `total` of ranges.",
        shown="true with `total` and `cursor.field`",
    )
    paginate: Paginate = setting(None, "How to reach the next page.", validate_default=True)
    cursor: Annotated[Cursor | None, BeforeValidator(_on_when_bare)] = setting(
        None, "How to ask for changes. Without it every run reads everything."
    )
    without_range: WithoutRange | None = setting(
        None,
        "The request for records of any version, where leaving out the texts with `${since}` and `${until}` "
        "would not give it.",
    )
    sync: RecordPath | None = setting(
        None, "Path to a token with which the next run asks for changes, as `${sync}`; or to a URL for that."
    )
    job: Job | None = setting(None, "An export that is created and awaited before `url` is read.")
    each: Annotated[Many[Text] | EachRows | EachFile, WrapValidator(_items_or_rows)] | None = setting(
        None,
        "Values for `${item}`, each with its own slice and watermark: a list, another source's rows, or "
        "the files in a directory.",
    )
    detail: Detail | None = setting(None, "A further request per new or changed record, merged over it.")
    deleted_if: RecordPath | None = setting(None, "A condition that marks a record as deleted.")
    hosts: Many[Host] = setting(
        (), "Other hosts, or globs, that redirects and next pages may lead to. They get no credentials."
    )
    rules: Many[Rule] = setting((), "What to do about errors that hide in a body or a 4xx.")

    @property
    def keeps_its_past(self) -> bool:
        """Whether what was once published stays as it was, beside what is newer."""
        return isinstance(self.each, EachFile) or bool(self.cursor and self.cursor.keeps_old_versions)

    @property
    def parent(self) -> EachRows | None:
        return self.each if isinstance(self.each, EachRows) else None

    @property
    def index(self) -> EachFile | None:
        return self.each if isinstance(self.each, EachFile) else None

    @property
    def rangeless(self) -> Self:
        """With the templates of a request that has no `${since}`."""
        if (stated := self.without_range) is None:
            return self
        paginate = self.paginate
        if later := paginate.params:
            own = {name: stated.params.get(name, value) for name, value in later.items()}
            paginate = paginate.model_copy(update={"params": own})
        body = self.body if stated.body is None else _merged(self.body, stated.body)
        keys = {"url": stated.url or self.url, "params": self.params | stated.params, "body": body}
        return self.model_copy(update=keys | {"paginate": paginate})

    @property
    def reads_everything(self) -> bool:
        """Whether every run is a full pass."""
        return not (self.cursor or self.sync or (self.parent and self.parent.changed))

    @property
    def item_names(self) -> tuple[str, ...]:
        """The placeholders that `each` gives a value."""
        if self.parent and self.parent.fields:
            return tuple(f"item.{name}" for name in self.parent.fields)
        return ("item",) if self.each else ()

    def item_values(self, item: str | None) -> dict[str, Any]:
        """Those values. An item of several fields is kept as the text of a JSON object."""
        if item is None or self.item_names == ("item",):
            return {"item": item}
        return {f"item.{name}": value for name, value in json.loads(item, parse_float=str).items()}

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.reader:
            for key in filter(self.has, _NOT_WITH_A_READER):
                raise Problem(f"a reader makes its own requests; keep `{key}` or `reader`", key)
            if self.format != "json":
                raise Problem("has no effect on a reader, which yields dicts; write `format: json`", "format")
        elif self.index and not self.url:
            vars(self)["url"] = "${item}"
        elif not self.url:
            raise Problem("is required; name the listing or file to read, or set `reader`", "url")
        if self.without_range and (self.reader or self.job or not self.cursor):
            raise Problem("needs `cursor`, and no `reader` or `job`; remove it", "without_range")
        others = {"cursor": self.cursor, "job": self.job, "each.changed": self.parent and self.parent.changed}
        for key in (key for key, value in others.items() if value and self.sync):
            raise Problem(f"`sync` and `{key}` are two ways to ask for changes; keep one", "sync")
        return self

    @model_validator(mode="after")
    def _knows_dated_files(self) -> Self:
        cursor, sent = self.cursor, names_in([self.url, self.params, self.body])
        in_path = "since" in names_in(self.url.partition("?")[0])
        if (
            cursor
            and isinstance(cursor.window, timedelta)
            and in_path
            and "until" not in sent
            and not self.job
        ):
            vars(self)["cursor"] = cursor.naming_files()
        return self

    @model_validator(mode="after")
    def _fits_the_format(self) -> Self:
        for key, formats in _FORMATS_OF.items():
            if self.has(key) and self.format not in formats:
                raise Problem(f"has no effect on {self.format}; set `format: {formats[0]}` or remove it", key)
        if self.format == "html" and not self.records:
            raise Problem("needs `records`, a CSS selector such as `table tr`", "format")
        if self.has("recount") and self.recount and not (self.total and self.cursor and self.cursor.field):
            raise Problem("needs `total` and `cursor.field`; add them or remove it", "recount")
        if self.records and self.format in ("csv", "xlsx", "parquet"):
            raise Problem(f"has no effect on {self.format}, where each row is a record; remove it", "records")
        return self
