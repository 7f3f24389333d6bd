"""One file or stream, over the folder's defaults and the environment, to a `Source`."""

import re
from collections.abc import Mapping
from dataclasses import replace

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from recrawl.source.checks.whole_file import problems_of, warnings_of
from recrawl.source.document import Node
from recrawl.source.environment import Environment, text_of
from recrawl.source.merging import stacked
from recrawl.source.model import Provenance, Source
from recrawl.source.placeholders import PLACEHOLDER
from recrawl.source.problems import Problem, SourceError, dotted
from recrawl.source.shapes import Shape, with_shape
from recrawl.source.streams import layers_of

_MOST_SHOWN = 20
_LONGEST_LINE = 600
_FIXES = {
    "bool_parsing": "expected true or false",
    "bool_type": "expected true or false",
    "int_parsing": "expected a whole number, such as 10",
    "int_parsing_size": "expected a smaller number",
    "int_type": "expected a whole number, such as 10",
    "dict_type": "expected `name: value` pairs",
    "missing": "is required; add it",
    "too_short": "is empty; list at least one value",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
}


def load(document: Node, defaults: Node | None, stream: str | None = None) -> Source:
    path = document.place.path
    root = _with_whole_urls(stacked(defaults or Node({}, document.place), *layers_of(document, stream)))
    environment = Environment()
    given = environment.expand(root)
    if environment.unset:
        raise SourceError(_report(environment.unset, root, {}))
    try:
        source = Source.model_validate(given)
    except ValidationError as error:
        # A union reports each of its arms, but a duration is read before that arm is tried.
        faults = [_problem(fault) for fault in error.errors() if fault["type"] != "time_delta_type"]
        raise SourceError(_report(faults, root, environment.used)) from None
    origin = Provenance(path, stream, root, environment.used, environment.templates)
    source.loaded_from(origin)
    source = with_shape(source, Shape())

    def is_own(problem: Problem) -> bool:
        return root.place_of(problem.at).path == path

    if problems := list(problems_of(source, is_own)):
        raise SourceError(_report(problems, root, environment.used))
    warnings = (_line(problem, root, environment.used) for problem in warnings_of(source) if is_own(problem))
    source.loaded_from(replace(origin, warnings=tuple(warnings)))
    return source


def _with_whole_urls(root: Node) -> Node:
    """Joins `api.base_url` as it was typed, so that text from the environment is still known as such."""
    if (api := root.keys.get("api")) is None or not re.match("https?://", text_of(api.keys.get("base_url"))):
        return root
    base = str(api.keys["base_url"].value).rstrip("/")

    def joined(url: Node) -> Node:
        text = text_of(url)
        # A lone placeholder may hold a whole URL, so it is resolved when it has its value.
        if not text or re.match("https?://", text, re.IGNORECASE) or PLACEHOLDER.fullmatch(text):
            return url
        return Node(f"{base}/{str(url.value).lstrip('/')}", url.place)

    def with_url(section: Node) -> Node:
        return section.updated(url=joined(section.keys["url"])) if "url" in section.keys else section

    if detail := api.keys.get("detail"):
        api = api.updated(detail=with_url(detail) if detail.keys else joined(detail))
    for name, keys in (("job", ("url", "status")), ("without_range", ("url",)), ("each", ("index",))):
        if (section := api.keys.get(name)) and (urls := [key for key in keys if key in section.keys]):
            api = api.updated(**{name: section.updated(**{key: joined(section.keys[key]) for key in urls})})
    return root.updated(api=with_url(api))


def _problem(error: ErrorDetails) -> Problem:
    context = error.get("ctx", {})
    # pydantic names the arm of a union in the location, as `tuple[...]` or `function-...[...]`.
    at = [key for key in error["loc"] if not re.match(r"(tuple|function-\w+)\[", str(key))]
    if isinstance(cause := context.get("error"), Problem):
        return Problem(str(cause), *at, *cause.at)
    fix = _FIXES.get(error["type"])
    return Problem(fix.format(**context) if fix else error["msg"], *at)


def _report(problems: list[Problem], root: Node, env: Mapping[str, str]) -> str:
    problems = sorted(problems, key=lambda problem: root.place_of(problem.at))
    lines = list(dict.fromkeys(_line(problem, root, env) for problem in problems[:_MOST_SHOWN]))
    if len(problems) > _MOST_SHOWN:
        lines.append(f"{root.place.path}: and {len(problems) - _MOST_SHOWN} more")
    return "\n".join(lines)


def _line(problem: Problem, root: Node, env: Mapping[str, str]) -> str:
    message = str(problem)
    for name, value in sorted(env.items(), key=lambda item: -len(item[1])):
        if len(value.strip()) >= 4:
            message = message.replace(value.strip(), f"${{env.{name}}}")
    message = " ".join((f"{dotted(problem.at)}: {message}" if problem.at else message).splitlines())
    if len(message) > _LONGEST_LINE:
        message = f"{message[: _LONGEST_LINE // 2]} ... {message[-_LONGEST_LINE // 2 :]}"
    return f"{root.place_of(problem.at)}: {message}"
