"""GitHub's issues, through REST and through GraphQL."""

import math
from urllib.parse import urlencode

import pytest

from tests.support.server import Reply
from tests.support.services import SECRET, ago, opaque, opened, zulu

pytestmark = pytest.mark.slow


class GitHub:
    def __init__(self, url):
        self.url = url
        self.quota = math.inf
        self.times_out = False
        self.issues = {}
        for number in range(1, 421):
            # More than a page of pull requests in a row.
            self.save(number, ago(days=500 - number), pull=110 <= number < 330)

    def save(self, number, updated, *, pull=False, state="open"):
        self.issues[number] = {
            "id": 3_000_000_000 + number,
            "number": number,
            "title": f"Issue {number} is {state}",
            "state": state,
            "user": {"login": f"user{number}"} if number % 50 else None,
            "labels": [{"name": "bug"}, {"name": "area: api, cli"}][: number % 3],
            "updated_at": zulu(updated),
            "closed_at": zulu(updated) if state == "closed" else None,
        } | ({"pull_request": {"url": "..."}} if pull else {})

    def only_issues(self):
        return [issue for _, issue in sorted(self.issues.items()) if "pull_request" not in issue]

    def rows(self):
        return [
            (each["number"], each["title"], each["state"], (each["user"] or {}).get("login"))
            for each in self.only_issues()
        ]

    def rest(self, seen):
        if seen.headers.get("Authorization") != f"Bearer {SECRET}":
            return Reply({"message": "Bad credentials"}, 401)
        self.quota -= 1
        if self.quota < 0:
            return Reply({"message": "API rate limit exceeded for user ID 1."}, 403)
        query = seen.query
        found = [
            issue
            for issue in self.issues.values()
            if issue["updated_at"] >= query.get("since", "")
            and query.get("state", "open") in ("all", issue["state"])
        ]
        order = "updated_at" if query.get("sort") == "updated" else "number"
        found.sort(key=lambda issue: issue[order], reverse=query.get("direction") != "asc")
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        pages = {"prev": page - 1, "next": page + 1 if page * size < len(found) else 0}
        links = [
            f'<{self.url}/repositories/33884891/issues?{urlencode(query | {"page": to})}>; rel="{relation}"'
            for relation, to in pages.items()
            if to
        ]
        return Reply(found[(page - 1) * size :][:size], headers={"Link": ", ".join(links) or None})

    def graphql(self, seen):
        if seen.method != "POST" or seen.headers.get("Authorization") != f"Bearer {SECRET}":
            return Reply({"message": "Bad credentials"}, 401)
        self.quota -= 1
        if self.quota < 0:
            return {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}
        assert "issues(first: 100, after: $after, filterBy: {since: $since})" in seen.json()["query"]
        variables = seen.json()["variables"]
        after = opened(variables["after"]) if variables.get("after") is not None else 0
        found = [
            each
            for each in self.only_issues()
            if each["number"] > after and each["updated_at"] >= variables["since"]
        ]
        nodes = [
            {"id": f"I_{each['id']}", "number": each["number"], "title": each["title"]}
            | {"state": each["state"].upper(), "updatedAt": each["updated_at"], "author": each["user"]}
            for each in found[:100]
        ]
        info = {"hasNextPage": len(found) > 100, "endCursor": opaque(nodes[-1]["number"]) if nodes else None}
        answer = {"data": {"repository": {"issues": {"pageInfo": info, "nodes": nodes}}}}
        if self.times_out and after:
            del nodes[1:]
            answer["errors"] = [{"message": "Something went wrong while executing your query."}]
        return answer


COLUMNS = "number, title, lower(state), author"
BOTH = pytest.mark.parametrize("name", ["github_issues", "graphql"])


@pytest.fixture
def github(server):
    github = GitHub(server.url)
    server.route("/repos/apache/airflow/issues", github.rest)
    server.route("/repositories/33884891/issues", github.rest)
    server.route("/graphql", github.graphql)
    return github


@BOTH
def test_issues(recipe, github, server, name):
    issues = recipe(name)
    issues.run()
    assert issues.rows(COLUMNS) == github.rows()

    github.save(7, ago(seconds=5), state="closed")
    github.save(421, ago(seconds=5))
    server.log.clear()
    issues.run()
    assert issues.rows(COLUMNS) == github.rows()
    assert len(server.log) == 1

    del github.issues[3]
    issues.two_full_passes()
    assert issues.rows(COLUMNS) == github.rows()
    if name == "github_issues":
        assert issues.rows("number, labels")[1] == (2, ["bug", "area: api, cli"])


@BOTH
def test_a_spent_rate_limit_pauses_and_the_next_run_goes_on(recipe, github, server, name):
    issues = recipe(name)
    github.quota = 1 if name == "graphql" else 2
    issues.run(expect="incomplete")
    # A token names its place. A numbered page may have shifted, so the one before it is read again.
    goes_on_at = server.log[-1 if name == "graphql" else -2]
    github.quota = math.inf
    server.log.clear()
    issues.run()
    assert issues.rows(COLUMNS) == github.rows()
    assert (server.log[0].target, server.log[0].body) == (goes_on_at.target, goes_on_at.body)


def test_errors_beside_partial_data_fail_the_run(recipe, github):
    issues = recipe("graphql")
    github.times_out = True
    assert "Something went wrong" in issues.run(expect="failed").error
    github.times_out = False
    issues.run()
    assert issues.rows(COLUMNS) == github.rows()


SECONDARY = {"message": "You have exceeded a secondary rate limit."}


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("github_issues", Reply(SECONDARY, 429)),
        ("graphql", Reply(SECONDARY, 403)),
        ("graphql", Reply({"errors": [{"type": "RATE_LIMIT", "message": "Already exceeded"}]})),
    ],
)
def test_no_request_follows_a_limit_that_names_no_wait(recipe, server, name, refusal):
    server.fallback = refusal
    recipe(name).run(expect="incomplete")
    assert len(server.log) == 1
