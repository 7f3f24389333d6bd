"""A draft must read the whole listing without being edited."""

import gzip
import io
import json
import zipfile
from datetime import datetime
from urllib.parse import urlencode

import pytest

from tests.support.server import Reply, Server

ITEMS = [
    {
        "id": n,
        "name": f"item {n}",
        "price": n + 0.5,
        "ok": n % 2 == 0,
        "updated_at": f"2024-03-{n:02}T08:00:00Z",
    }
    for n in range(1, 26)
]
TOKEN = "9c1f3e7a5b2d4c6e8f0a"


def ids(rows):
    return sorted(row["id"] for row in rows)


def paged(items, seen, size=10):
    page = int(seen.query.get("page", 1))
    return items[(page - 1) * size : page * size], page, page * size < len(items)


def by_next_url(seen):
    items, page, more = paged(ITEMS, seen)
    return {"count": 25, "next": f"/api?page={page + 1}" if more else None, "results": items}


def by_link_header(seen):
    items, page, more = paged(ITEMS, seen)
    return Reply(items, headers={"Link": f'</api?page={page + 1}>; rel="next"' if more else None})


def by_link_to_a_hidden_host(seen):
    items, page, more = paged(ITEMS, seen)
    return Reply(
        items, headers={"Link": f'<http://app.invalid/api?page={page + 1}>; rel="next"' if more else None}
    )


def by_url_in_a_header(seen):
    at = int(seen.query.get("_token", "t0")[1:])
    return Reply(ITEMS[at : at + 10], headers={"Next-Page": f"/api?_token=t{at + 10}" if at < 20 else None})


def by_token_in_a_header(seen):
    at = int(seen.query.get("cursor", "t0")[1:])
    return Reply(ITEMS[at : at + 10], headers={"X-Next-Cursor": f"t{at + 10}" if at < 20 else None})


def by_token(seen):
    at = int(seen.query.get("pageToken", "t0")[1:])
    return {"items": ITEMS[at : at + 10]} | ({"nextPageToken": f"t{at + 10}"} if at < 20 else {})


def by_nested_cursor(seen):
    at = int(seen.query.get("cursor", "t0")[1:])
    return {
        "data": {"things": ITEMS[at : at + 10]},
        "meta": {"next_cursor": f"t{at + 10}" if at < 20 else ""},
    }


def by_last_id(seen):
    at = int(seen.query.get("starting_after", 0))
    return {"object": "list", "data": ITEMS[at : at + 10], "has_more": at < 20}


def by_offset(seen):
    at = int(seen.query.get("offset", 0))
    return {"total": 25, "items": ITEMS[at : at + 10]}


def by_index_from_one(seen):
    at = int(seen.query.get("startIndex", 1))
    return {"totalResults": 25, "startIndex": at, "Resources": ITEMS[at - 1 : at + 9]}


def by_page_with_no_sign(seen):
    return paged(ITEMS, seen)[0]


def by_skip_with_no_sign(seen):
    return ITEMS[int(seen.query.get("skip", 0)) :][:10]


def by_page_from_zero(seen):
    page = int(seen.query.get("page", 0))
    return {"page": page, "total_pages": 3, "hits": ITEMS[page * 10 : page * 10 + 10]}


def by_next_page_number(seen):
    items, page, more = paged(ITEMS, seen)
    return {"next_page": page + 1 if more else None, "items": items}


def in_one_page(seen):
    return {"count": 25, "errors": [], "items": ITEMS}


@pytest.mark.parametrize(
    "api",
    [
        *(by_next_url, by_link_header, by_link_to_a_hidden_host, by_token, by_nested_cursor, by_last_id),
        *(
            by_url_in_a_header,
            by_token_in_a_header,
            by_offset,
            by_index_from_one,
            by_page_with_no_sign,
            by_skip_with_no_sign,
            by_page_from_zero,
            by_next_page_number,
            in_one_page,
        ),
    ],
)
def test_every_page_is_read(server, drafted, api):
    server.route("/api", api)
    source, rows = drafted(f"{server.url}/api")
    assert ids(rows) == list(range(1, 26))
    assert source.key == ("id",)
    assert [field.type for field in source.fields.values()] == [
        "integer",
        "text",
        "decimal",
        "boolean",
        "timestamp",
    ]
    assert source.api.cursor is None, "this API ignores every filter"


def test_a_url_copied_from_a_later_page_starts_at_the_first(server, drafted):
    server.route("/api", by_next_url)
    assert ids(drafted(f"{server.url}/api?page=3")[1]) == list(range(1, 26))


def test_a_listing_of_one_page_so_far_keeps_its_next(server, drafted):
    server.route("/api", {"next": None, "results": ITEMS})
    assert drafted(f"{server.url}/api")[0].api.paginate.next == "next"


@pytest.mark.parametrize("param", ["since", "updated_since", "updated_after", "updated_at__gte"])
def test_the_since_parameter_is_found_by_trying(server, drafted, project, param):
    def api(seen):
        if seen.query.keys() - {param}:
            return Reply({"error": "unknown parameter"}, 400)
        return [item for item in ITEMS if item["updated_at"] >= seen.query.get(param, "")]

    server.route("/api", api)
    source, rows = drafted(f"{server.url}/api")
    assert (source.api.params, source.api.cursor.field, len(rows)) == ({param: "${since}"}, "updated_at", 25)
    marked = [
        line.split(":")[0].strip() for line in source.path.read_text().splitlines() if "# guess" in line
    ]
    assert {param, "cursor", "key", "fields"} <= set(marked)


def test_a_filter_by_creation_is_not_taken_for_one_by_change(server, drafted):
    items = [item | {"created_at": "2020-01-01T00:00:00Z"} for item in ITEMS]
    server.route(
        "/api", lambda seen: [item for item in items if item["created_at"] >= seen.query.get("since", "")]
    )
    assert drafted(f"{server.url}/api")[0].api.cursor is None


@pytest.mark.parametrize(("changed", "has_cursor"), [("1999-01-01T00:00:00Z", True), (None, False)])
def test_a_cursor_hides_no_record_beyond_the_sample(server, drafted, changed, has_cursor):
    def api(seen):
        since = seen.query.get("since", "")
        found = [
            item
            for item in [*ITEMS, {"id": 26, "updated_at": changed}]
            if (item["updated_at"] or "") >= since
        ]
        return {"total": len(found), "items": paged(found, seen)[0]}

    server.route("/api", api)
    source, rows = drafted(f"{server.url}/api")
    assert (len(rows), source.api.cursor is not None) == (26, has_cursor)


def test_a_redirect_to_another_host_is_followed_only_when_allowed(server, recrawl, drafted):
    with Server(host="127.0.0.2") as storage:
        storage.route("/file", ITEMS)
        server.route("/api", Reply(status=302, headers={"Location": f"{storage.url}/file"}))
        assert f"--host {storage.host}" in recrawl("init", "things", f"{server.url}/api").err
        assert storage.log == []
        assert len(drafted(f"{server.url}/api", "--host", storage.host)[1]) == 25


def test_epoch_cursor_named_in_the_url(server, drafted):
    items = [{"id": n, "modified": 1_700_000_000 + n * 90_000} for n in range(5)]
    server.route(
        "/api", lambda seen: [i for i in items if i["modified"] >= int(seen.query.get("changed_since", 0))]
    )
    source, rows = drafted(f"{server.url}/api?changed_since=1700200000")
    assert (source.api.params, source.api.cursor.format, len(rows)) == (
        {"changed_since": "${since}"},
        "epoch",
        5,
    )


def test_gitea_style(server, drafted):
    user = {"id": 1, "login": "ann", "last_login": "0001-01-01T00:00:00Z"}
    extra = {"user": user, "labels": [], "milestone": None, "closed_at": None}
    issues = [item | extra | {"state": "closed" if item["id"] > 20 else "open"} for item in ITEMS]
    issues[-1] |= {"milestone": {"id": 3}, "labels": [{"id": 4}], "closed_at": "2024-04-01T00:00:00+02:00"}

    def api(seen):
        state, since = seen.query.get("state", "open"), seen.query.get("since", "")
        found = [
            issue for issue in issues if state in ("all", issue["state"]) and issue["updated_at"] >= since
        ]
        items, page, more = paged(found, seen, min(12, int(seen.query.get("limit", 5))))
        link = f'<{server.url}/issues?{urlencode(seen.query | {"page": page + 1})}>; rel="next"'
        return Reply(items, headers={"Link": link if more else None, "X-Total-Count": str(len(found))})

    server.route("/issues", api)
    source, rows = drafted(f"{server.url}/issues")
    assert source.api.params == {"state": "all", "limit": "100", "since": "${since}"}
    assert source.api.total == "header('X-Total-Count')"
    assert (len(rows), rows[-1]["user_login"], rows[-1]["milestone"]) == (25, "ann", {"id": 3})
    assert "user_last_login" not in source.fields


def test_wordpress_style(server, drafted):
    posts = [
        {
            "id": n,
            "modified": f"2024-03-{n:02}T17:00:00",
            "modified_gmt": f"2024-03-{n:02}T08:00:00",
            "title": {"rendered": f"Post {n}"},
            "tags": [n, 7],
            "_links": {"self": [{"href": "x"}]},
        }
        for n in range(1, 4)
    ]

    def api(seen):
        if int(seen.query.get("page", 1)) > 1:
            return Reply({"code": "rest_post_invalid_page_number"}, 400)
        found = [post for post in posts if post["modified_gmt"] > seen.query.get("modified_after", "")]
        return Reply(found, headers={"X-WP-Total": str(len(found)), "X-WP-TotalPages": "1"})

    server.route("/", api)
    source, rows = drafted(f"{server.url}/?rest_route=/wp/v2/posts")
    assert (source.api.paginate.next, source.api.params["modified_after"]) == ("link", "${since}")
    assert list(source.fields) == ["id", "modified_gmt", "title", "tags"]
    assert (rows[0]["title"], rows[0]["tags"]) == ("Post 1", [1, 7])
    assert datetime.fromisoformat(rows[0]["modified_gmt"]) == datetime.fromisoformat("2024-03-01T08:00:00Z")


def zipped(**files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name.replace("_", "."), text)
    return packed.getvalue()


CSV = "Item ID,Zip,Größe\n1,01234,1.5\n2,98765,2\n"
ROWS = [{"item_id": 1, "zip": "01234", "größe": 1.5}, {"item_id": 2, "zip": "98765", "größe": 2}]
XML = "".join(
    f"<row ItemID='{r['item_id']}'><Zip>{r['zip']}</Zip><Größe>{r['größe']}</Größe></row>" for r in ROWS
)
FILES = {
    "csv": CSV.encode(),
    "excel": ("\ufeffStock list;;\n;;\n" + CSV.replace(",", ";")).replace("\n", "\r\n").encode(),
    "tabs": CSV.replace(",", "\t").encode(),
    "gzip": gzip.compress(CSV.encode(), mtime=0),
    "zip": zipped(readme_txt="hello", stock_csv=CSV),
    "jsonl": "".join(json.dumps(row) + "\n" for row in ROWS).encode(),
    "by id": json.dumps({str(row["item_id"]): row for row in ROWS}).encode(),
    "arrays": json.dumps({"columns": list(ROWS[0]), "data": [list(row.values()) for row in ROWS]}).encode(),
    "xml": f"<list xmlns='urn:x'><made>today</made><rows>{XML}</rows></list>".encode(),
}


@pytest.mark.parametrize("form", FILES)
def test_files_in_any_form_give_the_same_rows(server, drafted, form):
    server.route("/stock", Reply(FILES[form], headers={"Content-Type": "application/octet-stream"}))
    source, rows = drafted(f"{server.url}/stock")
    assert rows == [row | {"source_url": f"{server.url}/stock"} for row in ROWS]
    assert source.key == ("item_id",)


def test_oai_pmh(server, drafted):
    def api(seen):
        page = int(seen.query.get("resumptionToken", 0))
        if page and "metadataPrefix" in seen.query:
            return Reply(b"<OAI-PMH><error code='badArgument'>exclusive</error></OAI-PMH>")
        records = "".join(
            f"<record><header><identifier>oai:{page}:{n}</identifier></header>"
            "<metadata><dc><creator>A</creator><creator>B</creator></dc></metadata></record>"
            for n in range(2)
        )
        token = f"<resumptionToken>{'' if page else 1}</resumptionToken>"
        return f"<OAI-PMH><ListRecords>{records}{token}</ListRecords></OAI-PMH>".encode()

    server.route("/oai", api)
    source, rows = drafted(f"{server.url}/oai?verb=ListRecords&metadataPrefix=oai_dc")
    assert [row[source.key[0]] for row in rows] == ["oai:0:0", "oai:0:1", "oai:1:0", "oai:1:1"]
    assert rows[0]["dc_creator"] == ["A", "B"]


def test_awkward_keys_stay_text_and_become_columns(server, drafted):
    keys = [
        "is_active",
        "a\nhook: os:system #",
        'it\'s "x"',
        "a.b",
        "A b",
        "a-b",
        "x" * 90,
        "1st",
        "",
        "no",
        "😀",
    ]
    server.route(
        "/api", [{"id": 1} | {key: f"value {at}" for at, key in enumerate(keys)} | {"${env.HOME}": 1}]
    )
    source, (row,) = drafted(f"{server.url}/api")
    assert source.hook is None
    assert list(row.values())[1:-1] == [f"value {at}" for at in range(len(keys))]
    assert row["origin_is_active"] == "value 0"


def test_records_without_an_id_are_hashed(server, drafted):
    server.route("/api", [{"city": city, "year": year} for city in "AB" for year in (1, 2)])
    source, rows = drafted(f"{server.url}/api")
    assert (source.hashed_key, len(rows)) == (True, 4)


def test_secrets_in_the_url_stay_out_of_files_and_output(server, recrawl, project, monkeypatch):
    def api(seen):
        signed = seen.query.get("api_key") == TOKEN and seen.query.get("client_secret") == TOKEN[::-1]
        return {"self": seen.target, "items": ITEMS} if signed else Reply("no", 401)

    server.route("/api", api)
    made = recrawl("init", "things", f"{server.url}/api?api_key={TOKEN}&kind=a&client_secret={TOKEN[::-1]}")
    written = "".join(path.read_text() for path in project.parents[1].rglob("*") if path.is_file())
    assert made.status == 0
    assert not any(secret in made.out + made.err + written for secret in (TOKEN, TOKEN[::-1]))
    assert "export AIRFLOW_CONN_THINGS=" in made.err and "export THINGS_CLIENT_SECRET=" in made.err
    monkeypatch.setenv("AIRFLOW_CONN_THINGS", json.dumps({"conn_type": "generic", "password": TOKEN}))
    monkeypatch.setenv("THINGS_CLIENT_SECRET", TOKEN[::-1])
    assert len(recrawl("preview", "things", "--json").lines) == 20


def test_signing_in_with_a_connection(server, recrawl, drafted, monkeypatch):
    server.route("/api", lambda seen: ITEMS if seen.headers.get("X-Key") == TOKEN else Reply("who?", 401))
    refused = recrawl("init", "things", f"{server.url}/api")
    assert refused.status == 1 and "--connection" in refused.err
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", json.dumps({"password": TOKEN}))
    assert len(drafted(f"{server.url}/api", "--connection", "shop", "--as", "header:X-Key")[1]) == 25


@pytest.mark.parametrize("style", ["login", "oauth2"])
def test_signing_in_for_a_token(server, drafted, monkeypatch, style):
    signed = f"Bearer {TOKEN}"
    server.route("/token", {"access_token": TOKEN})
    server.route(
        "/api", lambda seen: ITEMS if seen.headers.get("Authorization") == signed else Reply("", 403)
    )
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", json.dumps({"login": "ann", "password": "a-long-secret"}))
    source, rows = drafted(f"{server.url}/api", "--connection", "shop", "--as", f"{style}:{server.url}/token")
    assert (source.http.auth.as_, source.http.auth.token_url, len(rows)) == (style, f"{server.url}/token", 25)


@pytest.mark.parametrize(
    ("how", "advice"),
    [
        ("login", "--as login:TOKEN_URL"),
        ("header", "--as header:NAME"),
        ("jwt", "one of"),
        ("login:/t", "whole"),
    ],
)
def test_a_bad_way_to_sign_in_is_blamed_on_the_option(server, recrawl, how, advice):
    refused = recrawl("init", "things", f"{server.url}/api", "--connection", "shop", "--as", how)
    assert (refused.status, advice in refused.err, ".yml" in refused.err) == (2, True, False)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"items": []}, "no records"),
        (Reply("gone", 404), "404"),
        (b"", "empty"),
        (b'{"items": [', "cannot be read as json"),
        (b"%PDF-1.7", "not JSON"),
        (b"\x01\0\x02", "binary"),
        (CSV.encode("cp1252"), "`encoding`"),
        (CSV.encode("utf-16"), "`encoding`"),
        ({"error": "bad key"}, "bad key"),
        ([1, 2], "no objects"),
    ],
)
def test_nothing_to_draft_from_writes_nothing(server, recrawl, project, reply, cause):
    server.route("/api", reply)
    made = recrawl("init", "things", f"{server.url}/api")
    assert (made.status, cause in made.err, (project / "things.yml").exists()) == (1, True, False), made.err


@pytest.mark.parametrize("file", ["things.yml", "things.yaml"])
def test_never_overwrites(server, recrawl, project, file):
    (project / file).write_text("mine")
    assert recrawl("init", "things", server.url).status == 2
    assert ((project / file).read_text(), server.log) == ("mine", [])


@pytest.mark.parametrize("name", ["../up", "_defaults", "two words", "job_runs"])
def test_bad_names_are_refused_before_any_request(server, recrawl, name):
    assert (recrawl("init", name, server.url).status, server.log) == (2, [])


def test_without_arguments_only_scaffolds(recrawl, project, tmp_path):
    assert recrawl("init").status == 0
    dag, _ = sorted((tmp_path / "dags").iterdir())
    dag.write_text("mine")
    assert (recrawl("init").status, dag.read_text()) == (0, "mine")
    assert json.loads((project / "_schema.json").read_text()) == json.loads(recrawl("schema").out)


@pytest.mark.parametrize(("first", "records"), [("1,a.example", 4), ("2026-01-31,5", 4), ("country,2026", 3)])
def test_a_first_row_that_is_a_record_is_no_header(server, drafted, first, records):
    server.route("/top.csv", f"{first}\n2,b\n3,c\n4,d\n".encode())
    assert len(drafted(f"{server.url}/top.csv")[1]) == records


def test_the_count_of_a_django_listing_that_fits_one_page_is_its_total(server, drafted):
    server.route("/api", {"count": 25, "next": None, "previous": None, "results": ITEMS})
    assert drafted(f"{server.url}/api")[0].api.total == "count"


def test_json_server_is_asked_for_a_page_so_that_it_will_link(server, drafted):
    server.route("/api", Reply(ITEMS[:5], headers={"X-Total-Count": "5"}))
    api = drafted(f"{server.url}/api?_limit=10")[0].api
    assert (api.params["_page"], api.paginate.next) == ("1", "link")


def test_a_couchdb_feed_gets_its_mark_of_deletes(server, drafted):
    changes = [{"seq": 1, "id": "a"}, {"seq": 2, "id": "b", "deleted": True}, {"seq": 3, "id": "c"}]
    server.route("/db/_changes", {"results": changes, "last_seq": 3})
    assert drafted(f"{server.url}/db/_changes")[0].api.deleted_if == "deleted"


@pytest.mark.parametrize(("slot", "kind"), [("10:00-12:00", "text"), ("10:00:00-05:00", "timestamp")])
def test_a_span_of_hours_is_no_time_with_a_zone(server, drafted, slot, kind):
    server.route("/api", [{"id": 1, "slot": f"2026-01-01 {slot}"}])
    assert drafted(f"{server.url}/api")[0].fields["slot"].type == kind


def test_elasticsearch_is_paged_by_from(server, drafted):
    def search(seen):
        hits = [{"_id": item["id"], "_source": item} for item in ITEMS[int(seen.query.get("from", 0)) :][:10]]
        return {"timed_out": False, "hits": {"total": {"value": 25, "relation": "eq"}, "hits": hits}}

    server.route("/_search", search)
    source, rows = drafted(f"{server.url}/_search")
    assert (source.api.total, len(rows)) == ("hits.total.value", 25)


def test_a_leading_zero_far_down_a_file_keeps_its_column_text(server, drafted):
    server.route("/a.csv", ("id,branch\n" + "".join(f"{n},{14_000 - n:05}\n" for n in range(5000))).encode())
    assert drafted(f"{server.url}/a.csv")[0].fields["branch"].type == "text"
