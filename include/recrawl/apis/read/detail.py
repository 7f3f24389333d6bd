"""The second request that fills in a record of a listing."""

import copy
import re
from typing import Any

from recrawl.apis.read.answers import ask
from recrawl.apis.read.documents import names_in
from recrawl.apis.read.templates import detail_request
from recrawl.fetch.client import Client
from recrawl.records.cut_lists import plain_name
from recrawl.source import Source

GONE = (404, 410)
_FLAGS, _CODES = ("ok", "success"), ("code", "statuscode", "status")
ACCEPTED = 202
_OF_AN_ERROR = re.compile(r"ok|success|error[a-z]*|message|msg|(?:status)?code|status|details?|retryafter")


def with_detail(source: Source, client: Client, raw: Any, item: str | None) -> Any | None:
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
            if isinstance(detail, dict) and _is_an_error(source, detail):
                raise ValueError("it holds an error in place of a record")
            return _merged(raw, detail)


def _is_an_error(source: Source, detail: dict[str, Any]) -> bool:
    """Some APIs answer 200 whatever happens. A record may have an `error` of its own, which a field reads."""
    names = {plain_name(key): value for key, value in detail.items()}
    has_failed = names.get("error") or names.get("errors") or any(names.get(n) is False for n in _FLAGS)
    error_codes = [name for name in _CODES if names.get(name) in range(400, 600)]
    if not ((has_failed or error_codes) and all(map(_OF_AN_ERROR.fullmatch, names))):
        return False
    paths = (field.path or f'"{name}"' for name, field in source.layout.declared.items())
    own = (*_FLAGS, "error", "errors", *error_codes)
    return not any(plain_name(key) in own for path in paths for key in names_in(path))


def _merged(raw: Any, detail: Any) -> Any:
    if isinstance(detail, dict):
        return raw | detail if isinstance(raw, dict) else detail
    merged = copy.deepcopy(raw)
    replaced = {child.tag for child in detail}
    merged[:] = [child for child in merged if child.tag not in replaced] + list(detail)
    merged.attrib.update(detail.attrib)
    return merged
