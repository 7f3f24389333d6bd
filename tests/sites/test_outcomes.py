"""What a response means for a page, from values to values."""

from datetime import UTC, datetime, timedelta

import pytest

from recrawl.fetch.errors import Disallowed, FetchError, OutOfScope, WouldSignOut
from recrawl.fetch.messages import Response
from recrawl.fetch.validators import Validators
from recrawl.records.extract.page import Page
from recrawl.sites.packing import digest
from recrawl.sites.scope import Scope
from recrawl.sites.visit import outcomes
from recrawl.sites.visit.body import BodyParser
from recrawl.sites.visit.holdings import DROPPED, MAYBE_DROPPED, Terms
from recrawl.store.sites.visits import ClaimedPage, Release, StoredBody, Visit

HOME = "https://shop.example"
URL = f"{HOME}/p/1"
NOW = datetime(2026, 6, 1, tzinfo=UTC)
EARLIER = NOW - timedelta(days=2)
LAMP = "<title>Lamp</title><h1>Lamp</h1><p>Bright</p>"
FIELDS = "fields: {name: {css: h1}, text: {css: p}}"


class Reader:
    """Visits one page again and again, each time from the state that the last visit left."""

    def __init__(self, source):
        self.scope = Scope(source)
        self.terms = Terms(source.site, self.scope, NOW, source.key_fields, usual=source.fields)
        self.parser = BodyParser(source, self.scope)
        self.page = ClaimedPage(1, URL, "due", is_listed=True, lastmod="2026-01-01T00:00:00Z")

    def answer(self, html="", status=200, *, at=NOW, to=URL, moved=False, etag=None, headers=None, **page):
        page = self.page._replace(**page)
        body, tags = html.encode(), Validators(etag)
        response = Response(status, to, headers or {}, body, 0, tags, tags, to != URL, moved)
        receipt = outcomes.Receipt(response, at, to if moved else None, digest(body))
        visit, parsed = Visit(page, page.last, at), None
        if outcomes.needs_parsing(page, receipt):
            visit = visit._replace(body=StoredBody(at, "text/html", body))
            parsed = self.parser.parse(page, receipt.address or URL, Page(to, body, "text/html"))
        visit = outcomes.after_response(visit, receipt, parsed, self.terms)
        self.page = page._replace(last=visit.state)
        return visit


@pytest.fixture
def reader(make_source):
    def reader(rest=FIELDS, site="", first=LAMP):
        made = Reader(make_source(f"site: {{seeds: '{HOME}/', include: /p/, {site}}}\n{rest}"))
        if first:
            made.answer(first, at=EARLIER, etag='"1"')
        return made

    return reader


@pytest.mark.parametrize(
    ("answer", "outcome", "state", "holds", "release", "is_due"),
    [
        ({"status": 304}, "not_modified", "live", 1, None, False),
        ({"html": LAMP}, "same_hash", "live", 1, None, False),
        ({"html": LAMP + "<aside>advert</aside>"}, "same_hash", "live", 1, DROPPED, False),
        ({"html": LAMP.replace("Bright", "Dim")}, "fetched", "live", 1, DROPPED, False),
        ({"status": 404}, "gone", "gone", 0, Release("gone"), True),
        ({"status": 410, "unlisted_at": NOW}, "gone", "gone", 0, Release("gone"), False),
        ({"status": 404, "to": f"{HOME}/other"}, "failed", "live", 1, None, True),
        ({"status": 403}, "failed", "live", 1, None, True),
        ({"html": "<h2>Wait</h2>"}, "fetched", "blank", 1, None, True),
        ({"html": "<h1>Hi</h1>", "to": f"{HOME}/"}, "failed", "blank", 1, None, True),
        (
            {"html": "<h1>Hi</h1>", "to": f"{HOME}/", "moved": True},
            "fetched",
            "live",
            0,
            MAYBE_DROPPED,
            False,
        ),
        ({"html": LAMP + "<link rel=canonical href=/p/2>"}, "fetched", "live", 0, DROPPED, False),
    ],
)
def test_what_an_answer_means_for_a_page_with_a_row(reader, answer, outcome, state, holds, release, is_due):
    visit = reader().answer(**answer)
    after = visit.state
    assert (after.outcome, after.state, after.holds, visit.release) == (outcome, state, holds, release)
    assert (after.next_due == NOW) == is_due


@pytest.mark.parametrize(
    ("error", "first", "outcome"),
    [
        (FetchError("timed out"), LAMP, "failed"),
        (Disallowed("robots.txt"), LAMP, "skipped"),
        (OutOfScope("elsewhere", "https://other.example/"), LAMP, "failed"),
        (OutOfScope("elsewhere", "https://other.example/"), None, "skipped"),
    ],
)
def test_no_error_costs_a_page_its_rows(reader, error, first, outcome):
    made = reader(first=first)
    visit = outcomes.after_error(Visit(made.page, made.page.last, NOW), error, made.terms)
    assert (visit.state.outcome, visit.state.holds, visit.release) == (outcome, made.page.last.holds, None)


@pytest.mark.parametrize(("is_listed", "kinds"), [(True, ["drift_found"]), (False, [])])
def test_a_listed_page_that_is_named_like_a_sign_out_is_told_of(reader, is_listed, kinds):
    made = reader(first=None)
    page = made.page._replace(is_listed=is_listed)
    visit = outcomes.after_error(Visit(page, page.last, NOW), WouldSignOut("it would sign out"), made.terms)
    assert [found.kind for found in visit.findings if "signs out" in found.message] == kinds


@pytest.mark.parametrize(
    ("etag", "lastmod", "liars", "suspect"),
    [
        ('"2"', "2026-02-01T00:00:00Z", [], False),
        ('"1"', "2026-02-01T00:00:00Z", ["etag"], False),
        ('"2"', "2026-01-01T00:00:00Z", [], True),
    ],
)
def test_a_change_shows_which_signal_stood_still(reader, etag, lastmod, liars, suspect):
    visit = reader().answer(LAMP.replace("Bright", "Dim"), etag=etag, lastmod=lastmod)
    assert (visit.liars, visit.state.suspect) == (liars, suspect)


NOINDEX = "<meta name=robots content=noindex>"
LEFT = {"unlisted_at": NOW - timedelta(hours=1)}


@pytest.mark.parametrize(
    ("html", "page", "is_believed"),
    [
        ("<title>Just a moment</title><h1>Checking your browser</h1>", {}, False),
        (f"<title>Lamp</title>{NOINDEX}<h1>Checking your browser</h1>", {}, False),
        (f"{NOINDEX}<h1>Checking your browser</h1><p>Enable scripts</p>", {}, False),
        ("<title>Lamp</title><h1>No longer available</h1>", LEFT, False),
        ("<h1>No longer available</h1><p>Try our search</p>", LEFT, False),
        ("<title>Torch</title><h1>Torch</h1><p>Small</p>", {}, True),
        ("<title>Torch</title><h1>Torch</h1><p>Small</p>", {"unlisted_at": EARLIER - timedelta(1)}, True),
        ("<title>Lamp</title><h1>Lamp</h1>", {}, True),
        (NOINDEX + LAMP.replace("Bright", "Sold out"), LEFT, True),
    ],
)
def test_it_takes_two_signs_to_doubt_a_page(reader, html, page, is_believed):
    visit = reader().answer(html, **page)
    assert (visit.delivery is not None, visit.state.holds) == (is_believed, 1)


LOGO = "<h1><a href=/>Shop</a></h1>"
ITSELF = "<a href='/login?next=/p/1'>Sign in</a>"
CANONICAL = f"<link rel=canonical href={URL}>"
SECTIONS = "key: [page, name]\nfields: {page: {value: '${url}'}, name: {xpath: .}}"


@pytest.mark.parametrize(
    ("rest", "site"),
    [("fields: {name: {css: main h1}, text: {css: p}}", ""), (SECTIONS, "records: main > *")],
    ids=["one record", "sections"],
)
@pytest.mark.parametrize(
    ("head", "main", "is_believed"),
    [
        (f"<title>Lamp</title>{NOINDEX}{CANONICAL}", "<h1>Kein Zugang</h1><p>Anmelden</p>", False),
        ("<title>Oops</title>", "<h1>Oops</h1><p>Try our search</p>", False),
        (f"<title>Page not found</title>{CANONICAL}", "<h1>Oops</h1><p>Try our search</p>", False),
        (f"<title>Lamp</title>{NOINDEX}{CANONICAL}", "<h1>Lamp</h1><p>Dim</p><h1>Care</h1>", True),
        (f"<title>Torch</title>{CANONICAL}", "<h1>Torch</h1><p>Small</p>", True),
        ("<title>Lamp</title>", "<h1>Lamp</h1><p>Dim</p>", True),
    ],
)
def test_an_error_page_in_the_sites_own_frame(reader, rest, site, head, main, is_believed):
    first = f"<title>Lamp</title>{CANONICAL}{LOGO}{ITSELF}<main><h1>Lamp</h1><p>Bright</p></main>"
    visit = reader(rest, site, first).answer(f"{head}{LOGO}{ITSELF}<main>{main}</main>")
    assert (visit.delivery is not None) == is_believed


def test_a_page_that_names_its_key_is_believed(reader):
    assert reader(f"{FIELDS}\nkey: name").answer(f"{NOINDEX}<h1>Lamp</h1>", **LEFT).delivery


@pytest.mark.parametrize(
    ("to", "html", "is_login"),
    [
        ("/login", "<h1>Your address</h1>", True),
        ("/p/anmelden", "<h1>Hallo</h1><input type=password>", True),
        ("/p/enter?next=/p/1", "<header><input type=password></header>", True),
        ("/en/p/1", f"<input type=password>{LAMP}", False),
        ("/p/lamp", f"<header><input type=password></header>{LAMP}", False),
        ("/p/lamp", f"<div id=header><input type=password></div>{LAMP}", False),
        ("/p/lamp", f"<div role=banner><input type=password></div>{LAMP}", False),
        ("/p/lamp", f"<form><input type=password></form><main>{LAMP}</main>", False),
        ("/p/anmelden", "<form><input type=password></form><main></main>", True),
        ("/p/anmelden", "<main><h1>Hallo</h1><input type=password></main>", True),
        ("/p/anmelden", "<nav><input type=password></nav><main><h1>Hi</h1><input type=password>", True),
    ],
)
def test_a_login_is_told_from_a_page_with_a_login_box(reader, to, html, is_login):
    state = reader(first=None).answer(html, to=HOME + to).state
    assert (state.holds, "login at" in (state.note or "")) == (0 if is_login else 1, is_login)


@pytest.mark.parametrize(
    ("answer", "waits"),
    [
        ({"status": 304}, [0, 0, 1, 24, None]),
        ({"html": LAMP}, [0, 0, 1, 24, None]),
        ({"html": LAMP + "<aside>advert</aside>"}, [None]),
        ({"status": 304, "headers": {"Last-Modified": "Sun, 01 Feb 2026 00:00:00 GMT"}}, [None]),
        ({"html": LAMP + "!", "headers": {"Date": "Sun, 01 Feb 2026 00:01:00 GMT", "Age": "90"}}, [0]),
        ({"html": LAMP + "!", "headers": {"Date": "Sun, 01 Feb 2026 00:01:00 GMT", "Age": "30"}}, [None]),
    ],
)
def test_hours_until_a_page_that_may_lag_is_asked_again(reader, answer, waits):
    made = reader()
    states = [made.answer(lastmod="2026-02-01T00:00:00Z", **answer).state for _ in waits]
    assert [None if s.vouched else round((s.next_due - NOW) / timedelta(hours=1)) for s in states] == waits


def table(*heads, tag="th"):
    return (
        f"<table><tr>{''.join(f'<{tag}>{head}' for head in heads)}<tr class=r>{'<td>1' * len(heads)}</table>"
    )


@pytest.mark.parametrize("field", ["css: 'td:nth-child(2)'", "xpath: 'td[2]'", "css: td + td"])
@pytest.mark.parametrize(
    ("before", "after", "is_believed"),
    [
        (table("Name", "Price"), table("Name", "Stock", "Price"), False),
        (table("Name", "Price", tag="td"), table("Price", "Name", tag="td"), False),
        (table("Name", "Price"), table("Name", "Price", "Stock"), True),
        (table("Name", "Price 2025"), table("Name", "PRICE 2026 ▲"), True),
        ("<table><tr class=r><td>a<td>b</table>", "<table><tr class=r><td>c<td>d</table>", True),
    ],
)
def test_a_cell_that_is_picked_by_position_must_keep_its_header(reader, field, before, after, is_believed):
    made = reader(f"key: price\nfields: {{price: {{{field}}}}}", "records: tr.r", before)
    assert (made.answer(after).delivery is not None) == is_believed


@pytest.mark.parametrize(("more", "is_believed"), [("{}<dt>Size<dd>3", True), ("<dt>Size<dd>3{}", False)])
def test_a_definition_that_is_picked_by_position_must_keep_its_term(reader, more, is_believed):
    terms = "<dt>Price <dd>5"
    made = reader(
        "fields: {name: {css: h1}, price: {css: 'dd:nth-of-type(1)'}}", "", f"<h1>a</h1><dl>{terms}</dl>"
    )
    assert (made.answer(f"<h1>a</h1><dl>{more.format(terms)}</dl>").delivery is not None) == is_believed
