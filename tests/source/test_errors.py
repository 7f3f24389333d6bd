"""Each fault is told with its file, its line and its fix."""

import re

import pytest

from recrawl.source import SourceError

API = "key: id\nfields: {id: }\napi:\n  url: https://a.example/x\n"
FIELDS = "key: id\napi: {url: https://a.example/x}\nfields:\n  id:\n"
SITE = "site:\n  sitemaps: https://a.example/s.xml\n"
PAGE = SITE + "fields:\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 17))

# The fault is on the last line of each.
FAULTS = [
    (API + "shedule: 1h", "did you mean `schedule`?"),
    (API + "Schedule: 1h", "did you mean `schedule`?"),
    (API + "delay: 1s", "belongs under `http`"),
    (API + "http.delay: 1s", "nest it"),
    (API + "http: {delay:1s}", "space after the colon"),
    (API + "  paginate:\n    nxt: a", "did you mean `next`?"),
    (API + "  url: https://b.example/", "repeated (first on line 4)"),
    (API + "schedule: @daily", "quote a value"),
    (API + "  params: {a: ${since}}", "in quotes"),
    (API + "\tformat: csv", "spaces, not tabs"),
    (API + 'table: "\\d"', "single quotes"),
    (API + "table: !!python/name:os.system x", "tags are not supported"),
    (API + "---\na: b", "second document"),
    (API + "table: ${env.RECRAWL_UNSET}", "RECRAWL_UNSET is not set"),
    (API + "schedule: 61 * * * *", "cron minute"),
    (API + "schedule: 0 * * *", "five fields"),
    (API + "schedule: 0 0 31 2 *", "no day 31"),
    (API + "schedule: '@dayly'", "did you mean `@daily`?"),
    (API + "lock_timeout: 10", "a number and a unit"),
    (API + "history: maybe", "true or false"),
    (API + "workers: 0", "at least 1"),
    (API + "hook: hooks.py:clean", "module:function"),
    (API + "table: crawl_things", "recrawl's own"),
    (API + "table: a.b.c", "schema.table"),
    (API + "history: true\ntable: " + "t" * 60, "55 bytes"),
    (API + "deletes: {max_fraction: 20}", "from 0 to 1"),
    (API + "alerts: {email: nobody}", "not an email"),
    (API + "http: {auth: {connection: c, as: header}}", "needs `name`"),
    (API + "http: {auth: {as: bearer}}", "http.auth.connection: is required"),
    (API + 'http: {headers: {A: "b\\r\\nC: d"}}', "one line"),
    (API + "http: {cache: {ttl: [{match: a}]}}", "http.cache.ttl[0].ttl: is required"),
    (API + "site: {seeds: https://a.example/}", "not both"),
    (API + "  paginate:\n    next: a\n    one_page: true", "contradicts `next`"),
    (API + "  rules: [{status: [403, 4040], then: empty}]", "at most 599"),
    (PAGE + "  a: {css: 'th:contains(\"x\") + td'}", ":lexbor-contains"),
    (SITE + "  budget: lots", "or `none`"),
    (API + "  format: jsn", "did you mean `json`?"),
    (API + "  delimiter: ';'", "format: csv"),
    (API + "  records: $.items", "leading `$.`"),
    (API + "  deleted_if: lenght(a)", "no function lenght"),
    (API + "  format: xml\n  records: //a[", "not XPath"),
    (API + "  params: {a: '${snice}'}", "did you mean `since`?"),
    (API + "  params: {a: '${TOKEN}'}", "${env.TOKEN}"),
    (API + "  params: {a: '${since'}", "closing }"),
    (API + "  params: {a: '${since}'}", "add `api.cursor`"),
    (API + "  params: {a: '${page}'}", "add `paginate.token`"),
    (API + "  cursor: {}", "no request uses ${since}"),
    (API + "  paginate: {token: t}", "no request uses ${page}"),
    (API + "  each: [a]", "no request uses ${item}"),
    (API + "  each: {source: a, feild: b}", "did you mean `field`?"),
    (API + "  params: {a: '${item}'}\n  each: {source: absent, field: id}", "no source `absent`"),
    (API + "  params: {a: '${since}'}\n  cursor: {window: 1d}", "no request uses ${until}"),
    (API + "  paginate: {next: a, token: b}", "keep one"),
    (API + "  cursor: {timezone: Asia/Seol}", "did you mean `Asia/Seoul`?"),
    (API + "  cursor: {start: 03/04/2026}", "year first"),
    (API + "  cursor: {overlap: 10}", "needs a unit"),
    (API + "  cursor: {format: YYYY-MM-DD}", "strftime"),
    (API + "  detail: https://a.example/${id}", "${record.id}"),
    (API + "  rules:\n  - {status: 403, then: pause}\n  - {then: fail}", "api.rules[1]: would cover"),
    ("key: id\nfields: {id: }\napi: {url: a.example/x}", "write it in full"),
    ("api: {url: https://a.example/}\nfields: {sku: }\nkey: [skuu]", "did you mean `sku`?"),
    ("{api: {url: https://a.example/}, fields: {sku: }}", "add `key: [sku]`"),
    (FIELDS + "  is_active:", "origin_is_active: {path: is_active}"),
    (FIELDS + "  xmin:", "rename the field"),
    (FIELDS + f"  {'ö' * 32}:", "63 bytes"),
    (FIELDS + "  a: integer", "{type: integer}"),
    (FIELDS + "  a: {css: b}", "use `path`"),
    (FIELDS + "  a: {path: first-name}", "double quotes"),
    (FIELDS + "  a: {pattern: '('}", "not a regular expression"),
    (FIELDS + "  a: {min: 1}", "min_length"),
    (FIELDS + "  a: {locale: de}", "set `type`"),
    (FIELDS + "  a: {type: decimal, locale: german}", "not a locale"),
    (FIELDS + "  a: {type: integer, min: 10, max: 9}", "swap them"),
    (FIELDS + "  a: {value: '${item}'}", "api.each"),
    (FIELDS + "  a: {map: {Yes: 1, YES: 2}}", "another letter case"),
    (PAGE + "  a:\n    css: #sku", "needs quotes"),
    (PAGE + "  a: {css: 'a >>> ['}", "not a CSS selector"),
    (PAGE + "  a: {css: 'a::text'}", "text is the default"),
    (PAGE + "  a: {css: a, xpath: //a}", "keep one"),
    (PAGE + "  a: {jsonld: offers.price}", "@type"),
    (PAGE + "  a: {feed: titel}", "did you mean `title`?"),
    (SITE + "  follow: /a", "`seeds`"),
    (SITE + "  include:\n  - /a\n  - '*.html'", "write .*"),
    (SITE + "  revisit: [{every: 1h, max: 2h}]", "unless `every` is `auto`"),
    ("site: {include: a}", "nowhere to start"),
    ("schedule:\xa01h\nkey: id", "no-break space"),
    ("- a", "`key: value`"),
    ("a: " + "[" * 100_000, "levels deep"),
    (BOMB.rstrip(), "aliases expanded"),
    ("a: &a [*a]", "no anchor"),
    ("#" * 3_000_000, "larger than 2 MB"),
]


@pytest.mark.parametrize(("text", "fix"), FAULTS, ids=[fix for _, fix in FAULTS])
def test_fault(load, text, fix):
    line = text.count("\n") + 1
    with pytest.raises(SourceError, match=rf"things\.yml:{line}: .*{re.escape(fix)}"):
        load(text.encode())


def test_several_faults_are_told_at_once(load):
    with pytest.raises(SourceError, match=r"yml:5: api.format: .*\n.*yml:6: history: "):
        load(API + "  format: pdf\nhistory: 7")


def test_not_utf8(load):
    with pytest.raises(SourceError, match=r"things\.yml:5: not UTF-8"):
        load((API + "table: größe").encode("cp1252"))


def test_a_fault_in_the_defaults_names_that_file(load):
    with pytest.raises(SourceError, match=r"_defaults\.yml:2: http\.dely"):
        load(API + "http: {retries: 1}", defaults="http:\n  dely: 1s")


def test_twins(load):
    load(API)
    with pytest.raises(SourceError, match=r"things\.yml has the same name"):
        load(API, "things.yaml")


@pytest.mark.parametrize("table", ["things", "public.things", "things_history"])
def test_one_source_owns_a_table(load, table):
    load(API + "history: true")
    with pytest.raises(SourceError, match=r"other\.yml:5: table: things\.yml also writes"):
        load(API + f"table: {table}", "other.yml")
    assert load(API + "table: raw.things", "other.yml").table_schema == "raw"


def test_a_table_in_the_defaults_would_be_shared_by_all(load):
    with pytest.raises(SourceError, match=r"_defaults\.yml:1: table"):
        load(API, defaults="table: all_things")
