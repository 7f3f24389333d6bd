-- name: all
-- A backfill keeps its own slices, so that other runs can go in between.
SELECT * FROM crawl_slices WHERE source = %(source)s AND (kind = 'backfill') = %(backfill)s ORDER BY id;

-- name: remove
-- These are read and no longer needed, or are cut anew.
DELETE FROM crawl_slices WHERE id = ANY (%(ids)s::bigint[]);

-- name: remove_tail
-- A tail holds only for the commit that follows it.
DELETE FROM crawl_slices WHERE source = %(source)s AND kind = 'tail';

-- name: add
-- Ids follow the order of the ranges, which is how gaps are found.
INSERT INTO crawl_slices (source, kind, item, since, until, horizon, whole_window, lane)
SELECT %(source)s, s ->> 0, s ->> 1, (s ->> 2)::numeric, (s ->> 3)::numeric, (s ->> 4)::numeric, (s ->> 5)::boolean, 0
FROM jsonb_array_elements(%(slices)s::jsonb) WITH ORDINALITY AS added (s, place) ORDER BY place;

-- name: reopen
-- A slice that ended short has no position worth keeping.
UPDATE crawl_slices
SET state = 'pending', reason = NULL,
    position = CASE WHEN state <> 'short' AND (resumable OR kind = 'backfill') THEN position END,
    resumable = resumable AND state <> 'short'
WHERE source = %(source)s AND (kind = 'backfill') = %(backfill)s AND state NOT IN ('done', 'unchanged', 'gone');

-- name: deal
-- In turn, so that the earliest windows, which the watermark waits for, finish first.
WITH dealt AS (
    UPDATE crawl_slices s SET lane = numbered.place %% %(lanes)s
    FROM (
        SELECT id, row_number() OVER (ORDER BY id) - 1 AS place FROM crawl_slices
        WHERE source = %(source)s AND (kind = 'backfill') = %(backfill)s AND state = 'pending'
    ) numbered
    WHERE s.id = numbered.id RETURNING s.*
)
SELECT DISTINCT ON (lane) *, count(*) OVER (PARTITION BY lane) AS slices
FROM dealt ORDER BY lane, id;

-- name: pending
-- A file is read whole once in each full_pass, in case its validators never change.
SELECT s.id, s.kind, s.item, s.since, s.until, s.horizon, s.whole_window, s.state, s.reason, s.resumable, s.position,
       s.newest, s.records, nullif(c.etag, '') AS etag, c.last_modified, c.sync_token
FROM crawl_slices s LEFT JOIN crawl_cursors c
  ON (c.source, c.item) = (s.source, s.item) AND (c.read_at < now() - %(trusted_for)s::interval) IS NOT TRUE
WHERE s.source = %(source)s AND (s.kind = 'backfill') = %(backfill)s AND s.lane = %(lane)s AND s.state = 'pending'
ORDER BY s.id;

-- name: audited_files
-- Those of `pending` whose validators it holds back.
SELECT count(*) FROM crawl_slices s JOIN crawl_cursors c USING (source, item)
WHERE source = %(source)s AND s.kind = 'full' AND s.lane = %(lane)s AND s.state = 'pending'
  AND coalesce(c.etag, c.last_modified) IS NOT NULL AND (c.etag = '' OR c.read_at < now() - %(trusted_for)s::interval);

-- name: advance
-- In the transaction of the records that it speaks of. A position that names a job outlives the run for as long as it does.
UPDATE crawl_slices
SET position = %(position)s::jsonb, newest = greatest(newest, %(newest)s::numeric), records = records + %(records)s,
    resumable = %(lasts)s OR (resumable AND (position ? 'job') IS NOT TRUE)
WHERE id = %(id)s;

-- name: end
-- A pause keeps its position for the next run; after anything else, pages may have shifted. Void validators stay void.
UPDATE crawl_slices
SET state = %(state)s, reason = %(reason)s, sync_token = %(sync_token)s,
    position = coalesce(%(position)s::jsonb, position),
    etag = CASE WHEN etag = '' THEN '' ELSE %(etag)s END,
    last_modified = CASE WHEN etag = '' THEN NULL ELSE %(last_modified)s END,
    resumable = resumable OR (%(state)s = 'paused' AND position IS NOT NULL)
WHERE id = %(id)s;

-- name: watermarks
-- Each value of `each` has its own.
SELECT item, watermark FROM crawl_cursors WHERE source = %(source)s AND watermark IS NOT NULL;

-- name: keep_cursors
-- A value that leaves `each` and comes back starts again from cursor.start.
DELETE FROM crawl_cursors WHERE source = %(source)s AND item IN (
    SELECT item FROM crawl_cursors WHERE source = %(source)s EXCEPT SELECT unnest(%(items)s::text[])
) RETURNING item;

-- name: forget_versions_under
-- Those of a value that has left the file say nothing of another value's records. One from before the start keeps its row.
UPDATE {table} SET crawl_version = NULL WHERE crawl_item = ANY (%(items)s::text[]) AND crawl_version >= %(start)s;

-- name: advance_cursors
-- A watermark never goes back.
INSERT INTO crawl_cursors AS c (source, item, watermark)
SELECT %(source)s, * FROM unnest(%(items)s::text[], %(watermarks)s::numeric[])
ON CONFLICT (source, item) DO UPDATE SET watermark = greatest(c.watermark, excluded.watermark);

-- name: sync_tokens
-- As the last commit left them.
SELECT item, sync_token FROM crawl_cursors WHERE source = %(source)s AND sync_token IS NOT NULL;

-- name: keep_sync_tokens
-- Only the commit moves a token, and only that of a listing which was read to its end.
INSERT INTO crawl_cursors (source, item, sync_token)
SELECT DISTINCT ON (item) source, item, sync_token FROM crawl_slices
WHERE source = %(source)s AND kind <> 'backfill' AND state = 'done' AND sync_token IS NOT NULL ORDER BY item, id DESC
ON CONFLICT (source, item) DO UPDATE SET sync_token = excluded.sync_token;

-- name: forget
-- Positions, validators and watermarks belong to the file that they were made with.
-- A sync token stays until the pass that is owed replaces it, as only it leads to the latest tombstones.
WITH slices AS (DELETE FROM crawl_slices WHERE source = %(source)s),
     outdated AS (DELETE FROM crawl_outdated WHERE source = %(source)s),
     forgotten AS (DELETE FROM crawl_cursors WHERE source = %(source)s RETURNING item, sync_token)
INSERT INTO crawl_cursors (source, item, sync_token)
SELECT %(source)s, item, sync_token FROM forgotten WHERE sync_token IS NOT NULL AND %(syncs)s;

-- name: forget_listed_hashes
-- So that every detail is fetched again.
UPDATE {table} SET crawl_listed_hash = NULL WHERE crawl_listed_hash IS NOT NULL;

-- name: forget_last_id
-- Another listing may count its ids from anywhere.
UPDATE crawl_checkpoints SET last_successful_id = NULL WHERE source = %(source)s;

-- name: forget_validators
-- So that the next pass reads every file.
UPDATE crawl_cursors SET etag = NULL, last_modified = NULL WHERE source = %(source)s;
