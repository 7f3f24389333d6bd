-- name: get
-- Validators are withheld once they are too old, so that a stuck 304 cannot last.
SELECT url, kind, address, body_hash, entry_count, entries,
       CASE WHEN is_recent THEN etag END AS etag, CASE WHEN is_recent THEN last_modified END AS last_modified
FROM crawl_listings, coalesce(read_at >= now() - %(trusted_for)s::interval, true) AS is_recent
WHERE source = %(source)s AND url = %(url)s;

-- name: feed_pages
-- Anchors sort right after their page.
SELECT page, (SELECT feed_entry FROM crawl_urls WHERE source = %(source)s AND url = page),
       EXISTS (SELECT FROM crawl_urls WHERE source = %(source)s AND url > page || '#' AND url < page || '$')
FROM unnest(%(urls)s::text[]) AS page;

-- name: urls
-- To find the listings that nothing names any more.
SELECT url FROM crawl_listings WHERE source = %(source)s;

-- name: keep
-- The next run compares with this version, and stores only the difference.
INSERT INTO crawl_listings AS l (source, url, kind, address, etag, last_modified, body_hash, entry_count, entries)
VALUES (%(source)s, %(url)s, %(kind)s, %(address)s, %(etag)s, %(last_modified)s, %(body_hash)s, %(entry_count)s,
        %(entries)b)
ON CONFLICT (source, url) DO UPDATE
SET (kind, address, etag, last_modified, body_hash, entry_count, entries, read_at)
  = (excluded.kind, excluded.address, excluded.etag, excluded.last_modified, excluded.body_hash,
     excluded.entry_count, excluded.entries, excluded.read_at)
RETURNING id;

-- name: keep_validators
-- For a listing that was read whole and had not changed.
UPDATE crawl_listings SET etag = %(etag)s, last_modified = %(last_modified)s, read_at = clock_timestamp()
WHERE source = %(source)s AND url = %(url)s;

-- name: remove
-- Its id is needed to take its entries off their pages.
DELETE FROM crawl_listings WHERE source = %(source)s AND url = %(url)s RETURNING id;

-- name: forget_validators
-- After an edit, an unchanged listing may yield other pages.
UPDATE crawl_listings SET etag = NULL, last_modified = NULL, body_hash = NULL WHERE source = %(source)s;

-- name: create_stage
-- Entries are merged from here, as most of them may be known already.
CREATE TEMPORARY TABLE IF NOT EXISTS crawl_listed (
    url text COLLATE "C", host text COLLATE "C", lastmod text COLLATE "C", feed_entry jsonb
) ON COMMIT DELETE ROWS;

-- name: copy
-- COPY needs no lock on the source.
COPY crawl_listed FROM STDIN;

-- name: copy_unknown
-- A first load's entries go straight to the frontier, which is far faster than a merge.
COPY crawl_urls (url, host, lastmod, feed_entry, source, listed_in, wanted, priority) FROM STDIN;

-- name: add_entries
-- The stage holds only entries that are new or changed. A page that is listed again starts afresh, and
-- under another entry it is not compared with what it was.
-- A feed's date stands in for lastmod only where no sitemap lists the page. There, it makes the page due when it moves.
WITH staged AS MATERIALIZED (
    SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = s.url) AS place, * FROM crawl_listed s
), known AS (
    UPDATE crawl_urls u
    SET listed_in = CASE WHEN u.listed_in @> %(listed_in)s::integer[] THEN u.listed_in
                         ELSE u.listed_in || %(listed_in)s::integer[] END,
        lastmod = CASE WHEN NOT %(is_feed)s THEN s.lastmod WHEN u.listed_in = '{}' THEN coalesce(s.lastmod, u.lastmod) ELSE u.lastmod END,
        (next_due, vouched) = (
            SELECT CASE WHEN is_redated THEN 'epoch' ELSE u.next_due END, u.vouched AND is_redated IS NOT TRUE
            FROM (SELECT u.listed_in <> '{}' AND coalesce(s.feed_entry ->> 'updated', s.feed_entry ->> 'published')
                      <> coalesce(u.feed_entry ->> 'updated', u.feed_entry ->> 'published')) AS dates (is_redated)
        ),
        feed_entry = coalesce(s.feed_entry || jsonb_strip_nulls(jsonb_build_object('displaced', CASE
            WHEN (SELECT every((s.feed_entry ->> part <> u.feed_entry ->> part) IS TRUE) FROM unnest('{id,title}'::text[]) AS part)
             AND s.feed_entry ->> 'published' IS DISTINCT FROM u.feed_entry ->> 'published'
            THEN coalesce(u.feed_entry ->> 'updated', u.feed_entry ->> 'published') ELSE u.feed_entry ->> 'displaced' END
        )), u.feed_entry),
        (landmarks, changed_at) = (
            SELECT u.landmarks, u.changed_at
            WHERE (u.state IN ('gone', 'unlisted') AND s.feed_entry ->> 'id' <> coalesce(u.feed_entry ->> 'id', '')) IS NOT TRUE
        ),
        reread = u.reread OR (%(reads_feed)s AND s.feed_entry IS NOT NULL AND s.feed_entry IS DISTINCT FROM u.feed_entry - 'displaced'),
        unlisted_at = NULL, unlisted_misses = 0, unlinked = false, depth = 0,
        state = CASE WHEN u.state IN ('gone', 'unlisted') THEN 'new' ELSE u.state END,
        checked_at = CASE WHEN u.state NOT IN ('gone', 'unlisted') AND (u.state <> 'skipped' OR u.unlisted_at IS NULL)
                          THEN u.checked_at END
    FROM staged s WHERE u.ctid = s.place
)
INSERT INTO crawl_urls (source, url, host, listed_in, lastmod, feed_entry, wanted, priority)
SELECT %(source)s, url, host, %(listed_in)s::integer[], lastmod, feed_entry, 'new', %(priority)s
FROM staged WHERE place IS NULL;

-- name: create_group_stage
-- For the lines of `copy_unknown`, where some of their URLs are known or repeated.
CREATE TEMPORARY TABLE IF NOT EXISTS crawl_grouped ON COMMIT DELETE ROWS AS
SELECT url, host, lastmod, feed_entry, source, listed_in, wanted, priority FROM crawl_urls WITH NO DATA;

-- name: copy_group
-- Several new sitemaps at once.
COPY crawl_grouped FROM STDIN;

-- name: add_group
-- As `add_entries` for each new sitemap in turn, but in the order of the index. The last read has the highest id.
WITH staged AS MATERIALIZED (
    SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = s.url) AS place, *
    FROM (
        SELECT url, min(host) AS host, array_agg(listed_in[1] ORDER BY listed_in[1]) AS listed_in,
               (array_agg(lastmod ORDER BY listed_in[1]))[count(*)] AS lastmod
        FROM crawl_grouped GROUP BY url ORDER BY url
    ) s
), known AS (
    UPDATE crawl_urls u
    SET listed_in = u.listed_in || s.listed_in, lastmod = s.lastmod,
        unlisted_at = NULL, unlisted_misses = 0, unlinked = false, depth = 0,
        state = CASE WHEN u.state IN ('gone', 'unlisted') THEN 'new' ELSE u.state END,
        checked_at = CASE WHEN u.state NOT IN ('gone', 'unlisted') AND (u.state <> 'skipped' OR u.unlisted_at IS NULL)
                          THEN u.checked_at END
    FROM staged s WHERE u.ctid = s.place
)
INSERT INTO crawl_urls (source, url, host, listed_in, lastmod, wanted, priority)
SELECT %(source)s, url, host, listed_in, lastmod, 'new', %(priority)s FROM staged WHERE place IS NULL;

-- name: remove_entries
-- With its last sitemap a page loses its lastmod, and so comes due.
UPDATE crawl_urls u
SET listed_in = array_remove(u.listed_in, %(id)s::integer),
    lastmod = CASE WHEN array_remove(u.listed_in, %(id)s::integer) <> '{}' THEN u.lastmod END,
    unlisted_at = CASE WHEN array_remove(u.listed_in, %(id)s::integer) = '{}' THEN clock_timestamp() END,
    in_doubt = NOT %(is_evidence)s
WHERE u.ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = removed) FROM unnest(%(urls)s::text[]) AS removed
)) AND u.listed_in @> ARRAY[%(id)s::integer];

-- name: forget_robots
-- The copy that all sources share may be a day behind in the sitemaps that it names.
DELETE FROM crawl_robots WHERE origin = %(origin)s;

-- name: forget_refusals
-- Whoever asks for a pass may just have lifted a rule.
DELETE FROM crawl_robots WHERE origin IN (
    SELECT split_part(url, ':', 1) || '://' || host COLLATE "default" FROM crawl_urls
    WHERE source = %(source)s AND state = 'skipped' AND note LIKE 'robots.txt%%'
);
