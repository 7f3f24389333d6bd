"""The least that plans a crawl: lxml into COPY, and one MERGE that queues the URLs whose lastmod moved."""

import os
import sys

import psycopg
from sitemap_entries import entries

CREATE = 'CREATE TABLE urls (url text COLLATE "C" PRIMARY KEY, lastmod text, due boolean DEFAULT true)'
STAGE = 'CREATE TEMP TABLE staged (url text COLLATE "C", lastmod text)'
MERGE = """
ANALYZE staged;
MERGE INTO urls t USING staged s ON t.url = s.url
WHEN MATCHED AND t.lastmod IS DISTINCT FROM s.lastmod THEN UPDATE SET lastmod = s.lastmod, due = true
WHEN NOT MATCHED THEN INSERT (url, lastmod) VALUES (s.url, s.lastmod)
"""


def main(sitemap):
    with psycopg.connect(os.environ["DATABASE_URL"]) as db:
        is_first = db.execute("SELECT to_regclass('urls') IS NULL").fetchone()[0]
        db.execute(CREATE if is_first else STAGE)
        with db.cursor().copy(f"COPY {'urls' if is_first else 'staged'} (url, lastmod) FROM STDIN") as copy:
            for entry in entries(sitemap):
                copy.write_row(entry)
        if not is_first:
            db.execute(MERGE)


if __name__ == "__main__":
    main(sys.argv[1])
