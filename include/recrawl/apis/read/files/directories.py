"""The files that a directory's index links to."""

from fnmatch import fnmatchcase
from urllib.parse import unquote, urldefrag, urlsplit

from recrawl.apis.read.answers import ADVICE, Answer
from recrawl.fetch.client import Client, Request
from recrawl.records.extract.page import Page, href_of
from recrawl.records.extract.page_records import Sheet
from recrawl.records.extract.pagers import NUMBERED, OFFSET, is_called_next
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
        links, onward = _links_in(answer, len(read) + 1)
        files.update(link for link in links if _is_named(link, each.match))
        url = "" if onward in read else onward
        if url and len(read) >= MAX_INDEX_PAGES:
            raise answer.refusal(f"the index has more than {MAX_INDEX_PAGES:,} pages")
        if not url and not (files and links):
            # Else a block page would look like a directory from which the files are gone.
            raise answer.refusal(f"it links to no file named `{each.match}`; see `each.match`")
    return sorted(files)


def _links_in(answer: Answer, next_number: int) -> tuple[list[str], str]:
    """All of them, and the one to the next page if there is one."""
    response = answer.response
    if not answer.ok:
        raise answer.refusal(ADVICE.get(response.status, "so check `each.index`"))
    with answer.blamed():
        sheet = Sheet(Page(response.url, response.body, response.content_type))
        tree, base = sheet.page.tree, sheet.base_url

    def target(reference: str) -> str:
        return urldefrag(resolve(reference, base)).url

    links = [(node, target(href_of(node))) for node in tree.css("a[href]")]
    declared = [*map(href_of, tree.css("[rel~=next i][href]")), *filter(None, [answer.next_link()])]
    in_pager = [
        url
        for node, url in links
        if (NUMBERED.search(url) or OFFSET.search(url)) and urlsplit(url).netloc == urlsplit(base).netloc
        if is_called_next(node) or node.text(strip=True) == str(next_number)
    ]
    onward = filter(_is_http, [*map(target, declared), *in_pager])
    return [url for _, url in links if _is_http(url)], next(onward, "")


def _is_http(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def _is_named(link: str, pattern: str) -> bool:
    name = unquote(urlsplit(link).path.rpartition("/")[2])
    return bool(name) and fnmatchcase(name.lower(), pattern.lower())
