"""Drafts the `api`, `key` and `fields` of a source from an API's answers."""

from collections.abc import Sequence

from recrawl.apis.read.answers import STREAMED
from recrawl.authoring.address import Params
from recrawl.authoring.columns import columns_of
from recrawl.authoring.content import Refusal
from recrawl.authoring.cursors import DEFAULT_START, SINCE_PARAM, change_time, guess_since
from recrawl.authoring.draft import Draft
from recrawl.authoring.keys import draft_key
from recrawl.authoring.paging import OFFSET_PARAMS, PAGE_PARAMS, SIZE_PARAMS, find_total, guess_paging
from recrawl.authoring.probe import Probe
from recrawl.authoring.samples import Sample
from recrawl.records.shapes.columns import SampledColumn, snake_case
from recrawl.wording import count

_LARGE_PAGE = 100


def draft_api(draft: Draft, probe: Probe) -> None:
    draft.set(("api", "url"), probe.url)
    draft.set(("api", "params"), {})
    given = dict(probe.params)
    is_file = probe.sample.content.kind in STREAMED and not probe.sample.link_next
    if not is_file:
        _ask_for_everything(draft, probe)
    elif _is_datasettes_csv(probe) and probe.adopt(probe.params | {"_stream": "on"}):
        draft.set(("api", "params", "_stream"), "on", "without it, Datasette gives only the first rows")
    sample = probe.sample
    columns = columns_of(sample)
    if not columns:
        raise Refusal(f"{sample.content.url} lists no records to draft from; give a URL that has some")
    draft.keys["api"]["params"] |= probe.params
    _describe_format(draft, sample)
    if not is_file:
        _draft_paging(draft, probe)
        _draft_cursor(draft, probe, columns, given)
    if not draft.keys["api"]["params"]:
        del draft.keys["api"]["params"]
    if "last_seq" in sample.envelope:
        draft.set(("api", "deleted_if"), "deleted", "as CouchDB marks a deleted document")
    draft_key(draft, sample, columns, probe.later)
    draft_fields(draft, columns)
    draft.hints.append(
        "A field keeps its type and its first match. Without `fields`, columns widen with the data."
    )
    for column in columns:
        if column.name in ("deleted", "is_deleted", "origin_deleted_at"):
            draft.hints.append(f"If `{column.path}` marks deleted records, set it as `api.deleted_if`.")


def draft_fields(draft: Draft, columns: Sequence[SampledColumn]) -> None:
    draft.set(("fields",), {}, f"names and types from a sample of {len(columns[0].values)}")
    for column in columns:
        draft.set(("fields", column.name), column.settings, column.doubt)


def _is_datasette(sample: Sample) -> bool:
    return isinstance(sample.document, dict) and {"rows", "next"} <= sample.document.keys()


def _is_datasettes_csv(probe: Probe) -> bool:
    """Nothing in it says so but its plain type, and its twin in JSON."""
    is_plain = probe.sample.content.headers.get("Content-Type", "").startswith("text/plain")
    twin = (
        probe.at(probe.url.removesuffix("csv") + "json") if is_plain and probe.url.endswith(".csv") else None
    )
    return twin is not None and _is_datasette(twin)


def _ask_for_everything(draft: Draft, probe: Probe) -> None:
    """From the first page, with no filter by time, in large pages and in a stable order."""

    def adopt(extra: Params, why: str, at_least: int = 1) -> bool:
        extra = {name: value for name, value in extra.items() if name not in probe.params}
        adopted = bool(extra) and probe.adopt(probe.params | extra, at_least=at_least)
        for name in extra if adopted else ():
            draft.set(("api", "params", name), extra[name], why)
        return adopted

    kept = {name: value for name, value in probe.params.items() if not _is_position(name, value)}
    if kept != probe.params:
        probe.adopt(kept)
    sample = probe.sample
    if _is_datasette(sample):
        adopt({"_shape": "objects", "_size": "max"}, "Datasette: rows by column name, in its largest pages")
        return
    if "X-WP-Total" in sample.content.headers:
        adopt({"per_page": "100"}, "WordPress's largest page")
        if "orderby" not in probe.params:
            adopt({"orderby": "id", "order": "asc"}, "an order that edits do not disturb")
        return
    states = {str(record.get("state")) for record in sample.records if isinstance(record, dict)}
    if states == {"open"} or (not sample.records and probe.url.endswith(("/issues", "/pulls"))):
        adopt({"state": "all"}, "without it, a closed record would look deleted", max(1, len(sample.records)))
    served, total = len(probe.sample.records), find_total(probe.sample)
    has_more = probe.sample.link_next or (total and total[1] > served)
    if (
        has_more
        and served < _LARGE_PAGE
        and not any(snake_case(name) in SIZE_PARAMS for name in probe.params)
    ):
        any(adopt({name: str(_LARGE_PAGE)}, "it gave a larger page", served + 1) for name in SIZE_PARAMS[:3])


def _is_position(name: str, value: str | list[str]) -> bool:
    is_count = snake_case(name) in (*PAGE_PARAMS, *OFFSET_PARAMS) and str(value).isdigit() and len(value) < 8
    return is_count or bool(SINCE_PARAM.search(snake_case(name)))


def _describe_format(draft: Draft, sample: Sample) -> None:
    if sample.content.kind != "json":
        draft.set(("api", "format"), sample.content.kind)
    if sample.columns:
        draft.set(("api", "columns"), sample.columns, "the first row looks like a record, and no header")
    if sample.content.member and sample.content.kind == "xlsx":
        draft.set(
            ("api", "sheet"),
            sample.content.member,
            "the largest; no other sheet is read, unless a glob matches it",
        )
    elif sample.content.member:
        draft.set(("api", "member"), sample.content.member, "the largest file in the zip")
    if sample.records_path:
        draft.set(("api", "records"), sample.records_path, f"it held {count(len(sample.records), 'record')}")


def _draft_paging(draft: Draft, probe: Probe) -> None:
    if total := find_total(probe.sample):
        draft.set(("api", "total"), total[0], f"it said {total[1]}; a run that reads fewer is incomplete")
    if paging := guess_paging(probe):
        draft.keys["api"]["params"] |= paging.params
        draft.set(("api", "paginate"), paging.paginate, paging.why)
    else:
        draft.hints.append("No second page was found. If this API has pages, set `api.paginate`.")


def _draft_cursor(draft: Draft, probe: Probe, columns: Sequence[SampledColumn], given: Params) -> None:
    params = draft.keys["api"]["params"]
    typed = [name for name in given if SINCE_PARAM.search(snake_case(name))]
    column = change_time(columns)
    since = None
    if column:
        known = [f"{column.path}__gte"] if _is_datasette(probe.sample) else []
        known += ["modified_after"] if "X-WP-Total" in probe.sample.content.headers else []
        since = guess_since(probe, column, [*typed, *known])
    params |= {name: given[name] for name in typed}
    if not (column and since):
        field = column.name if column else "FIELD"
        draft.hints += [
            "Every run reads the whole listing. If the API can filter by time of change, add under `api`:",
            f'  params: {{PARAMETER: "${{since}}"}} and cursor: {{field: {field}}}',
        ]
        return
    draft.set(("api", "params", since.param), "${since}", "a future time brought no records")
    cursor = {"field": column.name} | ({} if since.format == "iso" else {"format": since.format})
    if since.start != DEFAULT_START:
        cursor["start"] = since.start.date().isoformat()
    draft.set(("api", "cursor"), cursor, "named like a time of change")
    if not since.total_follows:
        draft.keys["api"].pop("total", None)
    if since.param == "modified_after":
        draft.hints.append(
            "WordPress publishes a scheduled post without modifying it; `full_pass` finds those."
        )
