-- A 304 stands for a file's rows only while the table holds just what that version of the file gave.
-- An empty ETag marks validators that are void, so that the next download is known to be on purpose.

-- name: void_other_versions
-- These files' rows are about to be written from the bodies that have these validators.
UPDATE crawl_cursors c SET etag = '', last_modified = NULL
FROM unnest(%(items)s::text[], %(validators)s::text[]) AS body (item, validator)
WHERE (c.source, c.item) = (%(source)s, body.item) AND coalesce(c.etag, c.last_modified) <> coalesce(body.validator, '');

-- name: void_displaced
-- A row names one file only. One that loses a row to another must be read, to tell whether it still has the record.
-- Returns the files that the open pass has found to share a key.
WITH listed AS ({listed}), taken AS (
    SELECT k.item, t.crawl_item AS loser, t.last_seen_at FROM listed k, LATERAL (
        SELECT crawl_item, last_seen_at FROM {table} t WHERE {key_match} AND t.is_active LIMIT 1
    ) t WHERE t.crawl_item <> k.item
), voided AS (
    UPDATE crawl_cursors c SET etag = '', last_modified = NULL FROM taken t
    WHERE (c.source, c.item) = (%(source)s, t.loser) AND t.last_seen_at >= c.read_at
      AND coalesce(c.etag, c.last_modified) <> ''
)
SELECT unnest(ARRAY[item, loser]) FROM taken WHERE last_seen_at >= %(began)s
UNION
SELECT unnest(array_agg(item)) FROM listed GROUP BY key HAVING min(item) <> max(item);

-- name: void_in_pass
-- So that the open pass keeps no validators of these files.
UPDATE crawl_slices SET etag = '', last_modified = NULL
WHERE source = %(source)s AND kind = 'full' AND item IN (SELECT unnest(%(items)s::text[]));

-- name: reopen_voided
-- Their 304 no longer stands. The run's follow-up reads lane 0.
UPDATE crawl_slices s SET state = 'pending', reason = NULL, lane = 0 FROM crawl_cursors c
WHERE s.source = %(source)s AND s.kind = 'full' AND s.state = 'unchanged'
  AND (c.source, c.item) = (s.source, s.item) AND c.etag = '';
