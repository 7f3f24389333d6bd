"""`init` from an OpenAPI document."""

import pytest
import yaml

from recrawl.authoring.openapi.document import ApiDescription
from recrawl.authoring.openapi.listings import as_listing, key_of, paging_of
from recrawl.source import load_sources
from tests.support.server import Reply

TEXT, NUMBER, TIME = {"type": "string"}, {"type": "integer"}, {"type": "string", "format": "date-time"}


def thing(**properties):
    return {"type": "object", "properties": properties}


def many(name):
    return {"type": "array", "items": {"$ref": f"#/components/schemas/{name}"}}


def get(schema, **query):
    parameters = [{"name": name, "in": "query", "schema": each} for name, each in query.items()]
    answer = {"content": {"application/json": {"schema": schema}}}
    return {"get": {"parameters": parameters, "responses": {200: answer}}}


def document(paths):
    schemas = {
        "Project": thing(id=NUMBER, name=TEXT, owner=thing(login=TEXT)),
        "Ticket": {
            "allOf": [thing(id=NUMBER, number=NUMBER), thing(updated_at={"anyOf": [TIME, {"type": "null"}]})]
        },
        "Label": thing(slug=TEXT, color=TEXT),
    }
    root = {
        "openapi": "3.1.0",
        "servers": [{"url": "/v1"}],
        "paths": paths,
        "components": {"schemas": schemas},
    }
    return yaml.safe_dump(root, sort_keys=False).encode()


PATHS = {
    "/projects/{owner}/{project}/tickets/{index}/labels": get(many("Label")),
    "/projects/{owner}/{project}/tickets": get(many("Ticket"), since=TIME, state={"enum": ["open", "all"]}),
    "/projects/{owner}/{project}": get({"$ref": "#/components/schemas/Project"}),
    "/projects/search": get(
        thing(data=many("Project"), next={"type": "string", "format": "uri"}, count=NUMBER)
    ),
    "/admin/labels": get(many("Label")),
    "/teams/{id}/labels": get(many("Label")),
}


@pytest.fixture
def service(server):
    server.route("/openapi.yaml", document(PATHS))
    project = {"id": 7, "name": "app", "owner": {"login": "acme"}}
    server.route("/v1/projects/search", {"data": [project], "next": None, "count": 1})
    server.route(
        "/v1/projects/acme/app/tickets", [{"id": 90, "number": 1, "updated_at": "2026-01-01T00:00:00Z"}]
    )
    server.route("/v1/projects/acme/app/tickets/1/labels", [{"slug": "bug", "color": "red"}])
    server.route("/v1/admin/labels", Reply("no", 403))
    return server


def test_each_listing_becomes_a_stream_with_its_key_paging_cursor_and_parent(service, recrawl):
    made = recrawl("init", "hub", f"{service.url}/openapi.yaml")
    assert made.status == 0, made.err
    projects, tickets, labels = load_sources("hub")
    assert (projects.api.records, projects.api.paginate.next, projects.api.total) == ("data", "next", "count")
    assert tickets.api.params == {"state": "all", "since": "${since}"}
    assert (tickets.parent, tickets.api.cursor.field) == (projects.name, "updated_at")
    assert labels.key == ("parent_owner", "parent_project", "parent_index", "slug")
    (row,) = recrawl("preview", labels.name, "--json").lines
    assert [row[name] for name in labels.key] == ["acme", "app", 1, "bug"]
    assert "# Left out /admin/labels: " in made.out
    assert "# Left out /teams/{id}/labels: no listing gives /teams/{id}" in made.out


def test_an_api_that_needs_a_login_is_drafted_from_the_document_alone(server, recrawl):
    server.route("/openapi.yaml", document(PATHS))
    server.fallback = lambda seen: Reply("no", 401)
    made = recrawl("init", "hub", f"{server.url}/openapi.yaml")
    assert (len(load_sources("hub")), len(server.log)) == (4, 2)
    assert "needs a login" in made.out


def test_what_a_listing_answers_counts_for_more_than_its_description(server, recrawl):
    listing = get(thing(items=many("Label"), count=NUMBER), offset=NUMBER)
    server.route("/openapi.yaml", document({"/labels": listing, "/tags": listing, "/marks": listing}))
    server.route("/v1/labels", {"items": [{"slug": "bug"}], "count": 40})
    server.route("/v1/tags", {"results": [{"slug": "bug"}]})
    server.route("/v1/marks", {"items": None, "count": 0})
    made = recrawl("init", "hub", f"{server.url}/openapi.yaml")
    assert {each.name: each.api.total for each in load_sources("hub")} == {
        "hub_labels": "count",
        "hub_marks": None,
    }
    assert "Left out /tags: its answer is not the list" in made.out


def test_a_document_without_listings_is_refused(server, recrawl):
    server.route("/openapi.yaml", document({}))
    made = recrawl("init", "hub", f"{server.url}/openapi.yaml")
    assert made.status == 1
    assert "describes no listing" in made.err


@pytest.mark.parametrize(
    ("around", "query", "paginate", "params"),
    [
        (
            {},
            {"offset": NUMBER, "limit": {"maximum": 50}},
            {"counter": {"step": "records"}},
            {"offset": "${page}", "limit": 50},
        ),
        ({}, {"page": {"default": 0}}, {"counter": {"start": 0}}, {"page": "${page}"}),
        ({"nextPageToken": TEXT}, {"pageToken": TEXT}, {"token": "nextPageToken"}, {"pageToken": "${page}"}),
        (
            {"meta": thing(next_cursor=TEXT)},
            {"cursor": TEXT},
            {"token": "meta.next_cursor"},
            {"cursor": "${page}"},
        ),
        ({}, {"per_page": NUMBER}, None, {"per_page": 100}),
        ({}, {}, None, None),
    ],
)
def test_paging_is_read_from_the_parameters_and_the_envelope(around, query, paginate, params):
    api = ApiDescription(document({"/labels": get(thing(items=many("Label"), **around), **query)}))
    keys = paging_of(as_listing(api, next(api.endpoints())))
    assert (keys.get("paginate"), keys.get("params")) == (paginate, params)


def test_a_link_header_is_drafted_where_the_document_names_it():
    listing = get(many("Label"), per_page=NUMBER)
    listing["get"]["responses"][200]["headers"] = {"Link": {"schema": TEXT}}
    api = ApiDescription(document({"/labels": listing}))
    assert paging_of(as_listing(api, next(api.endpoints())))["paginate"] == {"next": "link"}


def test_a_listing_that_wants_another_login_does_not_keep_the_rest_from_being_tried(
    service, recrawl, monkeypatch
):
    monkeypatch.setenv("AIRFLOW_CONN_HUB", '{"password": "a-token-for-most-of-it"}')
    service.route("/v1/admin/labels", Reply("no", 401))
    service.route(
        "/v1/projects/acme/app/tickets",
        Reply("[]", 200, {"X-Total-Count": "0", "Content-Type": "application/json"}),
    )
    made = recrawl("init", "hub", f"{service.url}/openapi.yaml", "--connection", "hub")
    assert "# Left out /admin/labels: " in made.out
    assert "Not every stream was tried" not in made.out
    assert load_sources("hub")[1].api.total == "header('X-Total-Count')"


def test_credentials_that_are_refused_at_once_are_named_as_the_cause(server, recrawl, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_HUB", '{"password": "a-token-that-is-wrong"}')
    server.route("/openapi.yaml", document(PATHS))
    server.fallback = lambda seen: Reply("no", 401)
    made = recrawl("init", "hub", f"{server.url}/openapi.yaml", "--connection", "hub")
    assert (len(load_sources("hub")), len(server.log)) == (4, 2)
    assert "the secret was sent as `bearer` and refused" in made.out


def test_a_field_that_is_named_after_its_listing_is_the_key():
    emails = {"type": "array", "items": thing(primary={"type": "boolean"}, email=TEXT)}
    api = ApiDescription(document({"/user/emails": get(emails)}))
    assert key_of(as_listing(api, next(api.endpoints())), None) == "email"


UNDESCRIBED = get(thing(items={"type": "array", "items": {"type": "object"}}), updated_since=TIME)


def test_records_that_the_document_does_not_describe_are_drafted_from_a_sample(server, recrawl):
    server.route(
        "/openapi.yaml", document({"/orders": UNDESCRIBED, "/orders/{id}/labels": get(many("Label"))})
    )
    rows = [{"id": 7, "updated_at": None}, {"id": 8, "updated_at": "2026-01-01T10:00:00Z"}]
    server.route("/v1/orders", {"items": rows})
    server.route("/v1/orders/7/labels", [])
    recrawl("init", "hub", f"{server.url}/openapi.yaml")
    orders, labels = load_sources("hub")
    assert (orders.key, orders.fields["id"].type, orders.api.cursor.field) == (
        ("id",),
        "integer",
        "updated_at",
    )
    assert labels.parent == "hub_orders"


@pytest.mark.parametrize(
    ("endpoint", "why"),
    [
        (UNDESCRIBED, "Left out /orders: the document does not describe its records, and no sample"),
        (get({}), "No GET is described as giving a list of objects"),
    ],
)
def test_a_document_without_a_usable_listing_is_refused_with_the_reason(server, recrawl, endpoint, why):
    server.route("/openapi.yaml", document({"/orders": endpoint}))
    server.route("/v1/orders", {"items": []})
    assert why in recrawl("init", "hub", f"{server.url}/openapi.yaml").err
