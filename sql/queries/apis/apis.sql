-- name: state
-- Without a row, everything has its default.
SELECT backfilled_from::bigint, details_at, vetoed_rows, vetoed_passes, armed, turn, counted_run_id, balanced,
       correction, since_shift, strikes, wants_pass, parent_run_id, planned_parent_run_id, shared_at,
       read_from::bigint, narrowed_at
FROM crawl_apis WHERE source = %(source)s;

-- name: keep_state
-- Always the whole row, which is read and changed under the fence.
INSERT INTO crawl_apis SELECT * FROM jsonb_populate_record(NULL::crawl_apis, %(state)s::jsonb)
ON CONFLICT (source) DO UPDATE
SET (backfilled_from, details_at, vetoed_rows, vetoed_passes, armed, turn, counted_run_id, balanced,
     correction, since_shift, strikes, wants_pass, parent_run_id, planned_parent_run_id, shared_at, read_from, narrowed_at)
  = (excluded.backfilled_from, excluded.details_at, excluded.vetoed_rows, excluded.vetoed_passes, excluded.armed,
     excluded.turn, excluded.counted_run_id, excluded.balanced, excluded.correction, excluded.since_shift,
     excluded.strikes, excluded.wants_pass, excluded.parent_run_id, excluded.planned_parent_run_id,
     excluded.shared_at, excluded.read_from, excluded.narrowed_at);

-- name: listed_hashes
-- A pass that fetches every detail spares only those that it has fetched already. Records that share a key are
-- never spared, or the pass would meet only one of them and take the clash to be over.
SELECT k.place, CASE WHEN NOT t.is_active THEN NULL WHEN t.last_seen_at < %(seen_since)s OR t.crawl_item <> %(item)s OR EXISTS (
           SELECT FROM crawl_clashes c WHERE c.source = %(source)s AND c.key = {key_array}
       ) THEN '' ELSE coalesce(t.crawl_listed_hash, '') END
FROM jsonb_to_recordset(%(records)s::jsonb) AS k (place integer, key text[])
JOIN {table} t ON {key_match};

-- name: add_due
-- The wait starts again only for another version of the record.
INSERT INTO crawl_due_details AS d (source, key, item, url, record, missing, run_id, seen_at)
SELECT %(source)s, {spelled_key}, k.item, k.url, k.record, k.missing, %(run_id)s, clock_timestamp()
FROM jsonb_to_recordset(%(records)s::jsonb) AS k (key text[], item text, url text, record text, missing boolean)
ON CONFLICT (source, key) DO UPDATE
SET (item, url, record, missing, run_id, seen_at, waited)
  = (excluded.item, excluded.url, excluded.record, excluded.missing, excluded.run_id, excluded.seen_at,
     CASE WHEN d.record = excluded.record THEN d.waited ELSE 0 END);

-- name: remove_due
-- Their details have caught up.
DELETE FROM crawl_due_details d USING jsonb_to_recordset(%(records)s::jsonb) AS k (key text[])
WHERE (d.source, d.key) = (%(source)s, {spelled_key});

-- name: age_due
-- A detail that stays missing is gone. So is the record, if a pass or a recount has missed it.
WITH given_up AS (
    DELETE FROM crawl_due_details d
    WHERE source = %(source)s AND (
        (missing AND waited >= %(tries_if_missing)s)
        OR EXISTS (SELECT FROM crawl_deletes k WHERE (k.source, k.key) = (d.source, d.key) AND k.reason = 'absent')
    ) RETURNING key
)
UPDATE crawl_due_details SET waited = waited + 1 WHERE source = %(source)s AND key NOT IN (SELECT key FROM given_up);

-- name: due
-- After the first tries, in runs that are ever further apart.
SELECT key, item, url, record, missing FROM crawl_due_details d
WHERE source = %(source)s AND run_id <> %(run_id)s AND (waited <= %(tries)s OR waited & (waited - 1) = 0)
  AND (missing OR EXISTS (SELECT FROM {table} t, (SELECT d.key) k WHERE {key_match} AND t.is_active))
ORDER BY key;

-- name: lagging
-- The rows whose stored detail is known to be out of date.
SELECT count(*) AS records, coalesce((array_agg(array_to_string(k.key, ', ')))[1:5], '{}') AS samples
FROM crawl_due_details k JOIN {table} t ON {key_match}
WHERE k.source = %(source)s AND t.is_active AND NOT k.missing AND (k.waited > %(tries)s) = %(overdue)s;
