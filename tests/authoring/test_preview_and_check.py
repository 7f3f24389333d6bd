from datetime import UTC, datetime, timedelta

from tests.support.server import Reply

GOOD = "api: {url: 'http://127.0.0.1/'}\nkey: id\nfields: {id: }\n"


def test_values_are_exact_and_rejections_explained(server, write, recrawl, tmp_path):
    tags = r'["a,b", "say \"hi\"", "back\\slash", "NULL", "{x}", "two\nlines"]'
    server.route("/", f'[{{"id": 1, "sum": 12345678901234567.89, "tags": {tags}}}, {{"id": "x"}}]'.encode())
    fields = "{id: {type: integer}, sum: {type: decimal}, tags: {many: true}}"
    write(f"api: {{url: {server.url}}}\nkey: id\nfields: {fields}")
    shown = recrawl("preview", "things", "--json")
    assert '"sum": 12345678901234567.89' in shown.out
    assert shown.lines[0]["tags"] == ["a,b", 'say "hi"', "back\\slash", "NULL", "{x}", "two\nlines"]
    assert "1 rejected: id:" in shown.err and '{"id":"x"}' in shown.err
    assert not (tmp_path / ".recrawl" / "postgres").exists()


def test_windows_come_newest_first_and_are_cached(server, write, recrawl):
    changed = (datetime.now(UTC) - timedelta(days=3)).strftime("%Y-%m-%dT%H:%M:%SZ")
    server.route("/", lambda seen: [{"id": 1}] if seen.query["from"] <= changed <= seen.query["to"] else [])
    write(f"""
        api:
          url: {server.url}
          params: {{from: "${{since}}", to: "${{until}}"}}
          cursor: {{window: 1d}}
        key: id
        fields: [id]
    """)
    assert len(recrawl("preview", "things", "--json").lines) == 1
    requests = len(server.log)
    assert len(recrawl("preview", "things", "--json").lines) == 1
    assert len(server.log) == requests < 20


def test_each_takes_another_sources_preview_and_details_stop_at_the_limit(server, write, recrawl):
    server.route("/teams", [{"id": "red"}, {"id": "blue"}])
    server.route("/members", lambda seen: [{"id": f"{seen.query['team']}{n}"} for n in (1, 2)])
    server.fallback = lambda seen: {"name": seen.path[1:].upper()}
    write(f"api: {{url: {server.url}/teams}}\nkey: id\nfields: [id]", "teams")
    write(f"""
        api:
          url: {server.url}/members?team=${{item}}
          each: {{source: teams, field: id}}
          detail: {server.url}/${{record.id}}
        key: id
        fields: [id, name]
    """)
    assert [row["name"] for row in recrawl("preview", "things", "--json", "--limit", "3").lines] == [
        "RED1",
        "RED2",
        "BLUE1",
    ]
    assert not server.seen("/blue2")


def test_preview_shows_the_start_of_an_unexpected_answer(server, write, recrawl):
    server.route("/", Reply("<html>Please log in</html>"))
    write(f"api: {{url: {server.url}}}\nkey: id\nfields: [id]")
    shown = recrawl("preview", "things")
    assert (shown.status, "Please log in" in shown.err) == (1, True)


def test_check_reports_every_bad_file_and_makes_no_database(write, recrawl, tmp_path):
    write(GOOD, "good")
    write(GOOD + "shedule: 1h", "typo")
    write(GOOD + "hook: no_such_module:clean", "hooked")
    write(GOOD.replace("{id: }", "\n  id:\n  n: {type: integer, default: many}"), "mistyped")
    checked = recrawl("check")
    assert (checked.status, checked.out) == (
        2,
        "good: ok\nhooked: invalid\nmistyped: invalid\ntypo: invalid\n",
    )
    for place in (
        "typo.yml:4: ",
        "hooked.yml:4: hook",
        "mistyped.yml:5: fields.n.default",
        "good.yml:1: nobody",
    ):
        assert place in checked.err
    assert recrawl("check", "good").status == 0
    assert not (tmp_path / ".recrawl").exists()


def test_check_with_no_files_or_a_wrong_name(write, recrawl):
    assert recrawl("check").status == 2
    write(GOOD)
    assert "did you mean `things`?" in recrawl("check", "thing").err


def test_check_says_what_the_next_run_will_do(server, write, recrawl, database_url, monkeypatch):
    monkeypatch.setenv("RECRAWL_DATABASE_URL", database_url)
    server.route("/", [{"id": 1, "name": "a"}])
    write(f"api: {{url: {server.url}}}\nkey: id\nfields: [id]")
    assert recrawl("run", "things").status == 0
    assert recrawl("check").out == "things: ok\n"
    write(f"api: {{url: {server.url}}}\nkey: id\nfields: [id, name]")
    assert "again" in recrawl("check").out
