"""What a URL serves: enough of its body to draft from, and what kind of thing it is."""

import io
import re
import zipfile
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

from recrawl.apis.read.plain import to_json
from recrawl.apis.read.unpacking import PARQUET, SUFFIXES, ZIP, spooled, unpacked
from recrawl.authoring.address import WAYS
from recrawl.authoring.binary_samples import parquet_sample, workbook_sample
from recrawl.errors import RecrawlError
from recrawl.fetch.client import Client, Request
from recrawl.records.json import loads
from recrawl.sites.listings.markup import find_start

HEAD_BYTES = 1024 * 1024
MAX_DOCUMENT = 64 * 1024 * 1024
MAX_FILE = 4 * 1024**3
_OPENAPI = re.compile(rb"""(?m)(?:^["']?|")(?:openapi|swagger)["']?\s*:\s*["']?[23]\.""")
_LISTING_ROOTS = {
    "urlset": "sitemap",
    "sitemapindex": "sitemap",
    "rss": "feed",
    "feed": "feed",
    "rdf": "feed",
}


class Refusal(RecrawlError):
    """The URL gave no answer to draft from."""


class SignedOut(Refusal):
    """It answered 401."""


class Content(NamedTuple):
    kind: str  # json, jsonl, csv, xlsx, parquet, xml, html, robots, sitemap, feed or openapi
    url: str
    headers: Mapping[str, str]
    body: bytes  # of a long CSV or JSON Lines file, the first lines; of xlsx or Parquet, records as JSON
    member: str | None = None  # of a zip, or the sheet of a workbook


def fetch_content(client: Client, request: Request, signed_in_as: str | None = None) -> Content:
    """`signed_in_as` is the `http.auth.as` that the client uses, if any."""
    with client.stream(request) as response, ExitStack() as stack:
        if not 200 <= response.status < 300:
            signed_out = response.status in (401, 403)
            advice = f"; {_how_to_sign_in(response.headers, signed_in_as)}" if signed_out else ""
            start = " ".join(client.hide(response.reader.read(2000).decode(errors="replace")).split())[:200]
            raise (SignedOut if response.status == 401 else Refusal)(
                f"{response.url} answered {response.status}{advice}. The body starts: {start!r}"
            )
        try:
            head = response.reader.read(len(ZIP))
            file: Any = _Rejoined(head, response.reader)
            if head in (ZIP, PARQUET):
                file = stack.enter_context(spooled(file))
            if head == PARQUET:
                return Content("parquet", response.url, response.headers, to_json(parquet_sample(file)))
            if head == ZIP and "xl/workbook.xml" in zipfile.ZipFile(file).namelist():
                file.seek(0)
                records, sheet = workbook_sample(file)
                return Content("xlsx", response.url, response.headers, to_json(records), sheet)
            stream, member = _open(file, stack, is_zip=head == ZIP)
            body = stream.read(HEAD_BYTES)
            kind = _kind(body, response.content_type)
            if kind not in ("csv", "jsonl"):
                body += stream.read(MAX_DOCUMENT)
            elif len(body) == HEAD_BYTES:
                body = body[: max(body.rfind(b"\n"), body.rfind(b"\r")) + 1]
        except (ValueError, zipfile.BadZipFile, RuntimeError) as error:
            raise Refusal(f"{response.url} cannot be read: {error}") from None
    if len(body) > MAX_DOCUMENT:
        raise Refusal(f"{response.url} is over 64 MB; give the URL of a smaller page of it")
    return Content(kind, response.url, response.headers, body, member)


def _how_to_sign_in(headers: Mapping[str, str], tried: str | None) -> str:
    asked = re.match(r"(?i)basic|bearer|", headers.get("WWW-Authenticate", "").strip())
    scheme = asked[0].lower() if asked else ""
    if tried is None:
        return (
            f"sign in with --connection{' and --as basic' * (scheme == 'basic')}, or put the token in the URL"
        )
    if tried in ("login", "oauth2"):
        return "the login succeeded, but its token was refused here"
    if scheme and scheme != tried:
        return f"the secret was sent as `{tried}`, and the server asks for --as {scheme}"
    ways = ", ".join(way for way in WAYS if way != tried)
    return f"the secret was sent as `{tried}` and refused; check it, or set --as to one of {ways}"


def _open(spool: Any, stack: ExitStack, *, is_zip: bool) -> tuple[io.BufferedReader, str | None]:
    """The unpacked body of a zip's largest file, and its name if a run would not find it alone."""
    if not is_zip:
        return stack.enter_context(unpacked(spool, "json", None, MAX_FILE)), None
    files = [file for file in zipfile.ZipFile(spool).infolist() if not file.is_dir()]
    if not files or any(file.filename == "[Content_Types].xml" for file in files):
        raise ValueError(
            "it is an Office document but no .xlsx, or an empty zip; give the URL of a CSV export"
        )
    member = max(files, key=lambda file: file.file_size).filename
    spool.seek(0)
    # A name would hide the files that are added later.
    suffixes = next((each for each in SUFFIXES.values() if member.lower().endswith(each)), "")
    alike = [file for file in files if file.filename.lower().endswith(suffixes)]
    return stack.enter_context(unpacked(spool, "json", member, MAX_FILE)), member if len(alike) > 1 else None


class _Rejoined:
    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def read(self, size: int) -> bytes:
        return self._head.read(size) or self._rest.read(size)


def _kind(head: bytes, content_type: str) -> str:
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not text:
        raise ValueError("it is empty")
    if _OPENAPI.search(text) and b"paths" in text and not text.startswith((b"<", b"[")):
        return "openapi"
    if text.startswith(b"<"):
        start = find_start(text)
        root = start.name if start else ""
        declared = text.startswith(b"<?xml") or "html" not in content_type.lower()
        return _LISTING_ROOTS.get(root, "xml" if declared and root not in ("", "html") else "html")
    if text.startswith((b"{", b"[")):
        if re.search(rb'"version"\s*:\s*"https?:\\?/\\?/jsonfeed\.org', text):
            return "feed"
        first, _, rest = text.partition(b"\n")
        one_of_many = (rest.strip() or re.search("ndjson|jsonl", content_type)) and _is_json(first)
        return "jsonl" if one_of_many else "json"
    if re.search(rb"(?im)^(?:user-agent|sitemap)\s*:", text[:10_000]):
        return "robots"
    if all(re.fullmatch(rb"https?://\S+", line.strip()) for line in text.splitlines()[:20] if line.strip()):
        return "sitemap"
    if re.match(r"image/|audio/|video/|application/pdf", content_type) or text.startswith((b"%PDF", PARQUET)):
        raise ValueError("it is not JSON, JSON Lines, CSV, XML, a feed, a sitemap or a web page")
    return "csv"


def _is_json(line: bytes) -> bool:
    try:
        loads(line)
    except ValueError:
        return False
    return True
