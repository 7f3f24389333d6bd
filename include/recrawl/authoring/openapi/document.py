"""An OpenAPI 3 or Swagger 2 document, as far as its GET requests go. Pure."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

import yaml

from recrawl.authoring.content import Refusal
from recrawl.records.json import loads
from recrawl.urls import resolve

Schema = dict[str, Any]
PATH_PARAMETER = re.compile(r"\{([^{}]+)\}")

_MOST_HOPS = 20


class Endpoint(NamedTuple):
    path: str
    query: dict[str, Schema]  # each parameter's schema, with `required` as the parameter has it
    answer: Schema
    has_link_header: bool

    @property
    def variables(self) -> list[str]:
        return PATH_PARAMETER.findall(self.path)


class ApiDescription:
    def __init__(self, body: bytes) -> None:
        try:
            is_json = body.lstrip().startswith(b"{")
            root = loads(body) if is_json else yaml.load(body, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        except (ValueError, yaml.YAMLError) as error:
            raise Refusal(f"the OpenAPI document cannot be read: {error}") from None
        self._root = _mapping(root)

    def base_url(self, found_at: str) -> str:
        if servers := self._root.get("servers"):
            values = _mapping(_mapping(servers[0]).get("variables"))
            template = str(_mapping(servers[0]).get("url", "/"))
            url = PATH_PARAMETER.sub(lambda name: str(_mapping(values.get(name[1])).get("default")), template)
        else:
            host = f"//{self._root['host']}" if self._root.get("host") else ""
            url = f"{host}{self._root.get('basePath', '/')}"
        return resolve(url, found_at)

    def endpoints(self) -> Iterator[Endpoint]:
        for path, item in _mapping(self._root.get("paths")).items():
            shared = self._followed(item)
            get = _mapping(shared.get("get"))
            answers = {str(status): answer for status, answer in _mapping(get.get("responses")).items()}
            if "200" not in answers or get.get("deprecated"):
                continue
            parameters = map(
                self._followed, [*(shared.get("parameters") or ()), *(get.get("parameters") or ())]
            )
            query = {
                str(each.get("name")): self.resolved(each.get("schema", each))
                | {"required": each.get("required")}
                for each in parameters
                if each.get("in") == "query"
            }
            answer = self._followed(answers["200"])
            bodies = [body for kind, body in _mapping(answer.get("content")).items() if "json" in kind]
            schema = self.resolved(_mapping([*bodies, answer][0]).get("schema"))
            headers = [str(name).lower() for name in _mapping(answer.get("headers"))]
            yield Endpoint(str(path), query, schema, "link" in headers)

    def properties(self, schema: Schema) -> dict[str, Schema]:
        return {str(name): self.resolved(each) for name, each in _mapping(schema.get("properties")).items()}

    def resolved(self, schema: Any, hops: int = 3) -> Schema:
        """With references followed, `allOf` merged, and of a value that may be null, the other choice."""
        found = self._followed(schema)
        if isinstance(found.get("type"), list):
            found = found | {"type": next((kind for kind in found["type"] if kind != "null"), None)}
        choices = [
            each for each in found.get("anyOf") or found.get("oneOf") or () if each != {"type": "null"}
        ]
        merged: Schema = {}
        for part in [*(found.get("allOf") or ()), *choices[:1]] if hops else ():
            inner = self.resolved(part, hops - 1)
            properties = _mapping(merged.get("properties")) | _mapping(inner.get("properties"))
            merged |= inner | {"properties": properties}
        properties = _mapping(merged.get("properties")) | _mapping(found.get("properties"))
        return merged | found | {"properties": properties}

    def _followed(self, node: Any) -> Schema:
        """References to other files are not followed, and give nothing."""
        for _ in range(_MOST_HOPS):
            if not (reference := _mapping(node).get("$ref")):
                return _mapping(node)
            node = self._root if str(reference).startswith("#/") else None
            for key in unquote(str(reference)).split("/")[1:]:
                node = _mapping(node).get(key.replace("~1", "/").replace("~0", "~"))
        return {}


def _mapping(value: Any) -> Schema:
    return value if isinstance(value, dict) else {}
