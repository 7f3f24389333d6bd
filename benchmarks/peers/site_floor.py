"""The least that keeps the site's table: 8 threads, selectolax and a lastmod filter."""

import sys
from concurrent.futures import ThreadPoolExecutor

from products import SELECTORS, Products
from selectolax.lexbor import LexborHTMLParser
from sitemap_entries import entries, http


def read(entry):
    url, lastmod = entry
    tree = LexborHTMLParser(http.request("GET", url).data)
    fields = {name: tree.css_first(selector).text() for name, selector in SELECTORS.items()}
    return {"url": url, "lastmod": lastmod, **fields}


def main(sitemap):
    products, listed = Products(), dict(entries(sitemap))
    moved = [(url, lastmod) for url, lastmod in listed.items() if products.lastmods.get(url) != lastmod]
    with ThreadPoolExecutor(8) as pool:
        for item in pool.map(read, moved):
            products.add(item)
    products.close(listed.keys())


if __name__ == "__main__":
    main(sys.argv[1])
