-- Storing visits. {state} stands for the columns of `PageState`.

-- name: create_stage
-- Takes its types from the frontier, so that the two cannot drift apart.
CREATE TEMPORARY TABLE IF NOT EXISTS crawl_visits ON COMMIT DELETE ROWS AS
SELECT url, depth, {state} FROM crawl_urls WITH NO DATA;

-- name: copy
-- COPY needs no lock on the source.
COPY crawl_visits FROM STDIN;

-- name: record
-- A page that came nearer to a seed while it was being read offers its links again.
UPDATE crawl_urls u
SET ({state}) = (SELECT {state} FROM (SELECT v.*) new),
    run_id = %(run_id)s, lane = NULL, audit = false,
    wanted = CASE WHEN %(depth_matters)s AND u.depth < v.depth AND v.state = 'live' THEN 'reread' END
FROM (SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = v.url) AS place, * FROM crawl_visits v OFFSET 0) v
WHERE u.ctid = v.place;

-- name: keep_bodies
-- Only a page's latest body is kept, for replays.
INSERT INTO crawl_pages AS p (source, url, fetched_at, content_type, compression, body)
SELECT %(source)s, url, fetched_at, content_type, 'zstd', body
FROM unnest(%(urls)s::text[], %(fetched_at)s::timestamptz[], %(types)s::text[], %(bodies)b::bytea[])
     AS b (url, fetched_at, content_type, body)
ON CONFLICT (source, url) DO UPDATE
SET (fetched_at, content_type, compression, body, doubted_type, doubted_body)
  = (excluded.fetched_at, excluded.content_type, excluded.compression, excluded.body, NULL, NULL);

-- name: keep_doubted
-- Beside the last body that was believed: no replay may take it for the page, but `repair` may.
UPDATE crawl_pages p SET doubted_type = b.content_type, doubted_body = b.body
FROM unnest(%(urls)s::text[], %(types)s::text[], %(bodies)b::bytea[]) AS b (url, content_type, body)
WHERE p.source = %(source)s AND p.url = b.url;

-- name: drop_bodies
-- With store_pages off, a body kept from before would be replayed over newer rows.
DELETE FROM crawl_pages WHERE source = %(source)s AND url = ANY (%(urls)s::text[]);

-- name: release_keys
-- What a page no longer holds becomes evidence. So does all that it holds under a new address, so that the
-- commit, in finding the record again, corrects its source_url.
WITH pages AS (
    SELECT * FROM jsonb_to_recordset(%(pages)s::jsonb)
    AS p (page_id bigint, address text, reason text, doubtful boolean, read_at timestamptz)
), kept AS (
    SELECT k.page_id, {spelled_key} AS key FROM jsonb_to_recordset(%(keys)s::jsonb) AS k (page_id bigint, key text[])
), released AS (
    DELETE FROM crawl_holdings h USING pages p
    WHERE h.page_id = p.page_id AND h.page_id = ANY (ARRAY(SELECT page_id FROM pages))
      AND (h.address <> p.address OR (h.page_id, h.key) NOT IN (SELECT page_id, key FROM kept))
    RETURNING h.key, p.*
)
INSERT INTO crawl_deletes (source, key, reason, evidence_at, page_id, doubtful)
SELECT DISTINCT ON (key) %(source)s, key, reason, read_at, page_id, doubtful FROM released ORDER BY key, doubtful DESC
ON CONFLICT (source, key) DO UPDATE
SET (reason, evidence_at, page_id, doubtful) = (excluded.reason, excluded.evidence_at, excluded.page_id, excluded.doubtful);

-- name: confirm_gone
-- Deletes that a blank page or a redirect left in doubt are certain once it answers 404.
UPDATE crawl_deletes SET reason = 'gone', doubtful = false
WHERE source = %(source)s AND page_id = ANY (%(page_ids)s::bigint[]) AND reason = 'dropped' AND doubtful;

-- name: confirm_dropped
-- So they are once it has records again. Any that it holds are cleared, and the others are weighed anew.
UPDATE crawl_deletes SET doubtful = false, held = false, evidence_at = now()
WHERE source = %(source)s AND page_id = ANY (%(page_ids)s::bigint[]) AND reason = 'dropped' AND doubtful;

-- name: hold_keys
-- Which page holds which row is what lets a page's change or loss reach its rows.
INSERT INTO crawl_holdings (source, key, page_id, address)
SELECT %(source)s, {spelled_key}, k.page_id, k.address
FROM jsonb_to_recordset(%(keys)s::jsonb) AS k (page_id bigint, key text[], address text)
ON CONFLICT DO NOTHING;

-- name: name_keys
-- A page with an unreadable key lets go of none, but vouches only for those that it names.
UPDATE crawl_holdings h SET named = NOT h.named
WHERE h.page_id = ANY (%(page_ids)s::bigint[]) AND h.named <> ((h.page_id, h.key) IN (
    SELECT k.page_id, {spelled_key} FROM jsonb_to_recordset(%(keys)s::jsonb) AS k (page_id bigint, key text[])
));

-- name: mark_seen
-- For pages that were not parsed, because they answered 304 or with the same bytes.
UPDATE {table} t SET last_seen_at = k.seen_at
FROM (
    SELECT h.key, max(p.seen_at) AS seen_at
    FROM unnest(%(page_ids)s::bigint[], %(seen_at)s::timestamptz[]) AS p (id, seen_at),
         LATERAL (SELECT key FROM crawl_holdings WHERE page_id = p.id AND named OFFSET 0) h
    GROUP BY 1
) k
WHERE {key_match} AND t.is_active AND t.last_seen_at < k.seen_at;
