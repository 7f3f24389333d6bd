"""The second request that fills in a record of a listing."""

import copy
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from recrawl.apis.read.answers import ask
from recrawl.apis.read.documents import names_in
from recrawl.apis.read.templates import detail_request
from recrawl.fetch.client import Client
from recrawl.records.cut_lists import plain_name
from recrawl.records.raw import is_element
from recrawl.source import Field, Source

GONE = (404, 410)
ACCEPTED = 202
# Names are compared in lower case, by their letters alone.
_OF_AN_ERROR = re.compile(
    r"ok|success|err[a-z]*|message|msg|(?:status)?code|status|details?|retryafter|response|reason|note|information"
    r"|(?:request|trace)id"
)
_MESSAGES = ("message", "msg", "detail", "note", "information")
_COMPLAINT = re.compile(r"err(?:ors?|code|ormessage)")


def with_detail(
    source: Source, client: Client, raw: Any, item: str | None, *, has_row: bool = False
) -> Any | None:
    """The record with its detail merged over it, or None if it is gone. Raises Paused or BadAnswer."""
    assert source.api and source.api.detail
    request = detail_request(source, raw, item)
    if request is None:
        return raw  # Without its key it is quarantined, and so costs no other record.
    with ask(source, client, request) as answer:
        if answer.response.status in GONE and not answer.rule:
            return None
        answer.check()
        if answer.response.status == ACCEPTED and not answer.rule:
            raise answer.refusal("so it is not ready; a rule with `then: retry` waits for it")
        if answer.is_empty:
            return raw  # Having no detail is no evidence of a delete.
        with answer.blamed():
            detail = answer.document.record(source.api.detail.records)
            if isinstance(detail, dict) and _is_an_error(source, detail, has_row):
                raise ValueError("it holds an error in place of a record")
            return _merged(raw, detail, is_record=True)


def _is_an_error(source: Source, detail: dict[str, Any], has_row: bool) -> bool:
    """Some APIs answer 200 whatever happens. A record may have an `error` of its own, which a field reads."""
    said = {plain_name(key): value for key, value in detail.items() if value is not None}
    if not (said and all(map(_OF_AN_ERROR.fullmatch, said))):
        return False
    failures = {name for name, value in said.items() if _tells_of_failure(name, value)}
    if failures and said != {"status": "error"}:  # Alone, that is a job's own state.
        return failures.isdisjoint(_keys_read(source.layout.declared))
    may_be_new_column = source.adds_fields and not has_row
    if source.hook or may_be_new_column or not any(isinstance(said.get(name), str) for name in _MESSAGES):
        return False
    return said.keys().isdisjoint({*_keys_read(source.fields), *map(plain_name, source.children)})


def _tells_of_failure(name: str, value: Any) -> bool:
    if name in ("ok", "success"):
        return value is False
    if name in ("code", "statuscode", "status"):
        return value in range(400, 600) or value in ("error", "fail")
    return bool(_COMPLAINT.fullmatch(name) and value)


def _keys_read(fields: Mapping[str, Field]) -> set[str]:
    return {plain_name(key) for name, field in fields.items() for key in names_in(field.path or f'"{name}"')}


def _merged(raw: Any, detail: Any, *, is_record: bool = False) -> Any:
    """At every depth, as the listing may show parts of an object that the detail leaves out."""
    if isinstance(raw, dict) and isinstance(detail, dict):
        return raw | {key: _merged(raw.get(key), value) for key, value in detail.items()}
    if not (is_element(raw) and is_element(detail)):
        return detail
    merged = copy.deepcopy(detail)
    merged.attrib.update(dict(raw.attrib) | dict(detail.attrib))
    if is_record or _is_a_group(detail):
        listed, given = Counter(child.tag for child in raw), Counter(child.tag for child in detail)
        merged.tag, merged.text = raw.tag, raw.text
        merged[:] = [copy.deepcopy(child) for child in raw if child.tag not in given] + [
            _merged(raw.find(child.tag), child) if listed[child.tag] == given[child.tag] == 1 else child
            for child in merged
        ]
    return merged


def _is_a_group(element: Any) -> bool:
    """Not so a text with markup in it."""
    texts = (element.text, *(child.tail for child in element))
    return len(element) > 0 and not any(text and text.strip() for text in texts)
