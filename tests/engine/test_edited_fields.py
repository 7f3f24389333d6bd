"""Edits to `fields` of a table that exists: each column is still written, or recrawl says that it is not."""

from datetime import UTC, datetime

import pytest

from recrawl.alerts import review
from recrawl.engine.maintenance import pending_changes
from recrawl.engine.verify import verify
from recrawl.store.database import Database

ADD = "new_fields: add\n"


def order(id, **changes):
    record = {"id": id, "title": "no 1", "amount": 5, "at": "2026-01-01T12:00:00Z"}
    return record | {"meta": {"size": 3}, "items": [{"sku": "a", "qty": 1}]} | changes


class Shop:
    def __init__(self, server, make_source, run, database_url, sql):
        self._sql = sql
        self._server, self._make_source, self._run, self._url = server, make_source, run, database_url

    def edit(self, keys="", api=""):
        """Returns what `check` says."""
        self.source = self._make_source(
            f"api: {{url: '{self._server.url}/o'{api}}}\nkey: id\n{keys}", name="o"
        )
        with Database(self._url, reading=True) as db:
            return "\n".join(pending_changes(db, self.source))

    def run(self, *records, **options):
        self._server.route("/o", list(records))
        report = self._run(self.source, **options)
        assert (report.status, report.error) == ("succeeded", None)
        return report

    def alerts(self):
        with Database(self._url) as db:
            review(db, self.source)
        return [rule for (rule,) in self._sql("SELECT rule FROM crawl_alerts WHERE cleared_at IS NULL")]

    def verify(self):
        with Database(self._url) as db:
            return verify(db, self.source).summary()


@pytest.fixture
def shop(server, make_source, run, database_url, sql):
    shop = Shop(server, make_source, run, database_url, sql)
    shop.edit()
    return shop


@pytest.mark.parametrize(
    "keys",
    [
        "fields: {day: {path: at, type: date}}",
        r"fields: {euros: {path: amount, extract: '^(\d+)', type: integer}}",
        r"fields: {number: {path: title, extract: '(\d+)'}}",
        "fields: {first: {path: 'items[0].sku'}, whole: {path: meta, type: json}}",
        "children: {items: {key: sku}}",
    ],
)
def test_a_learned_column_is_still_written_and_widened_when_the_file_reads_its_value_too(
    shop, sql, notes, keys
):
    shop.run(order(1))
    assert "no longer" not in shop.edit(ADD + keys)
    reports = [shop.run(order(1))]
    items = [{"sku": "b", "qty": 2}]
    new = {
        "title": "no 2",
        "amount": 9.5,
        "at": "2026-02-02T12:00:00Z",
        "meta": {"size": "L"},
        "items": items,
    }
    reports += [shop.run(order(1, **new), order(2, **new)) for _ in range(2)]
    assert (
        sql("SELECT title, amount, at, meta_size, items FROM o")
        == [("no 2", 9.5, datetime(2026, 2, 2, 12, tzinfo=UTC), "L", items)] * 2
    )
    assert shop.verify() == "o: 2 records checked: no difference"
    assert not any(notes(report, "warning") for report in reports)
    assert shop.alerts() == []


def test_columns_that_a_first_entry_of_fields_leaves_out_raise_an_alert_until_they_are_written_again(
    shop, sql, notes
):
    shop.run(order(1))
    pinned = "fields: {id: {type: integer}, amount: {type: decimal}}"
    said = [shop.edit(pinned)]
    for _ in range(2):
        report = shop.run(order(1, title="new", meta={"size": 4}))
        assert (shop.alerts() == ["drift_found"], notes(report, "warning")) == (True, "")
        said.append(notes(report, "drift_found"))
    for each in said:
        assert "title, at, meta_size, items" in each
        assert "`new_fields: add`" in each
    assert "does not write them: title, at, meta_size, items" in shop.verify()
    assert "no longer" not in shop.edit(ADD + pinned)
    shop.run(order(1, title="new", meta={"size": 4}))
    assert shop.alerts() == []
    assert sql("SELECT title, meta_size FROM o") == [("new", 4)]


def test_dropping_the_columns_ends_the_alert_also_in_a_child_table(shop, sql, notes):
    shop.edit("children: {items: {key: sku}}")
    shop.run(order(1))
    assert "qty" in shop.edit("children: {items: {key: sku, fields: [sku]}}")
    assert "o_items" in notes(shop.run(order(1)), "drift_found")
    sql("ALTER TABLE o_items DROP qty")
    shop.run(order(1))
    assert shop.alerts() == []


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        ("fields: [id, title]", "fields: [id]", "title"),
        (ADD + "fields: {day: {path: at, type: date}}", "", "day"),
        ("children: {items: {key: sku}}", "", "o_items"),
        ("fields: [id, title]", "fields: {id: {}, name: {path: title}}", None),
        ("", ADD + "fields: {name: {path: title}}", None),
        (ADD + "fields: {title: {}, meta: {type: json}}", "", None),
        (
            ADD + r"fields: {title: {}, n: {path: title, extract: '(\d)'}}",
            ADD + "fields: {n: {path: title}}",
            None,
        ),
    ],
)
def test_what_leaves_the_file_is_named_once_unless_it_is_still_written(shop, notes, before, after, named):
    shop.edit(before)
    shop.run(order(1))
    changed = order(1, title="no 2", meta={"size": 4})
    for said in (shop.edit(after), notes(shop.run(changed), "warning")):
        assert f"no longer written: {named}." in said if named else "no longer" not in said
    assert ("does not write" in shop.verify()) == (named in ("title", "day"))
    assert notes(shop.run(changed), "warning") == ""


CURSOR = ", params: {since: '${since}'}, cursor: {field: at}"


@pytest.mark.parametrize("upgraded", [False, True])
@pytest.mark.parametrize(
    ("before", "after", "hour"),
    [
        ("", "timezone: Europe/Berlin", 11),
        ("fields: {at: {type: timestamp}}", "timezone: Europe/Berlin", 11),
        ("fields: {at: {type: timestamp}}", "path: edited", 9),
    ],
)
def test_stored_versions_do_not_count_once_the_cursor_is_read_in_another_way(
    shop, sql, before, after, hour, upgraded
):
    record = order(1, at="2026-01-01T12:00:00", edited="2026-01-01T09:00:00")
    shop.edit(ADD + before, CURSOR)
    shop.run(record)
    if upgraded:
        sql("UPDATE crawl_sources SET settings = settings - 'versions'")
        assert "read again" not in shop.edit(ADD + before, CURSOR)
    shop.edit(ADD + f"fields: {{at: {{type: timestamp, {after}}}}}", CURSOR)
    shop.run(record)
    assert shop.alerts() == []
    assert sql("SELECT at FROM o") == [(datetime(2026, 1, 1, hour, tzinfo=UTC),)]


def test_stored_versions_still_count_after_an_edit_to_another_field(shop, sql):
    shop.edit("fields: {id: {}, title: {}, at: {type: timestamp}}", CURSOR)
    shop.run(order(1))
    shop.edit("fields: {id: {}, title: {exact: true}, at: {type: timestamp, required: true}}", CURSOR)
    shop.run(order(1, title="older", at="2026-01-01T11:00:00Z"))
    assert sql("SELECT title FROM o") == [("no 1",)]


@pytest.mark.parametrize("learning", ["", ADD + "fields: [id]"])
def test_a_removed_field_that_is_learned_later_gets_its_column_back(shop, sql, learning):
    for keys in ("fields: {id: {}, amount: {type: decimal}}", "fields: [id]", "fields: [id, title]"):
        shop.edit(keys)
        shop.run(order(1))
    assert shop.alerts() == []
    shop.edit(learning)
    shop.run(order(1, amount=6))
    assert sql("SELECT amount, to_jsonb(o.*) ? 'amount_2' FROM o") == [(6, False)]


def test_a_learned_list_keeps_its_nulls(shop, sql):
    shop.run(order(1, sizes=[1, 2, 3]), order(2, sizes=[4]))
    shop.run(order(1, sizes=[1, None, 3]), order(2, sizes=[4]))
    assert sql("SELECT sizes FROM o ORDER BY id") == [([1, None, 3],), ([4],)]


def test_a_learned_list_keeps_its_empty_texts(shop, sql):
    shop.run(order(1, lines=["Acme", "", "Berlin"]))
    assert sql("SELECT lines FROM o") == [(["Acme", "", "Berlin"],)]


@pytest.mark.parametrize("at_first", [[{"name": "red"}], [{"name": "red"}, "blue"]])
def test_a_plain_value_among_a_childs_objects_is_stored(shop, sql, at_first):
    shop.edit("children: {tags: {}}")
    shop.run(order(1, tags=at_first))
    shop.run(order(1, tags=[{"name": "red"}, "blue"]))
    assert sql("SELECT name, other_fields FROM o_tags ORDER BY position") == [("red", None), (None, "blue")]


def test_verify_names_a_record_whose_item_cannot_be_stored(shop):
    shop.edit("children: {items: {key: sku, fields: {sku: {}, qty: {type: integer}}}}")
    shop.run(order(1), order(2))
    shop.run(order(1), order(2, items=[{"sku": "a", "qty": 2.5}]))
    assert "2 records checked: 1 stale" in shop.verify()
