-- A child table's key starts with that of its root, the source's own table.

-- name: create_stage
-- Each item names the content of the record that held it.
DROP TABLE IF EXISTS pg_temp.{stage};
CREATE TEMPORARY TABLE {stage} ({definitions} content_hash text, crawl_root_hash text) ON COMMIT DELETE ROWS;

-- name: copy
-- Beside the root's stage, before the fence.
COPY {stage} FROM STDIN;

-- name: all_staged
-- Where no record repeats, no item does.
SELECT * FROM {stage}

-- name: distinct_staged
-- A record that was read twice brings its items twice.
SELECT DISTINCT ON ({key}, crawl_root_hash) * FROM {stage}

-- name: all_are_new
-- Whether the table holds each staged record as it was staged, and no item of any, as in a first load.
SELECT NOT EXISTS (
    SELECT FROM crawl_stage p LEFT JOIN LATERAL (SELECT * FROM {root} r WHERE {root_of_staged} LIMIT 1) r ON true
    WHERE (r.is_active AND r.content_hash = p.content_hash) IS NOT TRUE
       OR EXISTS (SELECT FROM {table} t WHERE {root_of_row} OFFSET 0)
);

-- name: join_by_hash
-- The planner knows nothing of the stages, and could compare each item with each record.
SELECT set_config('enable_nestloop', (NOT %(only)s)::text, true);

-- name: insert
-- Where all are new, this spares the merge's two lookups for each item.
INSERT INTO {table} ({columns} source_url, fetched_at, content_hash, run_id, first_seen_at, last_seen_at,
                     last_changed_at, crawl_version, crawl_item)
SELECT {columns} source_url, fetched_at, content_hash, %(run_id)s, fetched_at, fetched_at,
       greatest(fetched_at, %(started_at)s), crawl_version, crawl_item
FROM {stage}
JOIN (SELECT content_hash AS crawl_root_hash, source_url, fetched_at, crawl_version, crawl_item FROM crawl_stage) p
USING (crawl_root_hash);

-- name: merge
-- A root's hash covers its items. So they count only where the root's row now has their record's hash, which
-- leaves out those of older, rival and parked records. Returns the change in the number of active rows.
WITH judged AS MATERIALIZED (
    SELECT CASE WHEN t.is_active IS NULL THEN 'inserted'
                WHEN NOT t.is_active THEN 'restored'
                WHEN (t.last_seen_at >= %(hashes_since)s AND t.content_hash = s.content_hash AND {same_gaps})
                  OR {same_values} THEN 'unchanged'
                ELSE 'updated'
           END AS crawl_verdict,
           s.*, r.source_url, r.last_seen_at AS fetched_at, r.crawl_version, r.crawl_item
    FROM ({staged}) s
    JOIN LATERAL (SELECT * FROM {root} r WHERE {root_of_item} LIMIT 1) r
      ON r.is_active AND r.content_hash = s.crawl_root_hash
    LEFT JOIN LATERAL (SELECT * FROM {table} t WHERE {staged_match} LIMIT 1) t ON true
), inserted AS (
    INSERT INTO {table} ({columns} source_url, fetched_at, content_hash, run_id, first_seen_at, last_seen_at,
                         last_changed_at, crawl_version, crawl_item)
    SELECT {columns} source_url, fetched_at, content_hash, %(run_id)s, fetched_at, fetched_at,
           greatest(fetched_at, %(started_at)s), crawl_version, crawl_item
    FROM judged WHERE crawl_verdict = 'inserted'
), updated AS (
    UPDATE {table} t
    SET {assignments} source_url = s.source_url, fetched_at = s.fetched_at, content_hash = s.content_hash,
        run_id = %(run_id)s, last_seen_at = s.fetched_at, last_changed_at = greatest(s.fetched_at, %(started_at)s),
        is_active = true, deleted_at = NULL, crawl_version = s.crawl_version, crawl_item = s.crawl_item,
        crawl_last_change = CASE WHEN t.is_active AND t.run_id = %(run_id)s THEN t.crawl_last_change ELSE s.crawl_verdict END
    FROM judged s WHERE s.crawl_verdict IN ('updated', 'restored') AND {staged_match}
), touched AS (
    UPDATE {table} t
    SET {volatile_assignments} last_seen_at = s.fetched_at, content_hash = s.content_hash,
        crawl_version = s.crawl_version, crawl_item = s.crawl_item
    FROM judged s WHERE s.crawl_verdict = 'unchanged' AND {staged_match}
), gone AS MATERIALIZED (
    SELECT {own_key} FROM crawl_stage p
    JOIN LATERAL (SELECT * FROM {root} r WHERE {root_of_staged} LIMIT 1) r
      ON r.is_active AND r.content_hash = p.content_hash,
    LATERAL (SELECT * FROM {table} t WHERE {root_of_row} AND t.is_active OFFSET 0) t
    EXCEPT SELECT {key} FROM judged WHERE crawl_verdict IN ('updated', 'unchanged')
), flagged AS (
    UPDATE {table} t SET is_active = false, deleted_at = now(), last_changed_at = now(), run_id = %(run_id)s
    WHERE ctid = ANY (ARRAY(
        SELECT t.ctid FROM gone s, LATERAL (SELECT t.ctid, * FROM {table} t WHERE {staged_match} LIMIT 1) t
        WHERE NOT EXISTS (SELECT FROM jsonb_to_recordset(%(spared)s::jsonb) AS k (key text[]) WHERE {starts_with_key})
    ))
    RETURNING 1
)
SELECT count(*) - (SELECT count(*) FROM flagged) FROM judged WHERE crawl_verdict IN ('inserted', 'restored');

-- name: under_staged
-- For the history: the items, present or gone, of one batch's records.
SELECT t.* FROM (SELECT DISTINCT r.ctid AS crawl_place FROM crawl_stage p, LATERAL (
    SELECT r.ctid FROM {root} r WHERE {root_of_staged} LIMIT 1
) r) staged, LATERAL (
    SELECT t.* FROM {root} r JOIN {table} t ON {root_of_row} WHERE r.ctid = staged.crawl_place OFFSET 0
) t

-- name: park
-- A record that waits for the commit takes its items along.
UPDATE crawl_quarantine q SET parked_row = q.parked_row || jsonb_build_object(%(branch)s::text, s.items)
FROM (SELECT crawl_root_hash, jsonb_agg(DISTINCT to_jsonb(s.*)) AS items FROM {stage} s GROUP BY 1) s
WHERE q.source = %(source)s AND q.blank_fields IS NOT NULL AND q.parked_row ->> 'content_hash' = s.crawl_root_hash;

-- name: would_lose
-- New items may rightly lack what old ones have, such as a date of shipping.
SELECT EXISTS (
    SELECT FROM crawl_quarantine k JOIN {table} t ON {under_key}
    WHERE k.source = %(source)s AND %(name)s = ANY (k.blank_fields) AND t.is_active AND t.{column} IS NOT NULL
);

-- name: unpark
-- Before their records leave the quarantine.
INSERT INTO {stage} SELECT s.*
FROM crawl_quarantine q, jsonb_populate_recordset(NULL::{stage}, q.parked_row -> %(branch)s::text) s
WHERE q.source = %(source)s AND q.blank_fields IS NOT NULL AND NOT q.blank_fields && %(vanished)s::text[];

-- name: flag_with_root
-- The guard has judged the root's rows, and items go with them.
UPDATE {table} t SET is_active = false, deleted_at = now(), last_changed_at = now(), run_id = %(run_id)s
FROM crawl_deletes k
WHERE k.source = %(source)s AND {under_key} AND t.is_active
  AND EXISTS (SELECT FROM {root} r WHERE {root_of_row} AND NOT r.is_active);

-- name: under_flagged
-- For the history: the items of the rows against which there is evidence.
SELECT t.* FROM crawl_deletes k JOIN {table} t ON {under_key} WHERE k.source = %(source)s AND NOT t.is_active

-- name: flag_orphans
-- Someone may have removed the root's rows by hand. This scans the table, so it follows full passes only.
UPDATE {table} t SET is_active = false, deleted_at = now(), last_changed_at = now(), run_id = %(run_id)s
WHERE t.is_active AND NOT EXISTS (SELECT FROM {root} r WHERE {root_of_row} AND r.is_active);
