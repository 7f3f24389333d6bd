"""G4. Deletes need evidence."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.server import Reply
from tests.support.sources import FakeApi, iso


@pytest.fixture
def flagged_by_passes(run, sql):
    """Makes as many full passes as a delete takes, and gives the number of flagged rows."""

    def flagged_by_passes(source):
        run(source, "full")
        run(source, "full")
        return sql("SELECT count(*) FROM things WHERE NOT is_active")[0][0]

    return flagged_by_passes


def test_absence_from_complete_passes_is_evidence(api, watched, flagged_by_passes, active):
    source = watched(api.yaml())
    del api.records[3]
    assert (flagged_by_passes(source), active()) == (1, api.truth())


@pytest.mark.rests_on("whole passes")
def test_a_listing_that_breaks_off_is_none(guarantee, api, watched, flagged_by_passes):
    source = watched(api.yaml())
    api.intercept = lambda seen: Reply("", 500) if seen.query.get("offset") == "20" else None
    with guarantee:
        assert flagged_by_passes(source) == 0


@pytest.mark.rests_on("doubt of empty listings")
def test_an_empty_listing_is_none(guarantee, server, watched, flagged_by_passes):
    api = FakeApi(server, 5)
    source = watched(api.yaml())
    api.records.clear()
    with guarantee:
        assert flagged_by_passes(source) == 0


@pytest.mark.rests_on("doubt of keyless records")
def test_an_unreadable_key_is_none(guarantee, api, watched, flagged_by_passes):
    source = watched(api.yaml())
    api.put(3, id="three")
    with guarantee:
        assert flagged_by_passes(source) == 0


@pytest.mark.rests_on("second look")
def test_a_record_that_is_edited_during_each_pass_is_not_absent(guarantee, api, watched, flagged_by_passes):
    def edit_as_a_pass_begins(seen):
        if seen.query["since"].startswith("2000") and "offset" not in seen.query:
            api.put(3, updated_at=iso(datetime.now(UTC) + timedelta(seconds=2)))

    source = watched(api.yaml())
    api.intercept = edit_as_a_pass_begins
    with guarantee:
        assert flagged_by_passes(source) == 0


@pytest.mark.rests_on("doubt of broken sitemaps")
def test_a_cut_off_sitemap_is_none(guarantee, site, watched, flagged_by_passes):
    source = watched(site.yaml(rest="deletes: {unlisted: gone}"))
    cut = site.sitemap(range(1, 17)).removesuffix("</urlset>")
    site.intercept = lambda seen: cut if seen.path == "/sitemap.xml" else None
    with guarantee:
        assert flagged_by_passes(source) == 0


@pytest.mark.rests_on("delete guard")
def test_a_site_that_answers_404_everywhere_keeps_its_rows(guarantee, site, watched, flagged_by_passes):
    source = watched(site.yaml())
    site.intercept = lambda seen: Reply("", 404) if seen.path.startswith("/product/") else None
    with guarantee:
        assert flagged_by_passes(source) == 0


@pytest.mark.rests_on("delete guard")
def test_held_deletes_stay_held_while_some_records_return(
    guarantee, api, watched, flagged_by_passes, run, active
):
    source, everything = watched(api.yaml()), dict(api.records)
    api.records = {number: record for number, record in everything.items() if number > 12}
    flagged_by_passes(source)
    api.records = everything
    for number in range(1, 5):
        api.put(number, name="edited")
    assert run(source).status == "succeeded"
    with guarantee:
        assert active() == api.truth()


def test_a_record_that_moves_after_the_sitemap_was_read_is_not_flagged(site, watched, run, active):
    shelves = {number: [number] for number in site.prices}

    def shelf(seen):
        number = seen.path.removeprefix("/product/")
        if not number.isdigit():
            return None
        if number == "1" and site.prices[1] == 99 and shelves[1] == [1]:
            shelves[1], shelves[2] = [21], [1, 2]
            site.put(1, 99)
            site.put(2, 2)
        return "".join(f'<p><b id="sku">{sku}</b><i class="price">5</i></p>' for sku in shelves[int(number)])

    site.intercept = shelf
    source = watched(site.yaml("audit: 0\n  records: p"))
    site.put(1, 99)
    assert run(source).status == "succeeded"
    assert sorted(active("sku, price")) == list(range(1, 22))


def test_absence_is_flagged_though_the_changes_since_the_pass_began_exceed_max_pages(
    api, make_source, run, active
):
    def run_to_the_end(mode):
        assert any(run(source, mode).status == "succeeded" for _ in range(10))

    yaml = api.yaml("paginate: {next: next, max_pages: 2}", "deletes: {misses: 1}")
    source = make_source(yaml.replace(', until: "${until}"', ""))
    run_to_the_end("full")
    del api.records[25]
    for number in api.records:
        api.put(number, updated_at=iso(datetime.now(UTC) + timedelta(minutes=5)))
    for mode in ("full", "incremental", "incremental"):
        run_to_the_end(mode)
    assert active() == api.truth()
