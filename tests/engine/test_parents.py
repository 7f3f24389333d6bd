"""A source that reads a listing for each row of another."""

import pytest

import recrawl
from tests.support.service import FakeService

NOTES = "customers/1/orders/10/notes"
ORDER_ID = 'order_id: {value: "${item.id}", type: integer}'


@pytest.fixture
def shop(server, make_source, tmp_path, database_url, sql):
    service = FakeService(server)

    def start(each="", without=""):
        text = service.yaml().replace("id]}", f"id]{each}}}").replace(without, "")
        (tmp_path / "sources" / "shop.yml").write_text(text)
        assert run().status == "succeeded"

    def run(name="shop", mode="incremental"):
        server.log.clear()
        return recrawl.run(name, mode, database_url=database_url)

    service.start, service.run = start, run
    service.notes = lambda: sql("SELECT id, text FROM shop_notes WHERE is_active ORDER BY id")
    service.read = lambda: [seen.path.split("/")[-2] for seen in server.log if seen.path.endswith("notes")]
    return service


def test_a_deleted_parent_fails_no_run_and_takes_its_descendants_along(shop, sql):
    shop.start()
    del shop.listings["customers"][2], shop.listings["customers/2/orders"]
    del shop.listings["customers/2/orders/20/notes"]
    for _ in range(2):
        assert shop.run().status == "succeeded"
    assert shop.notes() == shop.truth("notes")
    assert sql("SELECT id FROM shop_orders WHERE NOT is_active") == [(20,)]


def test_a_flagged_parents_children_go_without_a_pass_and_return_with_it(shop):
    shop.start(", changed: true")
    del shop.listings["customers/1/orders"][10]
    for _ in range(2):
        shop.run()
    assert [id for id, _ in shop.notes()] == [110, 200]
    shop.listings["customers/1/orders"][10] = "open"
    shop.run()
    assert shop.notes() == shop.truth("notes")


def test_listings_that_are_all_gone_fail_the_run(shop):
    shop.start()
    shop.listings = {path: each for path, each in shop.listings.items() if "notes" not in path}
    report = shop.run("shop_notes")
    assert report.status == "failed"
    assert "404" in report.error
    assert len(shop.notes()) == 3


def test_only_the_parents_that_changed_are_read_until_a_miss_is_settled(shop):
    shop.start(", changed: true")
    shop.run()
    assert shop.read() == []
    shop.listings["customers/1/orders"][10], shop.listings[NOTES] = "paid", {101: "new"}
    for read in (["10"], ["10"], []):
        assert not shop.run().alerts
        assert shop.read() == read
    assert shop.notes() == shop.truth("notes")


def test_a_parents_last_child_is_flagged_by_the_second_run(shop):
    shop.start(", changed: true")
    shop.listings["customers/1/orders"][10], shop.listings[NOTES] = "paid", {}
    for listings in (1, 2, 0):
        assert not shop.run().alerts
        assert len(shop.read()) == listings
    assert shop.notes() == shop.truth("notes")


def test_runs_that_find_every_listing_empty_flag_nothing_and_catch_up_later(shop):
    shop.start(", changed: true")
    before = shop.notes()
    shop.listings["customers/1/orders"][10], shop.listings[NOTES][100] = "paid", "edited"
    sound = shop.listings
    shop.listings = {path: {} if "notes" in path else each for path, each in sound.items()}
    for _ in range(4):
        shop.run()
    assert shop.notes() == before
    shop.listings = sound
    shop.run()
    assert shop.notes() == shop.truth("notes")


def test_a_changed_parent_stays_due_while_its_listing_fails(shop):
    shop.start(", changed: true")
    shop.listings["customers/1/orders"][10], shop.listings[NOTES][100] = "paid", "edited"
    shop.broken.add(NOTES)
    assert shop.run().status == "failed"
    shop.broken.clear()
    shop.run()
    assert shop.notes() == shop.truth("notes")


def test_a_pass_that_goes_on_reads_again_under_a_parent_that_has_changed_meanwhile(shop):
    shop.start(", changed: true")
    shop.broken.add("customers/2/orders/20/notes")
    assert shop.run("shop_notes", "full").status == "incomplete"
    shop.broken.clear()
    shop.listings["customers/1/orders"][10], shop.listings[NOTES][100] = "paid", "edited"
    assert not shop.run().alerts
    assert (sorted(shop.read()), shop.notes()) == (["10", "20"], shop.truth("notes"))


def test_a_listing_that_a_crashed_run_finished_does_not_stand_in_for_the_next_runs(shop, sql, monkeypatch):
    def crash(*_):
        raise KeyboardInterrupt

    shop.start(", changed: true")
    shop.listings["customers/1/orders"][10] = "paid"
    shop.run("shop_orders")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("recrawl.apis.work.finish", crash)
        shop.run("shop_notes")
    shop.listings["customers/1/orders"][10], shop.listings[NOTES][101] = "sent", "new"
    shop.run()
    assert (shop.notes(), sql("SELECT key FROM crawl_deletes")) == (shop.truth("notes"), [])


def test_a_pass_tells_of_children_that_change_without_their_parent(shop):
    shop.start(", changed: true")
    shop.listings[NOTES][100] = "edited"
    shop.run()
    shop.run(mode="full")
    (alert,) = shop.run().alerts
    assert alert["rule"] == "drift_found"
    assert "each.changed" in alert["message"]
    assert shop.notes() == shop.truth("notes")
    assert not shop.run().alerts


def test_a_parent_that_changes_just_before_its_childs_pass_is_not_blamed(shop):
    shop.start(", changed: true")
    shop.listings["customers/1/orders"][10], shop.listings[NOTES][100] = "paid", "edited"
    assert [shop.run("shop_notes", "full").alerts, shop.run().alerts] == [[], []]


def test_a_record_that_is_rewritten_as_it_moves_to_another_parent_is_no_clash(shop):
    shop.start(", changed: true")
    shop.listings["customers/1/orders"] = {10: "emptied", 11: "merged"}
    shop.listings[NOTES], shop.listings["customers/1/orders/11/notes"][100] = {}, "rewritten"
    assert not shop.run().alerts
    assert shop.notes() == shop.truth("notes")


@pytest.mark.parametrize(
    ("is_deleted", "status", "told"),
    [
        (True, 404, None),
        (False, 404, "then: empty"),
        (True, 500, "run shop_orders --mode full"),
        (False, 500, None),
    ],
)
def test_an_unread_listing_is_explained_by_what_the_parent_knows(shop, caplog, is_deleted, status, told):
    shop.start()
    del shop.listings[NOTES]
    if is_deleted:
        del shop.listings["customers/1/orders"][10]
    if status == 500:
        shop.broken.add(NOTES)
    caplog.clear()
    assert (shop.run().status == "succeeded") == (status == 404)
    warnings = [
        each.message
        for each in caplog.records
        if "shop_orders" in each.message and each.levelname == "WARNING"
    ]
    assert [told in each for each in warnings] == ([True] if told else [])


@pytest.mark.parametrize("each", ["", ", changed: true"])
def test_a_listing_that_stays_away_under_a_live_parent_alerts_until_it_answers(shop, each):
    def alerts():
        return [alert["message"] for alert in shop.run(mode="full").alerts]

    shop.start(each)
    notes = shop.listings.pop(NOTES)
    assert alerts() == []
    for _ in range(2):
        (message,) = alerts()
        assert "shop_orders still shows 1 row whose listing answers 404" in message
    shop.listings[NOTES] = notes
    assert (alerts(), shop.notes()) == ([], shop.truth("notes"))


def test_a_delete_that_the_parent_has_not_looked_for_raises_no_alert(shop):
    shop.start()
    del shop.listings[NOTES], shop.listings["customers/1/orders"][10]
    for _ in range(3):
        assert not shop.run("shop_notes", "full").alerts


@pytest.mark.parametrize("call", [recrawl.read, recrawl.changes])
def test_a_file_of_streams_is_no_table_and_names_its_own(shop, database_url, call):
    shop.start()
    with pytest.raises(recrawl.RecrawlError, match="shop_customers"):
        call("shop", database_url=database_url)


@pytest.mark.parametrize("order", [10, 11])
@pytest.mark.parametrize("is_deleted", [True, False], ids=["parent deleted", "taken from the parent"])
@pytest.mark.parametrize("is_shared_at_first", [True, False])
def test_a_record_stays_while_any_parent_lists_it(shop, order, is_deleted, is_shared_at_first):
    orders, notes = shop.listings["customers/1/orders"], "customers/1/orders/{}/notes".format
    shop.listings[notes(21 - order)][7] = "shared"
    if not is_shared_at_first:
        shop.start(", changed: true", without=ORDER_ID)
    orders[order], shop.listings[notes(order)][7] = "linked", "shared"
    if is_shared_at_first:
        shop.start(", changed: true", without=ORDER_ID)
    shop.run()
    orders[order], shop.listings[notes(order)] = "emptied", {8: "new"}
    if is_deleted:
        del orders[order], shop.listings[notes(order)]
    for _ in range(4):
        assert not shop.run().alerts
        assert (7, "shared") in shop.notes()
    assert (shop.run("shop_notes").rows["unconfirmed"] > 0, shop.read()) == (True, [])
    assert not shop.run("shop_notes", "full").alerts
    assert shop.notes() == shop.truth("notes")


def test_a_move_delays_deletes_only_until_the_next_pass(shop):
    shop.start(", changed: true")
    orders = shop.listings["customers/1/orders"]
    orders.update({10: "emptied", 11: "merged"})
    shop.listings["customers/1/orders/11/notes"][100] = shop.listings[NOTES].pop(100)
    shop.run()
    shop.run(mode="full")
    del orders[11], shop.listings["customers/1/orders/11/notes"]
    for _ in range(2):
        shop.run()
    assert shop.notes() == shop.truth("notes") == [(200, "note")]


@pytest.mark.parametrize("comes", [True, False])
def test_a_new_parents_listing_that_is_not_found_gets_one_more_try(shop, comes):
    shop.start(", changed: true")
    shop.listings["customers/1/orders"][12] = "new"
    shop.run()
    if comes:
        shop.listings["customers/1/orders/12/notes"] = {120: "late"}
    for read in (["12"], []):
        shop.run()
        assert (shop.read(), shop.notes()) == (read, shop.truth("notes"))


def test_a_parent_has_changed_if_only_its_version_has(server, make_source, run, sql):
    orders, notes = [{"id": n, "at": "2026-01-01T00:00:00Z"} for n in (1, 2)], {"1": "old", "2": "old"}
    server.route("/orders", lambda seen: orders)
    server.route("/notes", lambda seen: [{"id": seen.query["of"], "text": notes[seen.query["of"]]}])
    ranged = "params: {since: '${since}'}, cursor: {field: at}"
    parent = make_source(
        f"api: {{url: '{server.url}/orders', {ranged}}}\nkey: id\nfields: {{id: {{}}}}", "orders"
    )
    each = "params: {of: '${item}'}, each: {source: orders, field: id, changed: true}"
    child = make_source(f"api: {{url: '{server.url}/notes', {each}}}\nkey: id")

    def asked():
        run(parent)
        run(child)
        return sorted(seen.query["of"] for seen in server.log)

    assert [asked(), asked()] == [["1", "2"], []]
    orders[1]["at"], notes["2"] = "2026-01-02T00:00:00Z", "new"
    assert [asked(), asked()] == [["2"], []]
    assert sql("SELECT text FROM things ORDER BY id") == [("old",), ("new",)]
