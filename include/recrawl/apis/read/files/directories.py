"""The files that a directory's index links to."""

from fnmatch import fnmatchcase
from urllib.parse import unquote, urldefrag, urlsplit

from recrawl.apis.read.answers import ADVICE, Answer
from recrawl.fetch.client import Client, Request
from recrawl.records.extract.page import Page, href_of
from recrawl.records.extract.page_records import Sheet
from recrawl.source import Source
from recrawl.urls import resolve

MAX_INDEX_PAGES = 1_000


def indexed_files(source: Source, client: Client) -> list[str] | None:
    """The values of `each`, if it names an index. Raises BadAnswer or FetchError."""
    if not (source.api and (each := source.api.index)):
        return None
    files, read, url = set[str](), set[str](), each.index
    while url:
        read.add(url)
        answer = Answer(source, client, client.send(Request(url)), streamed=False)
        links, onward = _links_in(answer)
        files.update(link for link in links if _is_named(link, each.match))
        url = "" if onward in read else onward
        if url and len(read) >= MAX_INDEX_PAGES:
            raise answer.refusal(f"the index has more than {MAX_INDEX_PAGES:,} pages")
        if not url and not (files and links):
            # Else a block page would look like a directory from which the files are gone.
            raise answer.refusal(f"it links to no file named `{each.match}`; see `each.match`")
    return sorted(files)


def _links_in(answer: Answer) -> tuple[list[str], str]:
    """All of them, and the one to the next page if there is one."""
    response = answer.response
    if not answer.ok:
        raise answer.refusal(ADVICE.get(response.status, "so check `each.index`"))
    with answer.blamed():
        sheet = Sheet(Page(response.url, response.body, response.content_type))
        tree, base = sheet.page.tree, sheet.base_url
    links, onward = (
        [urldefrag(resolve(href_of(node), base)).url for node in tree.css(selector)]
        for selector in ("a[href]", "[rel~=next i][href]")
    )
    return list(filter(_is_http, links)), next(filter(_is_http, onward), "")


def _is_http(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def _is_named(link: str, pattern: str) -> bool:
    name = unquote(urlsplit(link).path.rpartition("/")[2])
    return bool(name) and fnmatchcase(name.lower(), pattern.lower())
