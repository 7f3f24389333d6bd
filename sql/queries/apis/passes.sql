-- The end of an API's complete full pass. A row should have been seen since the pass began, or, if its
-- file answered 304, since the pass that last read that file.

-- name: would_flag
-- Only then is the tail worth its requests.
SELECT EXISTS (
    SELECT FROM {table} t
    WHERE t.is_active AND t.last_seen_at < %(began)s
      AND ((t.crawl_version < %(start)s::numeric) IS NOT TRUE OR split_part(t.source_url, '?', 1) = ANY (%(files)s::text[]))
      AND %(misses)s <= 1 + coalesce(
        (SELECT misses FROM crawl_deletes d WHERE d.source = %(source)s AND d.key = {key_array}), 0
    )
);

-- name: holds_absent_rows
-- Of the evidence that an approval acts on, only this can be outdated without a new version.
SELECT EXISTS (SELECT FROM crawl_deletes WHERE source = %(source)s AND reason = 'absent' AND held);

-- name: met_most_before
-- Most, since an API that heeds the range may still pin a few old records to every listing.
SELECT 2 * count(*) FILTER (WHERE last_seen_at >= %(began)s) > count(*)
FROM {table} WHERE is_active AND crawl_version < %(version)s;

-- name: unread_before
-- The rows that only a backfill brings in line with an edit.
SELECT count(*) AS records, coalesce(min(crawl_version), 0) AS oldest
FROM {table} WHERE is_active AND crawl_version < %(start)s AND last_seen_at < %(began)s;

-- name: awaits_tail
-- Whether a pass's tail was cut short, and no run has caught up since.
SELECT EXISTS (
    SELECT FROM job_runs JOIN crawl_facts ON run_id = id
    WHERE source = %(source)s AND fact = 'tail_unread' AND id >= (
        SELECT coalesce(max(id), 0) FROM job_runs
        WHERE source = %(source)s AND status = 'succeeded' AND mode IN ('incremental', 'full')
    )
);

-- name: last_known
-- A fact as the latest earlier run left it. The last runs of each mode outlast any retention.
SELECT subject, detail FROM crawl_facts WHERE fact = %(fact)s AND run_id = (
    SELECT max(id) FROM job_runs JOIN crawl_facts ON run_id = id
    WHERE source = %(source)s AND fact = %(fact)s AND id < %(run_id)s
);

-- name: record_reads
-- A file's validators count only once the whole pass is in.
INSERT INTO crawl_cursors AS c (source, item, etag, last_modified, read_at)
SELECT DISTINCT ON (item) source, item, etag, last_modified, %(began)s FROM crawl_slices
WHERE source = %(source)s AND kind = 'full' AND state = 'done' AND %(single_file)s ORDER BY item, id DESC
ON CONFLICT (source, item) DO UPDATE
SET etag = excluded.etag, last_modified = excluded.last_modified, read_at = excluded.read_at;

-- name: clear_quarantine
-- A rejected record that the pass asked for and did not meet is gone.
DELETE FROM crawl_quarantine q
WHERE q.source = %(source)s AND q.last_seen_at < coalesce(
    (SELECT read_at FROM crawl_cursors c WHERE c.source = q.source AND c.item = coalesce(q.item, '')), %(began)s
) AND ((q.version < %(start)s::numeric) IS NOT TRUE OR split_part(q.source_url, '?', 1) = ANY (%(files)s::text[]));

-- name: clear_notes_on_records
-- What the pass did not meet again is no longer listed so.
WITH tombstones AS (DELETE FROM crawl_tombstones WHERE source = %(source)s AND seen_at < %(began)s)
DELETE FROM crawl_due_details WHERE source = %(source)s AND seen_at < %(began)s;

-- name: behind
-- The audit of the cursor: an incremental run would not have found these.
SELECT count(*) AS records, coalesce((array_agg(array_to_string({key_array}, ', ')))[1:5], '{}') AS samples
FROM {table} t JOIN unnest(%(items)s::text[], %(limits)s::numeric[]) AS l (item, below)
  ON l.item = coalesce(t.crawl_item, '')
WHERE t.run_id = %(run_id)s AND t.crawl_version < l.below AND (NOT %(new_only)s OR t.first_seen_at >= %(began)s)
  -- A pass restores a row whose tombstone has the same version, until it comes to that.
  AND NOT EXISTS (
      SELECT FROM crawl_deletes k WHERE k.source = %(source)s AND k.key = {key_array} AND k.version = t.crawl_version
        AND k.evidence_at > t.last_seen_at
  );

-- name: unmarked
-- The active rows that have had a tombstone since that time, unless this pass has read any tombstone.
SELECT count(*) AS records, coalesce((array_agg(array_to_string(k.key, ', ')))[1:5], '{}') AS samples
FROM crawl_delete_reasons k JOIN {table} t ON {key_match}
WHERE k.source = %(source)s AND k.reason = 'tombstone' AND k.evidence_at >= %(since)s AND t.is_active
  AND NOT EXISTS (
      SELECT FROM crawl_deletes WHERE source = %(source)s AND reason = 'tombstone' AND evidence_at >= %(began)s
      UNION ALL
      SELECT FROM crawl_delete_reasons WHERE source = %(source)s AND reason = 'tombstone' AND evidence_at >= %(began)s
  );

-- name: live_and_deleted
-- The pass has read both a record and its tombstone, and no version says which is the later. Within one listing the
-- record may have been deleted meanwhile, unless one answer had both, or it was flagged before.
SELECT count(*) AS records, coalesce((array_agg(array_to_string(k.key, ', ')))[1:5], '{}') AS samples
FROM crawl_deletes k JOIN {table} t ON {key_match}
WHERE k.source = %(source)s AND k.reason = 'tombstone' AND k.version IS NULL AND k.evidence_at >= %(began)s
  AND t.is_active AND t.last_seen_at >= %(began)s AND (
      %(has_each)s OR k.evidence_at = t.last_seen_at
      OR (k.evidence_at > t.last_seen_at AND t.crawl_last_change = 'restored' AND t.last_changed_at >= %(began)s)
  );

-- name: items_at_stake
-- The listings with a row that has been missed before; with `any_row`, also those with a row or a quarantined record
-- that the open pass has not met.
SELECT DISTINCT coalesce(t.crawl_item, '') FROM crawl_deletes k JOIN {table} t ON {key_match}
WHERE k.source = %(source)s AND k.reason = 'absent'
UNION SELECT coalesce(crawl_item, '') FROM {table} WHERE %(any_row)s AND is_active AND last_seen_at < %(began)s
UNION SELECT coalesce(item, '') FROM crawl_quarantine WHERE %(any_row)s AND source = %(source)s AND last_seen_at < %(began)s;

-- name: older_rows
-- Where old versions stay listed, no pass will miss these.
SELECT k.key, k.version FROM jsonb_to_recordset(%(records)s::jsonb) AS k (key text[], version numeric)
WHERE (SELECT t.is_active AND t.crawl_version < k.version FROM {table} t WHERE {key_match})
UNION
SELECT {key_array}, k.version FROM jsonb_to_recordset(%(expanded)s::jsonb) AS k (identity text, version numeric),
       LATERAL (SELECT * FROM {table} t WHERE t.crawl_listed_hash = k.identity OFFSET 0) t
WHERE t.crawl_version < k.version
ORDER BY 1 LIMIT %(most)s;

-- name: spare
-- As of the pass's start, so that any reading of a record by this pass still counts as the later one.
UPDATE {table} t SET last_seen_at = %(began)s FROM jsonb_to_recordset(%(records)s::jsonb) AS k (key text[])
WHERE {key_match} AND t.is_active AND t.last_seen_at < %(began)s;

-- name: unmet_among
-- The keys come back as they were given.
SELECT k.key FROM jsonb_to_recordset(%(records)s::jsonb) AS k (key text[])
WHERE greatest(
    (SELECT t.last_seen_at FROM {table} t WHERE {key_match} AND t.is_active),
    (SELECT q.last_seen_at FROM crawl_quarantine q WHERE q.source = %(source)s AND q.identity = md5({spelled_key}::text))
) < %(began)s;

-- name: keyless
-- A record whose key is unreadable looks absent, whichever row it is.
SELECT count(*) AS records, min(reason) AS reason, (array_agg(source_url))[1:5] AS samples
FROM crawl_quarantine WHERE source = %(source)s AND key IS NULL;

-- name: create_unseen
-- One scan of the table serves all the steps that follow.
CREATE TEMPORARY TABLE crawl_unseen (key text[], item text, may_be_older boolean) ON COMMIT DROP;

-- name: survey
-- Rows from before cursor.start, as a backfill may load, were not asked for, unless their file was.
INSERT INTO crawl_unseen
SELECT {key_array} AS key, coalesce(t.crawl_item, '') AS item,
       t.crawl_version IS NULL AND t.last_seen_at < (SELECT narrowed_at FROM crawl_apis WHERE source = %(source)s)
FROM {table} t LEFT JOIN crawl_cursors c ON c.source = %(source)s AND c.item = coalesce(t.crawl_item, '')
WHERE t.is_active AND t.last_seen_at < coalesce(c.read_at, %(began)s)
  AND ((t.crawl_version < %(start)s::numeric) IS NOT TRUE OR split_part(t.source_url, '?', 1) = ANY (%(files)s::text[]));

-- name: count_met
-- A file that has not changed still holds its rows.
SELECT count(*) FROM {table}
WHERE is_active AND (last_seen_at >= %(began)s OR coalesce(crawl_item, '') IN (SELECT unnest(%(unchanged)s::text[])));

-- name: take_outdated
-- These were listed, but only in a version older than the stored one, so their rows stay stale or flagged.
-- A log goes on listing the versions from before a delete, and its tombstone. What is listed is not absent, in whichever version.
WITH met AS (DELETE FROM crawl_outdated WHERE source = %(source)s RETURNING key),
     listed AS (
         DELETE FROM crawl_unseen u USING met WHERE u.key = met.key AND NOT (%(is_log)s AND EXISTS (
             SELECT FROM crawl_deletes d WHERE (d.source, d.key, d.reason) = (%(source)s, u.key, 'tombstone')
         )) RETURNING u.key
     ),
     returned AS (
         DELETE FROM crawl_deletes d USING listed l WHERE d.source = %(source)s AND d.key = l.key AND d.reason = 'absent'
     ),
     flagged AS (
         SELECT k.key FROM met k JOIN {table} t ON {key_match}
         WHERE NOT t.is_active AND (NOT %(is_log)s OR (
             EXISTS (SELECT FROM crawl_delete_reasons r WHERE (r.source, r.key) = (%(source)s, k.key)
                        AND r.version IS NOT NULL AND r.evidence_at < %(began)s)
             AND NOT EXISTS (SELECT FROM crawl_deletes d WHERE (d.source, d.key) = (%(source)s, k.key))
         ))
     )
SELECT count(*) AS records, (array_agg(array_to_string(key, ', ')))[1:5] AS samples,
       (SELECT count(*) FROM listed) AS active
FROM (TABLE listed UNION ALL TABLE flagged) AS kept;

-- name: forget_withdrawn
-- A row's version is the day of its file. If that file no longer lists it, the day must not shut out earlier files.
-- A tombstone that the pass has read keeps its own day. A record whose key is unreadable may be any row's.
WITH met AS (
    DELETE FROM crawl_outdated WHERE source = %(source)s AND NOT EXISTS (
        SELECT FROM crawl_quarantine WHERE source = %(source)s AND key IS NULL AND last_seen_at >= %(began)s
    ) RETURNING key
), k AS (
    SELECT met.key, d.version FROM met LEFT JOIN crawl_deletes d
      ON (d.source, d.key, d.reason) = (%(source)s, met.key, 'tombstone') AND d.evidence_at >= %(began)s
    WHERE NOT EXISTS (
        SELECT FROM crawl_delete_reasons r
        WHERE (r.source, r.key, r.reason) = (%(source)s, met.key, 'tombstone') AND r.evidence_at >= %(began)s
    )
)
UPDATE {table} t SET crawl_version = k.version FROM k
WHERE {key_match} AND t.last_seen_at < %(began)s AND (k.version IS NULL OR k.version < t.crawl_version);

-- name: read_again
-- The run's follow-up reads lane 0.
UPDATE crawl_slices SET state = 'pending', reason = NULL, lane = 0, position = NULL, resumable = false, records = 0
WHERE source = %(source)s AND kind = 'full' AND state = 'done' AND records > 0;

-- name: outdated_so_far
-- Of a pass that is not complete, and may never be.
SELECT count(*) AS records, (array_agg(array_to_string(k.key, ', ')))[1:5] AS samples
FROM crawl_outdated k JOIN {table} t ON {key_match} WHERE k.source = %(source)s AND t.last_seen_at < %(began)s;

-- name: add_misses
-- An empty listing is no evidence, so it counts no miss and its deletes need approval. One value of `each`
-- may well run empty, if it had few rows. But a run that found every listing empty never counts the last miss.
-- Pages that may skip records are no evidence either, nor is a pass that may begin after the record.
WITH listings AS (
    SELECT item, sum(records) = 0 AND bool_and(state IN ('done', 'gone')) AS is_empty,
           bool_or(state = 'done' AND reason <> '') AS may_skip
    FROM crawl_slices WHERE source = %(source)s AND kind = %(kind)s GROUP BY 1
), most AS (
    SELECT CASE WHEN bool_and(is_empty) OR NOT %(may_flag)s THEN %(misses)s::integer - 1 END AS misses FROM listings
), judged AS (
    SELECT u.key, (%(kind)s = 'full' AND coalesce((SELECT bool_and(is_empty) FROM listings), true))
                  OR l.may_skip IS TRUE OR u.may_be_older IS TRUE
                  OR (l.is_empty IS TRUE AND count(*) OVER (PARTITION BY u.item) > 10) AS doubtful
    FROM crawl_unseen u LEFT JOIN listings l USING (item)
)
INSERT INTO crawl_deletes AS d (source, key, reason, evidence_at, misses, doubtful)
SELECT %(source)s, key, 'absent', %(began)s, least((NOT doubtful)::integer, (TABLE most)), doubtful FROM judged
ON CONFLICT (source, key) DO UPDATE
SET misses = greatest(d.misses, least(d.misses + excluded.misses, (TABLE most))),
    doubtful = excluded.doubtful, held = d.held AND d.doubtful = excluded.doubtful
WHERE d.reason = 'absent';

-- name: has_misses
-- Asked by a lane, so it must not read the table, whose key another lane may have retyped.
SELECT EXISTS (SELECT FROM crawl_deletes WHERE source = %(source)s AND reason = 'absent');

-- name: has_first_misses
-- Whether this pass is the first to miss some row.
SELECT EXISTS (SELECT FROM crawl_deletes WHERE source = %(source)s AND reason = 'absent' AND evidence_at = %(began)s);

-- name: vouch
-- A 304 lists all that the file held. Returns how many rows that is.
WITH files AS (
    SELECT c.item, c.read_at FROM crawl_slices s JOIN crawl_cursors c USING (source, item)
    WHERE s.source = %(source)s AND s.kind = 'full' AND s.state = 'unchanged'
), moved AS (
    UPDATE {table} t SET last_seen_at = now() FROM files f
    WHERE coalesce(t.crawl_item, '') = f.item AND t.is_active
      AND t.last_seen_at >= f.read_at AND t.last_seen_at < now() - interval '1 day'
)
SELECT count(*) FROM {table} t JOIN files f ON coalesce(t.crawl_item, '') = f.item
WHERE t.is_active AND t.last_seen_at >= f.read_at;
