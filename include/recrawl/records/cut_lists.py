"""Whether a list within a record says that it is only a first page, as `lines.has_more` does."""

import re
from typing import Any

# Names are compared in lower case, by their letters alone.
MORE = re.compile(
    r"has(?:more|next)(?:pages?|results|items)?|more(?:results|items)?|(?:is)?truncated|exceededtransferlimit"
)
_COUNT = re.compile(r"total(?:count|results|records|elements)")
# A bare `total` may be money, unless one of these is beside it.
_PAGING = frozenset(["maxresults", "startat", "perpage", "offset"])
# A filter or a slice asks for a part anyway. Beside a list at the top, such keys may be about anything.
_IN_A_WRAPPER = re.compile(r"(?P<wrapper>\w+(?:\.\w+)*)\.\w+(?:\[\*?\](?:\.node)?)?")


def wrapper_in(path: str) -> str | None:
    found = _IN_A_WRAPPER.fullmatch(path)
    return found["wrapper"] if found else None


def key_that_says_more(wrapper: Any, items: int) -> str | None:
    if not isinstance(wrapper, dict):
        return None
    names = {re.sub("[^a-z]", "", str(key).lower()): key for key in wrapper}
    for name, key in names.items():
        value = wrapper[key]
        if name == "pageinfo" and (inner := key_that_says_more(value, items)):
            return f"{key}.{inner}"
        is_count = _COUNT.fullmatch(name) or (name == "total" and not _PAGING.isdisjoint(names))
        if (value is True and MORE.fullmatch(name)) or (is_count and type(value) is int and value > items):
            return str(key)
    return None
