"""Sitemaps. They hold the server's port, so they are written for each run."""

from collections.abc import Iterable
from itertools import count, islice
from pathlib import Path

from benchmarks.tools import publish

CHILD = 50_000
_HEAD = '<?xml version="1.0" encoding="UTF-8"?>\n<{} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n'


def write_sitemaps(
    folder: Path, origin: str, entries: Iterable[tuple[str, str | None]], day: int, child: int = CHILD
) -> None:
    """robots.txt, and sitemap.xml, an index of files of `child` entries: (path, lastmod)."""
    folder.mkdir(parents=True, exist_ok=True)
    rest, index = iter(entries), []
    for number in count(1):
        lines = [
            f"<url><loc>{origin}{path}</loc>{f'<lastmod>{lastmod}</lastmod>' if lastmod else ''}</url>\n"
            for path, lastmod in islice(rest, child)
        ]
        if not lines:
            break
        publish(folder / f"sitemap-{number}.xml", f"{_HEAD.format('urlset')}{''.join(lines)}</urlset>\n", day)
        index.append(f"<sitemap><loc>{origin}/sitemap-{number}.xml</loc></sitemap>\n")
    publish(folder / "sitemap.xml", f"{_HEAD.format('sitemapindex')}{''.join(index)}</sitemapindex>\n", day)
    publish(folder / "robots.txt", f"User-agent: *\nDisallow: /cart\nSitemap: {origin}/sitemap.xml\n", 0)
