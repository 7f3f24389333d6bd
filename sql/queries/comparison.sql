-- name: create
-- What a fresh reading found. Temporary, so that `verify` changes nothing and its memory stays flat.
DROP TABLE IF EXISTS pg_temp.crawl_fresh, pg_temp.crawl_fresh_pages, pg_temp.crawl_differences;
CREATE TEMPORARY TABLE crawl_fresh (
    {definitions}
    content_hash  text,
    crawl_version numeric,
    crawl_moving  boolean,  -- its version is later than the start of the reading
    crawl_found   text,     -- record, rival (another record with its key), rejected or gone
    crawl_note    text,
    source_url    text,
    crawl_reading integer
);
CREATE TEMPORARY TABLE crawl_fresh_pages (
    url     text PRIMARY KEY,
    depth   integer,  -- null where only a row names the page
    entry   jsonb,
    outcome text,     -- null until read; then held, empty, gone, copy, refused or unread
    note    text,
    landmarks text,   -- where the URL is the key
    is_own  boolean NOT NULL DEFAULT false  -- its canonical link is to be ignored
);
CREATE INDEX ON crawl_fresh_pages (depth, url) WHERE outcome IS NULL;

-- name: copy
-- Fresh records go to a temporary table, so that memory stays flat.
COPY crawl_fresh ({columns} content_hash, crawl_version, crawl_moving, crawl_found, crawl_note, source_url, crawl_reading)
FROM STDIN;

-- name: compare
-- Values are compared and not hashes, so that an edit by hand shows. A key's first sighting counts, as the
-- nearest to the start. Only the last reading tells of clashes: an edit between two pages looks like one.
DROP TABLE IF EXISTS pg_temp.crawl_differences;
ANALYZE crawl_fresh (source_url), crawl_fresh_pages (url);
CREATE TEMPORARY TABLE crawl_differences AS
WITH sighted AS (
    SELECT DISTINCT ON ({key}) *,
           bool_or(crawl_moving) OVER own AS crawl_moved,
           coalesce(bool_or(crawl_found = 'rival') FILTER (WHERE crawl_reading = {reading}) OVER own, false)
           OR (min(content_hash) FILTER (WHERE crawl_reading = {reading}) OVER own
               <> max(content_hash) FILTER (WHERE crawl_reading = {reading}) OVER own) IS TRUE AS crawl_clashes
    FROM crawl_fresh
    WINDOW own AS (PARTITION BY {key})
    ORDER BY {key}, crawl_reading, crawl_found = 'rival', crawl_version DESC NULLS LAST,
             CASE WHEN {names_files} THEN ctid END DESC, crawl_found <> 'record'
), paired AS (
    SELECT CASE WHEN s.crawl_found IS NULL THEN {key_array} ELSE {staged_key_array} END AS key,
           s.crawl_found AS found, coalesce(s.crawl_note, p.note) AS note, t.is_active,
           s.crawl_clashes AS clashes, p.outcome,
           (s.crawl_moved OR t.last_changed_at > {began}) IS TRUE AS changing,
           (t.crawl_version < {start}) IS TRUE
           AND ({names_files} AND t.source_url IN (SELECT source_url FROM crawl_fresh)) IS NOT TRUE AS is_before_start,
           CASE WHEN t.is_active AND s.crawl_found = 'record'
                THEN array_remove(ARRAY[{differing}]::text[], NULL) END AS fields
    FROM sighted s
    FULL JOIN {compared} t ON {staged_match}
    LEFT JOIN crawl_fresh_pages p ON s.crawl_found IS NULL AND p.url = t.source_url
)
SELECT key, found, note, is_active, clashes, fields,
       CASE WHEN found IS NULL AND (outcome = 'unread' OR is_before_start) THEN 'unchecked'
            WHEN found IS NULL AND outcome = 'refused' THEN 'refused'
            WHEN found IS NULL AND NOT {is_whole} AND (outcome = ANY ({proofs})) IS NOT TRUE THEN 'unchecked'
            WHEN changing THEN 'changing'
            WHEN found IS NULL AND {keeps_absent} THEN 'kept'
            WHEN found IS NULL OR found = 'gone' THEN 'extra'
            WHEN is_active IS NOT TRUE THEN CASE WHEN found = 'rejected' THEN 'rejected' ELSE 'missing' END
            WHEN found = 'rejected' OR clashes OR fields <> '{}' THEN 'stale'
            ELSE 'same'
       END AS kind
FROM paired WHERE is_active OR found <> 'gone';

-- name: met_most_before
-- As in a full pass, that shows an API which ignores the start.
SELECT 2 * count(s.crawl_met) > count(*)
FROM {compared} t LEFT JOIN (SELECT DISTINCT {key}, true AS crawl_met FROM crawl_fresh) s ON {staged_match}
WHERE t.is_active AND t.crawl_version < %(version)s;

-- name: counts
-- The totals come first, as the differences themselves are streamed.
SELECT kind, count(*) FROM crawl_differences GROUP BY 1;

-- name: is_doubtful
-- Both are what a listing shows when its records shift between two of its pages.
SELECT EXISTS (SELECT FROM crawl_differences WHERE (kind = 'extra' AND found IS NULL) OR (kind = 'stale' AND clashes));

-- name: differences
-- In the order of the key, so that two reports can be compared.
SELECT key, found, note, is_active, clashes, fields FROM crawl_differences WHERE kind = %(kind)s ORDER BY key;

-- name: some_versions
-- Where a sample starts to read.
SELECT crawl_item AS item, crawl_version AS version FROM {table}
WHERE is_active AND crawl_version IS NOT NULL ORDER BY random() LIMIT %(most)s;

-- name: add_pages
-- A page that a sitemap and a feed both list has the feed's entry. Of two feeds the later counts, as in a run.
INSERT INTO crawl_fresh_pages AS p (url, depth, entry)
SELECT DISTINCT ON (url) url, depth, entry
FROM ROWS FROM (jsonb_to_recordset(%(pages)s::jsonb) AS (url text, depth integer, entry jsonb)) WITH ORDINALITY AS given
ORDER BY url, depth, entry IS NULL, ordinality DESC
ON CONFLICT (url) DO UPDATE SET entry = excluded.entry WHERE p.entry IS NULL AND excluded.entry IS NOT NULL;

-- name: add_pages_of_rows
-- A page that has left its listing keeps its row while it answers, unless a run has held that row.
-- Not so an orphaned list page.
INSERT INTO crawl_fresh_pages (url, outcome, note)
SELECT DISTINCT t.source_url, lost.outcome, lost.note FROM {table} t LEFT JOIN LATERAL (
    SELECT 'gone' AS outcome, 'no link leads to its page' AS note FROM crawl_urls
    WHERE %(need_links)s AND source = %(source)s AND url = t.source_url COLLATE "C" AND feed_entry IS NULL LIMIT 1
) lost ON true
WHERE t.is_active AND NOT EXISTS (SELECT FROM crawl_fresh s WHERE {staged_match} AND crawl_reading = %(reading)s)
  AND (%(held_too)s OR lost.outcome IS NOT NULL OR NOT EXISTS (
      SELECT FROM crawl_deletes d WHERE d.source = %(source)s AND d.key = {key_array} AND d.held))
ON CONFLICT DO NOTHING;

-- name: keep_some_pages
-- For `--sample`: drawn in the database, which holds the list.
DELETE FROM crawl_fresh_pages WHERE url NOT IN (SELECT url FROM crawl_fresh_pages ORDER BY random() LIMIT %(most)s);

-- name: next_pages
-- Nearest first, so that a page is met at its least depth.
SELECT url, depth, entry, is_own FROM crawl_fresh_pages WHERE outcome IS NULL ORDER BY depth, url LIMIT %(most)s;

-- name: end_pages
-- A row is judged only if its page is known to have been read.
UPDATE crawl_fresh_pages p SET outcome = given.outcome, note = given.note, landmarks = given.landmarks
FROM unnest(%(urls)s::text[], %(outcomes)s::text[], %(notes)s::text[], %(landmarks)s::text[])
     AS given (url, outcome, note, landmarks)
WHERE p.url = given.url;

-- name: pages_among
-- A list's next page may have been reached in another way than by its link.
SELECT url FROM crawl_fresh_pages WHERE url = ANY (%(urls)s::text[]);

-- name: copies
-- Each with the page that it names.
SELECT p.url, p.landmarks, o.url AS original, o.landmarks AS originals
FROM crawl_fresh_pages p JOIN crawl_fresh_pages o ON o.url = p.note WHERE p.outcome = 'copy';

-- name: own_as_runs_do
-- A sample does not read the page that a canonical link names.
UPDATE crawl_fresh_pages p SET is_own = true
WHERE (SELECT ignored_canonical FROM crawl_urls WHERE source = %(source)s AND url = p.url COLLATE "C") IS NOT NULL;

-- name: withholds
-- Only the runs know that a page's links were once followed.
SELECT withheld IS NOT NULL FROM crawl_urls WHERE source = %(source)s AND url = %(url)s;

-- name: reopen_copies
-- A canonical link to a page that gives no row, or that has another record, is ignored. A copy's note is that link.
UPDATE crawl_fresh_pages p SET outcome = NULL, note = NULL, is_own = true
WHERE outcome = 'copy'
  AND (url IN (SELECT unnest(%(no_copies)s::text[]))
       OR NOT EXISTS (SELECT FROM crawl_fresh_pages o WHERE o.url = p.note AND o.outcome IN ('held', 'unread')));

-- name: forget_pages
-- So that the list of pages can be drawn up afresh.
DELETE FROM crawl_fresh_pages;

-- name: known_pages
-- Only a measure of the site's size, to tell a trap by.
SELECT count(*) FROM crawl_urls WHERE source = %(source)s;
