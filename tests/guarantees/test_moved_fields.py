"""A field that few records have may go empty. It may not go elsewhere in silence."""

import pytest

from tests.support.server import Reply

SOME = (2, 5, 9)
VALUES = {
    "type: text": lambda n: f"Code  {n}",
    "type: decimal": lambda n: f"{n}0.50",
    "type: timestamp": lambda n: f"2026-03-0{n}T12:00:00+02:00",
    "type: integer, default: 0": lambda n: 100 + n,
    "many: true": lambda n: [f"tag {n}", "common"],
}


@pytest.fixture
def extras(sql):
    return lambda: sql("SELECT extra FROM things ORDER BY 1")


def move(api, to):
    for number in SOME:
        api.put(number, **to(api.records[number].pop("extra")))


@pytest.mark.parametrize("field", VALUES)
def test_a_renamed_key_is_told_until_the_file_follows(api, make_source, run, told, extras, field):
    for number in SOME:
        api.put(number, extra=VALUES[field](number))
    source = make_source(api.yaml(fields=f"extra: {{{field}}}"))
    run(source)
    before = extras()
    move(api, lambda value: {"more": {"new": value}})
    for mode in ("incremental", "incremental", "full"):
        assert "in 3 records that had a value, and they hold it in `more.new" in told(
            run(source, mode), "field_vanished"
        )
        assert extras() == before
    report = run(make_source(api.yaml(fields=f"extra: {{path: more.new, {field}}}")))
    assert (told(report, "field_vanished"), report.rows["updated"], extras()) == ("", 3, before)


def test_an_approval_lets_the_values_go(api, make_source, run, told, extras):
    for number in SOME:
        api.put(number, extra=f"code {number}")
    source = make_source(api.yaml(fields="extra: {}"))
    run(source)
    move(api, lambda value: {"former": value})
    assert told(run(source), "field_vanished")
    assert told(run(source, approve_deletes=True), "field_vanished") == ""
    assert (told(run(source, "full"), "field_vanished"), extras()) == ("", [(None,)] * 25)


@pytest.mark.parametrize(
    "ending",
    [
        pytest.param(lambda value: {}, id="the key is left out"),
        pytest.param(lambda value: {"extra": None, "former": value}, id="it is null"),
        pytest.param(lambda value: {"name": value}, id="another field takes the value"),
        pytest.param(lambda value: {"like": "code 2"}, id="one value is elsewhere"),
    ],
)
def test_a_field_may_go_empty_everywhere(api, make_source, run, told, extras, ending):
    for number in SOME:
        api.put(number, extra=f"code {number}")
    source = make_source(api.yaml(fields="extra: {}"))
    run(source)
    move(api, ending)
    report = run(source)
    assert (told(report, "field_vanished"), report.rows["updated"]) == ("", 3)
    assert (report.records["quarantined"], extras()) == (0, [(None,)] * 25)


def test_a_renamed_element_is_told(server, make_source, run, told):
    def serve(tag):
        items = "".join(f"<i id='{n}'>{f'<{tag}>x{n}</{tag}>' if n in SOME else ''}</i>" for n in range(20))
        server.route("/xml", lambda seen: Reply(f"<all>{items}</all>"))

    api = f"api: {{url: {server.url}/xml, format: xml, records: //i}}"
    source = make_source(f"{api}\nkey: id\nfields:\n  id: {{}}\n  extra: {{path: old}}")
    serve("old")
    run(source)
    serve("new")
    assert "they hold it in `new`" in told(run(source), "field_vanished")


@pytest.mark.parametrize(("later", "place"), [("<p><s class='offer x'>{} €</s></p>", "s.offer"), ("", None)])
def test_a_sale_price_may_end_but_not_move(site, make_source, run, told, extras, later, place):
    def show(markup):
        def page(seen):
            if "product" in seen.path and (number := int(seen.path[9:])) in SOME:
                return site.page(number).replace("<aside>", f"{markup.format(f'{number},90')}<aside>")
            return None

        site.intercept = page

    source = make_source(site.yaml(fields="extra: {css: .sale, type: decimal, locale: de}"))
    show("<s class='sale'>{} €</s>")
    run(source)
    before = extras()
    show(later)
    message = told(run(source, "full"), "field_vanished")
    if place:
        assert (f"they hold it in `{place}`" in message, extras()) == (True, before)
    else:
        assert (message, extras()) == ("", [(None,)] * 20)


@pytest.mark.parametrize(
    ("later", "place"),
    [("<div class=prose>{}</div>", "div.prose"), ("<meta content='{}'>", None), ("", None)],
)
def test_a_redesign_is_told_from_the_first_page_whose_prose_has_moved(
    site, make_source, run, told, extras, later, place
):
    def show(markup):
        def page(seen):
            if "product" in seen.path:
                text = f"All that there is to say of the product at {seen.path}"
                return site.page(int(seen.path[9:])).replace("<aside>", f"{markup.format(text)}<aside>")
            return None

        site.intercept = page

    source = make_source(site.yaml(fields="extra: {css: .text}"))
    show("<div class=text>{}</div>")
    run(source)
    before = extras()
    show(later)
    site.put(3, 99)
    message = told(run(source), "field_vanished")
    if place:
        assert (f"it holds it in `{place}`" in message, extras()) == (True, before)
        assert told(run(source), "field_vanished")
        assert (
            told(run(make_source(site.yaml(fields="extra: {css: '.text, .prose'}"))), "field_vanished") == ""
        )
    else:
        assert (message, (None,) in extras()) == ("", True)
