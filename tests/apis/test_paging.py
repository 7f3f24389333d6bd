import json
from contextlib import nullcontext

import pytest

from recrawl.apis.read.bounds import Bounds
from recrawl.apis.read.errors import BadAnswer
from recrawl.fetch.errors import FetchError
from tests.support.reading import numbered, read
from tests.support.server import Reply

NEXT = "records: items, paginate: {next: next}"
TOKEN = "records: items, params: {after: '${page}'}, paginate: {token: next%s}"
PAGES = "records: items, params: {page: '${page}'}, paginate: {counter: {start: 1}%s}"
OFFSET = "records: items, params: {at: '${page}', limit: 100}, paginate: {counter: {start: 0, step: records}}"


def by_token(rows, size=2):
    def answer(seen):
        at = int(seen.query.get("after", 0))
        return {"items": rows[at : at + size], "next": str(at + size) if at + size < len(rows) else None}

    return answer


def by_page(rows, size=2, **extra):
    def answer(seen):
        at = (int(seen.query["page"]) - 1) * size
        return {"items": rows[at : at + size], **extra}

    return answer


@pytest.mark.parametrize("last", [{"next": ""}, {"next": None}, {"next": False}, {}])
@pytest.mark.parametrize("items", [None, [], [{"id": 1}]])
def test_a_last_page_ends_cleanly(api, server, last, items):
    server.route("/things", {"items": numbered(1), "next": "more?x=a%2Fb"})
    server.route("/more", {"items": items, **last})
    result = read(api(NEXT + ", params: {limit: 5}"))
    assert (result.records, result.ending.state) == (numbered(1) + (items or []), "done")
    assert [seen.target for seen in server.log] == ["/things?limit=5", "/more?x=a%2Fb"]


def test_an_empty_page_with_a_next_is_not_the_end(api, server):
    server.route("/things", {"items": [], "next": "/2"})
    server.route("/2", {"items": None, "next": "/3"})
    server.route("/3", {"items": [], "next": "/4"})
    server.route("/4", {"items": numbered(2)})
    assert read(api(NEXT)).ids == [0, 1]


@pytest.mark.parametrize(
    "link",
    [
        '</0>; rel="prev", </2?a=1,2;b>; rel="next"',
        "</2?a=1,2;b>;rel=next,</9>;rel=last",
        '</2?a=1,2;b>; title="x"; REL="last Next"',
    ],
)
def test_link_header(api, server, link):
    server.route("/things", Reply(numbered(1), headers={"Link": link}))
    server.route("/2?a=1,2;b", Reply(numbered(1, 2), headers={"Link": '</things>; rel="prev"'}))
    assert read(api("paginate: {next: link}")).ids == [0, 1]


def test_a_silently_capped_limit_loses_nothing(api, server):
    rows = numbered(7)
    server.route("/things", lambda seen: {"items": rows[int(seen.query["at"]) :][:3]})
    result = read(api(OFFSET))
    assert (result.records, result.ending.state) == (rows, "done")
    assert [seen.query["at"] for seen in server.log] == ["0", "3", "6", "7"]


@pytest.mark.parametrize("count", [1, 3, 7])
@pytest.mark.parametrize(("is_counted", "is_verifying"), [(True, False), (False, True)])
def test_an_api_that_counts_from_zero_is_read_whole(api, server, caplog, count, is_counted, is_verifying):
    rows, said = numbered(count), {"totalElements": count} if is_counted else {}
    server.route("/things", lambda seen: {"items": rows[2 * int(seen.query["page"]) :][:2], **said})
    result = read(api(PAGES % ""), Bounds(is_verifying=is_verifying))
    assert (sorted(result.ids), result.ending.state) == (list(range(count)), "done")
    assert "`paginate.counter.start: 0`" in caplog.text


@pytest.mark.parametrize(
    "zero", [{"items": numbered(2)}, {"items": []}, Reply("no such page", 400), "<html>"]
)
def test_page_zero_of_an_api_that_counts_from_one_is_harmless(api, server, caplog, zero):
    server.route("/things", by_page(numbered(3), total=3))
    server.route("/things?page=0", zero)
    source = api(PAGES % "")
    assert (read(source).ids, [seen.query["page"] for seen in server.log]) == ([0, 1, 2], ["1", "2", "3"])
    result = read(source, Bounds(is_verifying=True))
    assert (result.ids, result.ending.state, server.log[-1].query["page"]) == ([0, 1, 2], "done", "0")
    assert "counts from 0" not in caplog.text


@pytest.mark.parametrize(("count", "found"), [(2, 2), (3, 3), (5, 5), (12, 8)])
def test_verify_looks_behind_a_first_page_that_is_shorter_than_the_step(api, server, caplog, count, found):
    server.route("/things", lambda seen: numbered(count)[int(seen.query["skip"]) :][:3])
    source = api("params: {skip: '${page}'}, paginate: {counter: {start: 0, step: 10}}")
    assert len(set(read(source, Bounds(is_verifying=True)).ids)) == found
    assert ("`step: records`" in caplog.text) is (count > 3)


@pytest.mark.parametrize(
    "records", ["#found tr.open", "#found tr:not(.shut):has(b)", "table .row[class~=open]"]
)
def test_a_web_page_on_which_a_filter_picks_nothing_is_not_the_end(api, server, records):
    def answer(seen):
        ids = range(17)[5 * int(seen.query["page"]) - 5 :][:5]
        rows = [f"<tr class='row {'open' if n in (1, 16) else 'shut'}'><td><b>{n}</b>" for n in ids]
        padding = "<tr class=row><td>&nbsp;" * (5 - len(rows))
        return f"<table id=found><tr><th>No.{''.join(rows)}{padding}</table><a href=/ class=home>Home</a>"

    server.route("/things", answer)
    keys = f"format: html, records: '{records}', params: {{page: '${{page}}'}}, paginate: {{counter: {{}}}}"
    result = read(api(keys, fields="id: {css: b}"))
    assert (result.ids, result.ending.state, len(server.log)) == (["1", "16"], "done", 5)


@pytest.mark.parametrize("named", ["", ", while: meta.has_more"])
@pytest.mark.parametrize(("empty", "state"), [(1, "done"), (100, "done"), (101, "short")])
def test_empty_pages_that_promise_more_do_not_end_a_counter(api, server, named, empty, state):
    pages = [numbered(2), *[[]] * empty, numbered(2, 4)]

    def answer(seen):
        page = int(seen.query["page"])
        return {"items": [*pages, []][page - 1], "meta": {"has_more": page < len(pages)}}

    server.route("/things", answer)
    result = read(api(f"records: items, params: {{page: '${{page}}'}}, paginate: {{counter: {{}}{named}}}"))
    assert (result.ending.state, result.ids) == (state, [0, 1, 2, 3] if state == "done" else [0, 1])


@pytest.mark.parametrize(("empty", "ids"), [(1, [0, 1, 2, 3]), (3, [0, 1, 2, 3]), (4, [0, 1])])
@pytest.mark.parametrize("sign", ["Link", "X-Next-Page", "X-Pages", "next", "total_pages"])
def test_a_counter_passes_a_few_empty_pages_that_lead_on(api, server, sign, empty, ids):
    pages = [numbered(2), *[[]] * empty, numbered(2, 4)]

    def answer(seen):
        page = int(seen.query["page"])
        url = f"/things?page={page + 1}"
        onward = {"Link": f'<{url}>; rel="next"', "X-Next-Page": page + 1, "next": url}
        said = {sign: onward.get(sign, len(pages))} if page < len(pages) else {}
        body = {"items": [*pages, []][page - 1], **(said if sign.islower() else {})}
        return Reply(body, headers={} if sign.islower() else {name: str(said[name]) for name in said})

    server.route("/things", answer)
    result = read(api("records: items, params: {page: '${page}'}, paginate: {counter: {}}"))
    assert (result.ending.state, result.ids) == ("done", ids)
    assert len(server.log) == (5 if empty == 4 else len(pages) + 1)


@pytest.mark.parametrize(("flag", "state"), [("has_more", "short"), ("ok", "done")])
def test_an_offset_cannot_pass_an_empty_page(api, server, flag, state):
    server.route("/things", lambda seen: {"items": numbered(int(seen.query["at"]), 2), flag: True})
    paginate = f"{{counter: {{start: 0, step: records}}, while: {flag}}}"
    ending = read(api(f"records: items, params: {{at: '${{page}}'}}, paginate: {paginate}")).ending
    assert (ending.state, "size of a full page" in (ending.reason or "")) == (state, state == "short")


def test_a_counter_with_a_step(api, server):
    server.route("/things", lambda seen: {"items": numbered(5)[int(seen.query["at"]) :][:2]})
    assert read(api(OFFSET.replace("step: records", "step: 2"))).ids == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("lengths", "skips"), [([2, 2, 1], True), ([4, 4, 1], False), ([3, 2, 4], False), ([3, 2], False)]
)
def test_a_step_that_is_longer_than_every_page_is_doubted(api, server, lengths, skips):
    pages = {str(4 * at): numbered(4 * at, 4 * at + length) for at, length in enumerate(lengths)}
    server.route("/things", lambda seen: {"items": pages.get(seen.query["at"], [])})
    ending = read(api(OFFSET.replace("step: records", "step: 4"))).ending
    assert (ending.state, "`step: records`" in ending.doubt) == ("done", skips)


@pytest.mark.parametrize(
    ("path", "head", "inner"), [("//r[position() > 1]", "<r>id</r>", ""), ("//r[id]", "", "<r/>")]
)
def test_an_offset_does_not_count_elements_that_are_no_records(api, server, path, head, inner):
    rows = [f"<r><id>{n}</id>{inner}</r>" for n in range(5)]
    server.route("/things", lambda seen: f"<all>{head}{''.join(rows[int(seen.query['at']) :][:2])}</all>")
    result = read(api(OFFSET.replace("items", f"'{path}', format: xml")))
    assert (len(result.records), result.ending.state) == (5, "done")


def test_an_xml_page_that_the_filter_empties_is_not_the_end(api, server):
    pages = {str(n): f"<all><item><id>{n}</id></item></all>" for n in (1, 2, 3)}
    server.route("/things", lambda seen: pages.get(seen.query["page"], "<all/>"))
    result = read(api((PAGES % "").replace("items", "'//item[id != 2]', format: xml")))
    assert ([record.findtext("id") for record in result.records], result.ending.state) == (["1", "3"], "done")


@pytest.mark.parametrize(("step", "pipe"), [("records", ""), ("2", ""), ("2", " | ")])
def test_a_page_that_the_filter_empties_is_not_the_end(api, server, step, pipe):
    server.route("/things", lambda seen: {"items": numbered(7)[int(seen.query["at"]) :][:2]})
    keys = OFFSET.replace("step: records", f"step: {step}").replace(
        "items", f"'items{pipe}[?id < `1` || id > `4`]'"
    )
    result = read(api(keys))
    assert (result.ids, result.ending.state, result.ending.doubt, len(server.log)) == (
        [0, 5, 6],
        "done",
        "",
        5,
    )


@pytest.mark.parametrize(("size", "held", "skips"), [(3, 6, True), (4, 6, False), (3, 2, False)])
def test_a_count_in_the_answer_shows_that_a_step_skips(api, server, size, held, skips):
    server.route(
        "/things", lambda seen: {"items": numbered(held)[int(seen.query["at"]) :][:size], "count": 6}
    )
    ending = read(api(OFFSET.replace("step: records", "step: 4"))).ending
    assert (ending.state, "`step: records`" in ending.doubt) == ("done", skips)


@pytest.mark.parametrize(
    ("step", "held", "skips"), [("records", 7, True), (2, 7, True), (1, 7, False), ("records", 2, False)]
)
def test_page_numbers_that_are_counted_like_an_offset_are_doubted(api, server, step, held, skips):
    server.route("/things", by_page(numbered(held), count=held))
    ending = read(api(PAGES.replace("start: 1", f"start: 1, step: {step}") % "")).ending
    assert (ending.state, f"remove `step: {step}`" in ending.doubt) == ("done", skips)


@pytest.mark.parametrize(("keys", "pages"), [(TOKEN, by_token), (PAGES, by_page)])
def test_a_total_that_counts_what_the_filter_leaves_out_is_not_taken_for_a_cap(api, server, keys, pages):
    server.route("/things", lambda seen: pages(numbered(5))(seen) | {"total": 5})
    ending = read(api((keys % "").replace("items", "'items[?id > `0`]', total: total"))).ending
    assert (ending.state, ending.capped_at, "`deleted_if`" in ending.reason) == ("short", 0, True)


@pytest.mark.parametrize("flag", ["isLast", "done", "end_of_stream"])
def test_a_while_that_marks_the_end_is_refused_with_its_cure(api, server, flag):
    def answer(seen):
        page = by_token(numbered(5))(seen)
        return page | {"meta": {flag: page["next"] is None}}

    server.route("/things", answer)
    ending = read(api(TOKEN % f", while: meta.{flag}")).ending
    assert ending.state == "short"
    cured = read(api(TOKEN % f", {ending.reason.rpartition('; write ')[2]}"))
    assert (cured.ids, cured.ending.state) == ([0, 1, 2, 3, 4], "done")


def test_paginate_params_replace_the_first_ones(api, server):
    server.route("/things", by_token(numbered(3)))
    read(api("records: items, params: {q: x}, paginate: {token: next, params: {after: '${page}'}}"))
    assert [seen.query for seen in server.log] == [{"q": "x"}, {"after": "2"}]


def test_while_ends_a_listing_whose_last_page_has_a_token(api, server):
    server.route("/things", lambda seen: {"items": numbered(1), "next": "a", "more": False})
    assert read(api(TOKEN % ", while: more")).ending.state == "done"
    assert len(server.log) == 1


def test_a_mistyped_while_does_not_cut_the_listing_short(api, server):
    server.route("/things", by_token(numbered(5)))
    assert read(api(TOKEN % ", while: hasmore")).ids == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("items", [[], numbered(1)])
def test_more_without_a_token_is_short(api, server, items):
    server.route("/things", {"items": items, "more": True})
    assert read(api(TOKEN % ", while: more")).ending.state == "short"


@pytest.mark.parametrize(("keys", "state"), [("", "short"), (", total: total", "done")])
def test_a_next_that_points_at_itself(api, server, keys, state):
    server.route("/things", {"items": numbered(2), "next": "/2", "total": 3})
    server.route("/2", {"items": numbered(2, 3), "next": "/2", "total": 3})
    result = read(api(NEXT + keys))
    assert (result.ids, result.ending.state, len(server.log)) == ([0, 1, 2], state, 2)
    assert result.position is None


@pytest.mark.parametrize(
    ("keys", "state"),
    [(PAGES % "", "short"), (PAGES % "" + ", total: total", "done"), (PAGES % ", pages: pages", "done")],
)
def test_a_last_page_that_repeats_for_ever(api, server, keys, state):
    def answer(seen):
        page = int(seen.query["page"])
        return {"items": numbered(3)[(min(page, 2) - 1) * 2 :][:2], "page": page, "total": 3, "pages": 2}

    server.route("/things", answer)
    result = read(api(keys))
    assert (result.ids, result.ending.state) == ([0, 1, 2], state)
    assert len(server.log) <= 3


def test_a_repeat_does_not_count_towards_the_total(api, server):
    server.route("/things", {"items": numbered(2), "total": 4})
    ending = read(api(PAGES % "" + ", total: total")).ending
    assert ending.state == "short"
    assert "2 of the 4 records" in ending.reason


@pytest.mark.parametrize("past_the_cap", [Reply({"items": [], "total": 0}), Reply({"error": "deep"}, 400)])
def test_a_cap_on_results_is_short(api, server, past_the_cap):
    serve = by_page(numbered(9), total=9)
    server.route("/things", lambda seen: serve(seen) if int(seen.query["page"]) < 3 else past_the_cap)
    result = read(api(PAGES % "" + ", total: total"))
    assert (result.ids, result.ending.state, len(server.log)) == ([0, 1, 2, 3], "short", 3)
    assert "cursor.window" in result.ending.reason


@pytest.mark.parametrize(
    ("keys", "state"),
    [
        ("", "short"),
        (", total: \"header('X-WP-Total')\"", "done"),
        (", rules: [{status: 400, then: empty}]", "done"),
    ],
)
def test_400_past_the_last_page(api, server, keys, state):
    first = Reply({"items": numbered(2)}, headers={"x-wp-total": 2})
    server.route("/things", lambda seen: first if seen.query["page"] == "1" else Reply({"code": "x"}, 400))
    assert read(api(PAGES % "" + keys)).ending.state == state


def test_fewer_pages_than_the_server_counts_is_short(api, server):
    server.route("/things", by_page(numbered(4), pages=5))
    assert read(api(PAGES % ", pages: pages")).ending.state == "short"


def test_a_count_of_pages_leads_past_an_empty_one(api, server):
    pages = [numbered(2), [], numbered(2, 4)]
    server.route("/things", lambda seen: {"items": pages[int(seen.query["page"]) - 1], "pages": 3})
    result = read(api(PAGES % ", pages: pages"))
    assert (result.ending.state, result.ids) == ("done", [0, 1, 2, 3])


def test_an_empty_page_that_leads_to_an_error_is_the_end(api, server):
    pages = {"1": {"items": numbered(2)}, "2": {"items": [], "next": "/things?page=3"}}
    server.route("/things", lambda seen: pages.get(seen.query["page"], Reply("", 404)))
    assert read(api(PAGES % "")).ending.state == "done"


@pytest.mark.parametrize("total", [2, 3])
def test_a_page_past_the_total_may_leave_out_its_list(api, server, total):
    server.route(
        "/things",
        lambda seen: {"total": total} | ({"items": numbered(2)} if seen.query["page"] == "1" else {}),
    )
    with pytest.raises(BadAnswer, match="matches nothing") if total == 3 else nullcontext():
        assert read(api(PAGES % "" + ", total: total")).ending.state == "done"


def test_a_mistyped_total_is_an_error(api, server):
    server.route("/things", by_page(numbered(4), total=4))
    with pytest.raises(BadAnswer, match="`total: count` matches nothing"):
        read(api(PAGES % "" + ", total: count"))


def shifting(rows, change):
    def answer(seen):
        page = {"items": rows[int(seen.query["at"]) :][:2], "total": len(rows)}
        change()
        return page

    return answer


def test_a_delete_between_pages_hides_no_live_record(api, server):
    rows = numbered(6)
    server.route("/things", shifting(rows, lambda: len(rows) == 6 and rows.pop(0)))
    result = read(api(OFFSET + ", total: total"))
    assert (set(result.ids), result.ending.state) == (set(range(6)), "done")


def test_a_total_that_keeps_shrinking_costs_one_more_reading(api, server):
    rows = numbered(20)
    server.route("/things", shifting(rows, rows.pop))
    assert read(api(OFFSET + ", total: total")).ending.state == "done"
    assert [seen.query["at"] for seen in server.log].count("0") == 2


def test_a_growing_total_is_no_shortfall(api, server):
    server.route("/things", {"items": numbered(2), "next": "/2", "total": 3})
    server.route("/2", {"items": numbered(2, 3), "total": 4})
    assert read(api(NEXT + ", total: total")).ending.state == "done"


@pytest.mark.parametrize(("keys", "serve"), [(TOKEN, by_token), (PAGES, by_page)])
def test_max_pages_resumes_and_keeps_count(api, server, keys, serve):
    answer = serve(numbered(9))
    server.route("/things", lambda seen: answer(seen) | {"total": 9})
    source = api(keys % ", max_pages: 2" + ", total: total")
    ids, states, position = [], [], None
    for _ in range(3):
        result = read(source, position=position)
        ids += result.ids
        states.append(result.ending.state)
        position = json.loads(json.dumps(result.position))
    assert (ids, states) == (list(range(9)), ["paused", "paused", "done"])


def test_every_chunks_position_resumes_after_it(api, server):
    server.route("/things", by_token(numbered(7)))
    source = api(TOKEN % "")
    for at, chunk in enumerate(read(source).chunks[:-1], 1):
        assert read(source, position=chunk.position).ids == list(range(2 * at, 7))


@pytest.mark.parametrize(
    "expired", [Reply("gone", 410), Reply("oops", 500), Reply({"error": "bad token"}), Reply("none", 404)]
)
def test_an_expired_token_restarts_the_slice(api, server, expired):
    source = api(TOKEN % ", max_pages: 2" + ", rules: [{status: 404, then: empty}]")
    server.route("/things", by_token(numbered(9)))
    position = read(source).position
    server.route("/things", by_token(numbered(3)))
    server.route("/things?after=4", expired)
    result = read(source, position=position)
    assert (result.ids, result.ending.state) == ([0, 1, 2], "done")


def test_a_position_of_another_paginator_is_ignored(api, server):
    server.route("/things", by_token(numbered(9)))
    position = read(api(TOKEN % ", max_pages: 1")).position
    server.route("/things", by_page(numbered(3)))
    assert read(api(PAGES % ""), position=position).ids == [0, 1, 2]


def test_a_failure_on_page_two_is_raised(api, server):
    server.route("/things", {"items": numbered(2), "next": "/2"})
    server.route("/2", Reply("down", 500))
    with pytest.raises(FetchError):
        read(api(NEXT))


def test_a_secret_echoed_in_next_is_sent_but_not_saved(api, server, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_KEY", json.dumps({"password": "s3cr3t-value"}))
    server.route("/things", {"items": numbered(1), "next": "/2?key=s3cr3t-value&p=2"})
    server.route("/2", lambda seen: {"items": numbered(1, 2)})
    source = api(
        "records: items, paginate: {next: next, max_pages: 1}",
        more="http: {auth: {connection: key, as: query, name: key}}",
    )
    first = read(source)
    assert "s3cr3t" not in repr(first)
    assert read(source, position=first.position).ids == [1]
    assert server.log[-1].query == {"key": "s3cr3t-value", "p": "2"}


def test_a_next_that_is_no_url(api, server):
    server.route("/things", {"items": numbered(1), "next": {"href": "/2"}})
    with pytest.raises(BadAnswer, match=r"`paginate\.next` must find a text"):
        read(api(NEXT))


@pytest.mark.parametrize("no", [False, "false", 0, None])
def test_ways_to_say_that_there_is_no_more(api, server, no):
    server.route("/things", {"items": numbered(1), "next": "a", "more": no})
    assert (read(api(TOKEN % ", while: more")).ending.state, len(server.log)) == ("done", 1)


def test_a_while_that_only_limits_paging_promises_nothing(api, server):
    server.route("/things", by_token(numbered(3)))
    assert read(api(TOKEN % ', while: "items[0].id < `9`"')).ending.state == "done"


def test_xml_pages(api, server):
    def answer(seen):
        page = int(seen.query.get("p", 0))
        more = str(page < 2).lower()
        return f'<r n="3"><item id="{page}"/><more>{more}</more><next>{page + 1}</next></r>'.encode()

    server.route("/things", answer)
    keys = "format: xml, records: item, total: '@n', params: {p: '${page}'}"
    result = read(api(keys + ", paginate: {token: next, while: more}"))
    assert ([record.get("id") for record in result.records], result.ending.state) == (list("012"), "done")


def test_a_token_in_a_header(api, server):
    server.route("/things", Reply(b'{"id": 0}', headers={"X-Next": "b"}))
    server.route("/things?p=b", Reply(b'{"id": 1}', headers={"X-Next": ""}))
    keys = "format: jsonl, params: {p: '${page}'}, paginate: {token: %s}"
    assert read(api(keys % "\"header('X-Next')\"")).ids == [0, 1]
    with pytest.raises(BadAnswer, match="header"):
        read(api(keys % "next"))
