"""Reads a sitemap index whose entries are all well formed."""

import urllib3
from lxml import etree

NAMESPACE = "{http://www.sitemaps.org/schemas/sitemap/0.9}"
http = urllib3.PoolManager(maxsize=8)


def entries(index_url):
    """Yields (url, lastmod)."""
    for child in etree.fromstring(http.request("GET", index_url).data).iter(f"{NAMESPACE}loc"):
        yield from _entries(child.text)


def _entries(url):
    root = etree.fromstring(http.request("GET", url).data)
    texts = (element.text for element in root.iter(f"{NAMESPACE}loc", f"{NAMESPACE}lastmod"))
    return zip(texts, texts, strict=True)
