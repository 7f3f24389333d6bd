"""The browser as a fetcher, on a real Chromium."""

import contextlib
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from recrawl.errors import UsageError
from recrawl.fetch.auth.credentials import Credentials
from recrawl.fetch.browser.data_requests import data_requests
from recrawl.fetch.client import Client, Request
from recrawl.fetch.errors import FetchError, NotRendered
from recrawl.records.extract.page import Page
from recrawl.sites.fetcher import page_fetcher
from tests.support.scripts import redirect
from tests.support.server import Reply, Server

pytestmark = pytest.mark.slow
SECRET = "the-secret-0123456789"


@pytest.fixture
def fetcher(make_source, server):
    with contextlib.ExitStack() as stack:

        def make(http=None, **site):
            site = {"sitemaps": [f"{server.url}/sitemap.xml"], "render": True} | site
            fields = {"name": {"css": "h1"}, "price": {"css": ".price"}}
            key = {"key": "name"} if "records" in site else {}
            source = make_source(json.dumps({"site": site, "fields": fields, "http": http or {}} | key))
            client = stack.enter_context(Client(source, credentials=lambda _: Credentials(None, SECRET)))
            return stack.enter_context(page_fetcher(source, client))

        yield make


def scripted(server, path, script):
    server.route(path, f'<!doctype html><div id="app"></div><script>{script}</script>')
    return Request(server.url + path)


def shown(page):
    return page.body.decode().partition('<div id="app">')[2].partition("</div><script")[0]


def test_pages_are_read_once_they_settle(fetcher, server, app):
    server.route("/moved", redirect("/api/p/2"))
    server.route("/late.js", Reply(b"export default 'module'", headers={"Content-Type": "text/javascript"}))
    server.route("/echo", lambda seen: f"{seen.body.decode()} {seen.headers.get('Cookie')}")
    server.route("/cookie", Reply("", headers={"Set-Cookie": "theirs=1; Path=/"}))
    show = "const show = text => app.innerHTML = `<h1>${text}</h1>`; show('loading');"
    cases = {
        "setTimeout(() => setTimeout(() => show('timers'), 200), 100)": "timers",
        "import('/late.js').then(module => show(module.default))": "module",
        "fetch('/moved').then(r => r.json()).then(item => show(item.name))": "Lamp 2",
        "document.cookie = 'ours=2'; fetch('/cookie').then(() => fetch('/echo', {method: 'POST', body: 'ü'}))"
        ".then(r => r.text()).then(show); localStorage.seen = sessionStorage.seen = 1": "ü ours=2; theirs=1",
        "onpagehide = () => document.cookie = localStorage.seen = 'late=1'; show('leaves')": "leaves",
        "show(`${localStorage.seen} ${sessionStorage.seen} ${document.cookie}.`)": "undefined undefined .",
        "show('polls'); (function ask() { fetch('/api/p/1').then(() => setTimeout(ask, 20)) })()": "polls",
        "let n = 0, t = setInterval(() => show(++n < 99 ? n : clearInterval(t) || 'drawn'), 4)": "drawn",
        "const text = app.firstChild.firstChild, start = performance.now(); (function count() {"
        "const n = Math.min(9, (performance.now() - start) / 100 | 0); if (text.data != n) text.data = n;"
        "if (n < 9) requestAnimationFrame(count) })()": "9",
        "const image = new Image(); image.onerror = () => show('placeholder');"
        "image.onload = () => show('photo'); image.src = '/photo.png'; setTimeout(() => 0, 500)": "photo",
        "alert('hello'); show('after a dialog')": "after a dialog",
    }
    browser = fetcher()
    for number, (script, expected) in enumerate(cases.items()):
        assert shown(browser.send(scripted(server, f"/{number}", show + script))) == f"<h1>{expected}</h1>"
    page = browser.send(scripted(server, "/leads-on", "location = '/p/3'"))
    assert (page.url, page.redirected, "Lamp 3" in shown(page)) == (f"{server.url}/p/3", True, True)
    (best,) = data_requests(*browser.explore(Request(f"{server.url}/p/1")))
    assert best.ask.url == f"{server.url}/api/p/1"


def test_pages_share_a_process_but_each_asks_for_its_own_scripts(fetcher, server):
    headers = {"Content-Type": "text/javascript", "Cache-Control": "max-age=600"}
    script = b"app.innerHTML = '<h1>A</h1><p class=price>1'; navigation.onnavigate = e => e.preventDefault()"
    server.route("/kept.js", Reply(script, headers=headers))
    server.fallback = lambda seen: '<div id="app"></div><script src="/kept.js"></script>'
    browser, processes = fetcher(), []
    for number in range(3):
        _, answers = browser.explore(Request(f"{server.url}/{number}"))
        assert [ask.kind for ask in answers] == ["document", "script"]
        processes.append(renderer_processes())
    assert processes[0] >= processes[2] != set()


def renderer_processes():
    found = set()
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if "--type=renderer" in " ".join(process.cmdline()):
                found.add(process.pid)
    return found


def test_the_browser_obeys_scope_robots_pace_and_secrets(fetcher, server, app):
    server.route("/robots.txt", "User-agent: *\nDisallow: /private")
    server.route("/echo", lambda seen: seen.headers["Authorization"])
    script = b"fetch('/private/worker'); new WebSocket('ws://' + location.host + '/socket')"
    server.route("/worker.js", Reply(script, headers={"Content-Type": "text/javascript"}))
    with Server(host="127.0.0.2") as other:
        server.route("/away", redirect(other.url))
        request = scripted(
            server,
            "/nosy",
            f"""for (const url of ['{other.url}', '/private', '/away']) fetch(url).catch(() => 0);
            new Image().src = '/image.png'; new WebSocket('ws://{server.host}/socket');
            new Worker('/worker.js');
            new EventSource('/events'); navigator.sendBeacon('/beacon'); open('{other.url}');
            navigator.serviceWorker.register('/service.js'); fetch('/api/p/1', {{method: 'DELETE'}});
            document.body.append(Object.assign(document.createElement('iframe'), {{src: '/frame'}}));
            fetch('/echo').then(r => r.text())
                .then(text => app.innerHTML = `<h1>${{[...text].reverse().join('')}}</h1>`)""",
        )
        page = fetcher({"delay": "0.05s", "auth": {"connection": "c"}}).send(request)
    assert shown(page) == f"<h1>{'Bearer ~redacted-auth~'[::-1]}</h1>"
    assert not other.log
    assert {seen.path for seen in server.log} == {"/robots.txt", "/nosy", "/away", "/worker.js", "/echo"}
    assert server.log[-1].started - server.log[0].started > 0.05 * 3


def test_a_page_that_hangs_or_crashes_costs_that_page_alone(fetcher, server, app):
    def kill_browser(seen):
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if "--remote-debugging-pipe" in " ".join(process.cmdline()):
                    process.kill()
        return {}

    server.route("/kill", kill_browser)
    server.route("/broken", Reply("", 503))
    with pytest.raises(NotRendered, match="did not finish within 1s"):
        fetcher({"timeout": "1s"}).send(scripted(server, "/hangs", "while (true);"))
    browser = fetcher()
    with ThreadPoolExecutor(2) as pool:
        crashed = pool.submit(browser.send, scripted(server, "/crashes", "fetch('/kill')"))
        assert "Lamp 1" in shown(browser.send(Request(f"{server.url}/p/1")))
        with pytest.raises(NotRendered, match="the browser failed on it"):
            crashed.result()
    with pytest.raises(FetchError, match=r"/broken.*503"):
        browser.send(scripted(server, "/half", "app.innerHTML = '<h1>No price</h1>'; fetch('/broken')"))


def test_a_selector_that_never_appears_names_what_was_blocked(fetcher, server, app):
    browser = fetcher({"timeout": "4s"}, wait_for=".price")
    with pytest.raises(NotRendered, match=r"never appeared.*cdn\.test.*outside"):
        browser.send(scripted(server, "/cdn", "import('http://cdn.test/react.js')"))
    assert browser.send(Request(f"{server.url}/p/9")).status == 404


@pytest.mark.parametrize(("heading", "status"), [("'No such lamp'", 404), ("names[9]", 200)])
def test_a_notice_in_place_of_a_record_is_gone_but_a_record_that_lacks_a_part_is_not(
    fetcher, server, heading, status
):
    server.route("/names", {"9": "Lämp"})
    script = f"""fetch('/prices/9').then(() => fetch('/names')).then(answer => answer.json())
        .then(names => app.innerHTML = `<h1>${{{heading}}}</h1>`)"""
    server.route("/lamps.js", Reply(script, headers={"Content-Type": "text/javascript"}))
    assert fetcher().send(scripted(server, "/lamp/9", "import('/lamps.js')")).status == status


GROWS = """let count = 0; const add = () => {
    if (count < 4) app.insertAdjacentHTML('beforeend', `<h1 style="height: 900px">Lamp ${++count}</h1>`);
}; add();"""
CLICKS = GROWS + "app.before(Object.assign(document.createElement('button'), {onclick: add}))"
SCROLLS = GROWS + "onscroll = () => scrollY + innerHeight > document.body.scrollHeight - 9 && setTimeout(add)"
ABOVE_A_FOOTER = f"""{GROWS}
document.body.insertAdjacentHTML('beforeend', '<p id=mark>…</p><p style="height: 4000px">End</p>');
new IntersectionObserver(([seen]) => seen.isIntersecting && setTimeout(add, 300)).observe(mark)"""


@pytest.mark.parametrize(
    ("script", "more", "expected"),
    [(SCROLLS, "scroll", 4), (ABOVE_A_FOOTER, "scroll", 4), (CLICKS, {"click": "button", "limit": 3}, 4)],
    ids=["scroll", "scroll above a tall footer", "click up to the limit"],
)
def test_more_is_loaded(fetcher, server, script, more, expected):
    assert shown(fetcher(more=more).send(scripted(server, "/", script))).count("<h1") == expected


@pytest.mark.parametrize("status", [403, 404])
def test_a_refused_batch_is_not_the_end_of_a_list(fetcher, server, status):
    server.route("/batch", Reply("", status))
    script = CLICKS.replace("onclick: add", "onclick: () => fetch('/batch')")
    with pytest.raises(NotRendered, match=r"/batch.*403") if status == 403 else contextlib.nullcontext():
        assert shown(fetcher(more={"click": "button"}).send(scripted(server, "/", script))).count("<h1") == 1


LABELLED = CLICKS.replace("onclick: add", "innerText: 'View more', onclick: add")


@pytest.mark.parametrize(
    ("script", "more", "said"),
    [
        (LABELLED, {"click": ".old"}, "'View more' does"),
        (LABELLED, "scroll", "'View more' does"),
        (SCROLLS, {"click": ".old"}, "scrolling does"),
        (LABELLED.replace("onclick: add", ""), {"click": ".old"}, None),
    ],
    ids=["renamed", "now a button", "now scrolled", "ended"],
)
def test_nor_is_another_way_to_load_more(fetcher, server, script, more, said):
    browser = fetcher(more=more, records="h1")
    with pytest.raises(NotRendered, match=said) if said else contextlib.nullcontext():
        assert shown(browser.send(scripted(server, "/", script))).count("<h1") == 1


@pytest.mark.parametrize(
    ("path", "answer", "said"),
    [
        ("/price", Reply("", 403), "served before, answered 403"),
        ("/price", {"errors": [{"message": "busy"}], "data": None}, "errors and no data"),
        ("/live.js", Reply("", 404), "served before, answered 404"),
        (
            "/",
            "<script src=//cdn.test/v1/live.js></script><h1>Lamp</h1><p class=price>0",
            "moved to cdn.test",
        ),
    ],
)
def test_a_placeholder_is_not_read_once_a_request_lapses(fetcher, server, path, answer, said):
    script = "fetch('/price').then(async answer => answer.ok && (price.innerText = await answer.text()))"
    server.route("/price", "5")
    server.route("/live.js", Reply(script, headers={"Content-Type": "text/javascript"}))
    server.route("/", "<h1>Lamp</h1><p id=price class=price>0</p><script src=/live.js></script>")
    validators = fetcher().send(Request(server.url)).validators
    server.route(path, answer)
    with pytest.raises(NotRendered, match=said):
        fetcher().send(Request(server.url, validators=validators))


def test_a_widget_below_the_fold_is_brought_into_view(fetcher, server):
    script = """app.innerHTML = '<h1 style="height: 5000px">Lamp</h1><p id=price class=price>wait</p>';
        new IntersectionObserver(([seen]) => seen.isIntersecting && (price.innerText = 5)).observe(price)"""
    assert ">5</p>" in shown(fetcher().send(scripted(server, "/", script)))


def test_a_list_is_not_cut_short_or_replaced_in_silence(fetcher, server):
    browser = fetcher(more={"click": "button", "limit": 2})
    with pytest.raises(NotRendered, match="still grows after 2 steps"):
        browser.send(scripted(server, "/", CLICKS))
    turns = (
        "let n = 0; const add = () => app.innerHTML = [1, 2, 3].map(() => `<h1>${++n}</h1>`).join(''); add();"
    )
    with pytest.raises(NotRendered, match="replaces what the page showed"):
        browser.send(scripted(server, "/pages", CLICKS.replace(GROWS, turns)))


@pytest.mark.parametrize(
    ("html", "renders"),
    [
        ("<h1>Lamp</h1><p class=price>1</p><script src=/app.js></script>", False),
        ("<h1>Lamp</h1><script type='application/ld+json'>{}</script>", False),
        ("<h1>Lamp</h1><script src=/app.js></script>", True),
    ],
)
def test_auto_opens_a_browser_only_where_a_script_may_add_what_is_missing(
    fetcher, server, without_browser, html, renders
):
    without_browser()
    server.route("/", html)
    with pytest.raises(UsageError, match="Install Chromium") if renders else contextlib.nullcontext():
        assert fetcher(render="auto").send(Request(server.url)).body == html.encode()


@pytest.mark.parametrize("user", [0, 1000])
def test_the_sandbox_is_off_for_root_alone(fetcher, server, app, monkeypatch, tmp_path, user):
    program, told = tmp_path / "browser", tmp_path / "told"
    program.write_text(f'#!/bin/sh\necho "$@" "$AIRFLOW_CONN_C" > {told}\n')
    program.chmod(0o755)
    monkeypatch.setenv("RECRAWL_CHROMIUM", str(program))
    monkeypatch.setenv("AIRFLOW_CONN_C", SECRET)
    monkeypatch.setattr("os.geteuid", lambda: user)
    with pytest.raises(UsageError, match="did not start"):
        fetcher().send(Request(f"{server.url}/p/1"))
    assert ("--no-sandbox" in told.read_text(), SECRET in told.read_text()) == (user == 0, False)


def test_what_is_missing_is_named(fetcher, server, app, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    with pytest.raises(UsageError, match="apt-get install chromium"):
        fetcher().send(Request(f"{server.url}/p/1"))
    monkeypatch.setitem(sys.modules, "playwright", None)
    with pytest.raises(UsageError, match=r"recrawl\[browser\]"):
        fetcher().send(Request(f"{server.url}/p/1"))


@pytest.mark.parametrize(("outer", "inner"), [("p", "div"), ("a", "a")])
def test_what_a_script_has_nested_stays_so(fetcher, server, outer, inner):
    make = "const make = (tag, ...all) => (e = document.createElement(tag), e.append(...all), e);"
    script = f"{make} app.append(make('{outer}', 'in ', make('{inner}', '3'), ' days'))"
    page = fetcher().send(scripted(server, "/", script))
    assert Page(page.url, page.body, "text/html").tree.css_first(f"#app > {outer}").text() == "in 3 days"
