-- name: add
-- One entry for each key. A version older than the stored row is no news. Returns how many records are.
-- Nothing says that two records without a key are one, however alike. Each of a response has an entry, and each counts.
WITH incoming AS (
    SELECT DISTINCT ON (identity) *, CASE WHEN key IS NULL THEN count(*) OVER (PARTITION BY identity) ELSE 1 END AS records
    FROM (
        SELECT CASE WHEN k.key IS NULL THEN md5(coalesce(k.page_id::text, '') || k.record::jsonb::text || coalesce(
                        ' ' || nullif(row_number() OVER (PARTITION BY k.key, k.page_id, k.url, k.seen_at, k.record::jsonb), 1), ''
                    ))
                    ELSE md5({spelled_key}::text) END AS identity,
               CASE WHEN k.key IS NOT NULL THEN {spelled_key} END AS key,
               k.version, k.record::jsonb AS record, k.reason, k.url, k.item, k.page_id, k.seen_at
        FROM jsonb_to_recordset(%(records)s::jsonb) AS k (
            key text[], version numeric, record text, reason text, url text, item text, page_id bigint,
            seen_at timestamptz
        )
        WHERE NOT EXISTS (SELECT FROM {table} t WHERE {key_match} AND t.crawl_version > k.version)
    ) spelled
    ORDER BY identity, version DESC NULLS LAST, seen_at DESC
), written AS (
    INSERT INTO crawl_quarantine AS q (source, run_id, source_url, record, reason, identity, key, version, item,
                                       page_id, first_seen_at, last_seen_at)
    SELECT %(source)s, %(run_id)s, url, record, reason, identity, key, version, item, page_id, seen_at, seen_at
    FROM incoming
    ON CONFLICT (source, identity) DO UPDATE
    SET (run_id, source_url, record, reason, version, item, page_id, last_seen_at, blank_fields, parked_row)
      = (excluded.run_id, excluded.source_url, excluded.record, excluded.reason, excluded.version, excluded.item,
         excluded.page_id, excluded.last_seen_at, NULL, NULL)
    WHERE (excluded.version < q.version) IS NOT TRUE
)
SELECT coalesce(sum(records), 0)::bigint AS rejected, coalesce(sum(records) FILTER (WHERE i.record IS DISTINCT FROM (
           SELECT record FROM crawl_quarantine q WHERE q.source = %(source)s AND q.identity = i.identity
       )), 0)::bigint AS news
FROM incoming i;

-- name: parked_counts
-- For each field, the records that wait because they lack it. One whose page has moved replaces the row of the old URL.
SELECT field, count(*) AS records, (array_agg(source_url))[1:5] AS samples,
       count(*) FILTER (WHERE address IS NOT NULL OR stored.is_active) AS rows,
       count(address) AS moved, count(*) FILTER (WHERE k.run_id = %(run_id)s) AS read_now,
       count(*) FILTER (WHERE has_value) AS values_lost,
       count(*) FILTER (WHERE (has_value OR NOT stored.row ? field) AND stored.crawl_version = k.version) AS unedited,
       count(*) FILTER (WHERE has_value AND k.first_seen_at < %(started_at)s) AS held
FROM crawl_quarantine k LEFT JOIN (
    SELECT DISTINCT u.address FROM crawl_deletes d JOIN crawl_urls u ON u.id = d.page_id WHERE d.source = %(source)s
) moves ON address = k.source_url LEFT JOIN LATERAL (
    SELECT t.is_active, t.crawl_version, to_jsonb(t.*) AS row FROM {table} t WHERE {key_match} AND t.is_active LIMIT 1
) stored ON true, unnest(blank_fields) AS field,
LATERAL (SELECT nullif(stored.row -> field, 'null') <> k.parked_row -> field) AS loss (has_value)
WHERE source = %(source)s AND blank_fields IS NOT NULL GROUP BY 1;

-- name: written_since_parked
-- The rows that this run wrote from records no older than those which wait for this field.
SELECT count(*) FROM {table} WHERE run_id = %(run_id)s AND (crawl_version < (
    SELECT min(version) FROM crawl_quarantine WHERE source = %(source)s AND %(field)s::text = ANY (blank_fields)
)) IS NOT TRUE;

-- name: drop_withdrawn
-- These listings and files were read whole since the last run that succeeded, so what they lacked must not be written.
DELETE FROM crawl_quarantine
WHERE source = %(source)s AND blank_fields IS NOT NULL
  AND ((coalesce(item, '') IN (SELECT unnest(%(items)s::text[])) AND (version < %(start)s::numeric) IS NOT TRUE)
       OR split_part(source_url, '?', 1) IN (SELECT unnest(%(files)s::text[])))
  AND last_seen_at < (
      SELECT max(finished_at) FROM job_runs WHERE source = %(source)s AND status = 'succeeded' AND mode IN ('incremental', 'full')
  );

-- name: let_go
-- One that has come since the last run which the approval covers was never shown to anybody.
UPDATE crawl_quarantine SET blank_fields = array_remove(blank_fields, %(field)s::text)
WHERE source = %(source)s AND %(field)s::text = ANY (blank_fields)
  AND first_seen_at <= (SELECT max(finished_at) FROM job_runs WHERE source = %(source)s AND id <= %(approves_run)s);

-- name: new_place
-- Where most of the records that lose this field, and were searched, still hold its value. One value may be anywhere by chance,
-- unless it is prose.
WITH searched AS (
    SELECT to_jsonb(t.*) -> %(field)s::text AS stored, k.parked_row -> 'crawl_losses' -> %(field)s::text AS places
    FROM crawl_quarantine k JOIN {table} t ON {key_match}
    WHERE k.source = %(source)s AND k.blank_fields IS NOT NULL
      AND jsonb_typeof(k.parked_row -> 'crawl_losses' -> %(field)s::text) = 'array'
)
SELECT place FROM searched, jsonb_array_elements_text(places) WITH ORDINALITY AS p (place, rank)
GROUP BY place HAVING (%(is_prose)s OR count(DISTINCT stored) > 1) AND 2 * count(*) > (SELECT count(*) FROM searched)
ORDER BY count(*) DESC, sum(rank), place LIMIT 1;

-- name: unpark
-- Back to the stage, for a merge that does not watch them.
WITH released AS (
    DELETE FROM crawl_quarantine
    WHERE source = %(source)s AND blank_fields IS NOT NULL AND NOT blank_fields && %(vanished)s::text[]
    RETURNING parked_row
)
INSERT INTO crawl_stage SELECT s.* FROM released, jsonb_populate_record(NULL::crawl_stage, parked_row) s;

-- name: count_parked
-- What stays parked counts as quarantined only now, at the commit.
SELECT count(*) FROM crawl_quarantine WHERE source = %(source)s AND blank_fields IS NOT NULL AND run_id = %(run_id)s;

-- name: drop_parked_rows
-- They were made with fields that have changed since. The records are read again.
UPDATE crawl_quarantine SET blank_fields = NULL, parked_row = NULL
WHERE source = %(source)s AND blank_fields IS NOT NULL;

-- name: after
-- A replay pages by identity, and must not meet what it has itself put back.
SELECT identity, record::text, source_url, item, last_seen_at, version FROM crawl_quarantine
WHERE source = %(source)s AND identity > %(identity)s AND run_id <> %(run_id)s ORDER BY identity LIMIT 500;

-- name: remove
-- A replay takes these out, and puts back those that fail again.
DELETE FROM crawl_quarantine WHERE source = %(source)s AND identity = ANY (%(identities)s);

-- name: clear_pages
-- What these pages hold now is added afterwards.
DELETE FROM crawl_quarantine q
USING unnest(%(page_ids)s::bigint[], %(read_at)s::timestamptz[]) AS p (id, read_at)
WHERE q.page_id = p.id AND (q.last_seen_at < p.read_at OR q.run_id <> %(run_id)s);
