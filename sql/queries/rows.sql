-- name: create_stage
-- Its columns follow the source's fields. Rows last one transaction, so batches cannot mix.
DROP TABLE IF EXISTS pg_temp.crawl_stage;
CREATE TEMPORARY TABLE crawl_stage (
    {definitions}
    content_hash      text,
    crawl_version     numeric,
    crawl_blank       jsonb,
    source_url        text,
    fetched_at        timestamptz,
    crawl_item        text,
    crawl_page_id     bigint,
    crawl_listed_hash text
) ON COMMIT DELETE ROWS;

-- name: copy
-- COPY is the fastest way in, and needs no lock on the source.
COPY crawl_stage FROM STDIN;

-- name: last_edit
-- When a run last found that everything must be read again.
SELECT max(started_at) FROM job_runs JOIN crawl_facts ON run_id = id WHERE source = %(source)s AND fact = 'reread';

-- name: join_by_index
-- Left alone, the planner hashes a table of middling size for every batch.
SELECT set_config(name, (NOT %(only)s)::text, true) FROM unnest(ARRAY['enable_hashjoin', 'enable_mergejoin']) AS name;

-- name: may_be_quarantined
-- Such a key needs the merge, which may end its entry. A quarantine too large to read for each batch may hold any.
EXISTS (SELECT FROM crawl_quarantine WHERE source = %(source)s OFFSET 10000) OR {staged_key_array} IN (
    SELECT key FROM crawl_quarantine WHERE source = %(source)s AND key IS NOT NULL LIMIT 10000
)

-- name: insert_all
-- Most of a first load: a stage of which the merge would insert every row and do nothing else. Any other is left whole.
INSERT INTO {table} ({columns} source_url, fetched_at, content_hash, run_id, first_seen_at, last_seen_at,
                     last_changed_at, crawl_version, crawl_item, crawl_listed_hash)
SELECT {columns} source_url, fetched_at, content_hash, %(run_id)s, fetched_at, fetched_at,
       greatest(fetched_at, %(started_at)s), crawl_version, crawl_item, crawl_listed_hash
FROM crawl_stage
WHERE NOT EXISTS (
    SELECT FROM crawl_stage s
    WHERE s.crawl_blank IS NOT NULL OR ({may_be_quarantined}) OR EXISTS (SELECT FROM {table} t WHERE {staged_match} OFFSET 0)
);

-- name: touch_identical
-- Most of a full pass: rows for which the merge would move last_seen_at and nothing else. Returns the others.
WITH touched AS (
    UPDATE {table} t SET last_seen_at = s.fetched_at FROM crawl_stage s
    WHERE {staged_match} AND t.is_active AND t.content_hash = s.content_hash AND t.last_seen_at <= s.fetched_at
      AND t.last_seen_at < %(started_at)s AND t.last_seen_at >= %(hashes_since)s
      AND (t.crawl_version, t.crawl_item, t.crawl_listed_hash)
          IS NOT DISTINCT FROM (s.crawl_version, s.crawl_item, s.crawl_listed_hash)
      AND {same_gaps} AND NOT ({may_be_quarantined})
    RETURNING s.ctid
)
SELECT ARRAY(SELECT ctid FROM crawl_stage EXCEPT SELECT ctid FROM touched)::text;

-- name: rest_staged
-- What touch_identical left for the merge.
SELECT * FROM crawl_stage WHERE ctid = ANY (%(rest)s::tid[])

-- name: all_staged
-- Where no key repeats, this spares the sort of newest_staged.
SELECT * FROM crawl_stage

-- name: newest_staged
-- One statement may write a row only once.
SELECT DISTINCT ON ({key}) * FROM crawl_stage ORDER BY {key}, crawl_version DESC NULLS LAST, fetched_at DESC, ctid DESC

-- name: listed
-- Each key of a batch with its value of `each`, whether or not it brings a row.
SELECT {staged_key_array} AS key, s.crawl_item AS item FROM crawl_stage s
UNION ALL
SELECT {spelled_key}, k.item FROM jsonb_to_recordset(%(unstaged)s::jsonb) AS k (key text[], item text)

-- name: merge
-- Each staged row gets one verdict, and only changed rows are rewritten: ON CONFLICT would lock and log
-- them all. The LIMIT keeps the lookup on the index, so that the cost follows the batch and not the table.
WITH judged AS MATERIALIZED (
    SELECT CASE WHEN t.is_active IS NULL THEN CASE WHEN s.crawl_blank IS NULL THEN 'inserted' ELSE 'parked' END
                WHEN s.crawl_version < t.crawl_version OR (%(spares_undated)s AND t.crawl_version IS NULL) THEN 'outdated'
                WHEN s.fetched_at < {observed_at} AND (s.crawl_version > t.crawl_version) IS NOT TRUE
                 -- A row whose version was forgotten may only have been marked as seen, by a record that was rejected.
                 AND NOT (t.crawl_version IS NULL AND s.crawl_version IS NOT NULL
                          AND t.fetched_at < %(began)s AND s.fetched_at >= %(began)s) THEN 'late'
                WHEN t.is_active
                 AND ((t.last_seen_at >= %(hashes_since)s AND t.content_hash = s.content_hash AND {same_gaps})
                      OR {same_values})
                 -- No hash shows that a volatile field would lose its value.
                 AND (s.crawl_blank IS NULL OR NOT EXISTS (
                     SELECT FROM jsonb_array_elements_text(s.crawl_blank -> 'fields') AS blank
                     WHERE blank = ANY (%(volatile)s::text[]) AND to_jsonb(t.*) -> blank <> to_jsonb(s.*) -> blank
                 )) THEN 'unchanged'
                WHEN s.crawl_blank IS NOT NULL THEN 'parked'
                WHEN t.is_active AND t.run_id = %(run_id)s THEN 'rewritten'
                WHEN t.is_active AND s.crawl_version = t.crawl_version THEN 'edited_silently'
                WHEN t.is_active THEN 'updated'
                ELSE 'restored'
           END AS crawl_verdict,
           t.is_active AND t.last_seen_at >= %(started_at)s AND t.content_hash = s.content_hash AS crawl_repeat,
           CASE WHEN t.content_hash <> s.content_hash AND ((t.is_active AND (
               -- A parked record has moved last_seen_at itself.
               (t.last_seen_at >= %(began)s AND NOT (%(unparked)s AND t.last_seen_at = s.fetched_at))
               OR t.crawl_item <> s.crawl_item OR (%(by_url)s AND t.source_url <> s.source_url)
           )) OR (%(older_may_clash)s AND s.crawl_version < t.crawl_version)) THEN {collision} END AS crawl_collision,
           s.*
    FROM ({staged}) s
    LEFT JOIN LATERAL (SELECT * FROM {table} t WHERE {staged_match} LIMIT 1) t ON true
), inserted AS (
    INSERT INTO {table} ({columns} source_url, fetched_at, content_hash, run_id, first_seen_at, last_seen_at,
                         last_changed_at, crawl_version, crawl_item, crawl_listed_hash)
    SELECT {columns} source_url, fetched_at, content_hash, %(run_id)s, fetched_at, fetched_at,
           greatest(fetched_at, %(started_at)s), crawl_version, crawl_item, crawl_listed_hash
    FROM judged WHERE crawl_verdict = 'inserted'
), updated AS (
    UPDATE {table} t
    SET {assignments} source_url = s.source_url, fetched_at = s.fetched_at, content_hash = s.content_hash,
        run_id = %(run_id)s, last_seen_at = greatest(t.last_seen_at, s.fetched_at),
        last_changed_at = greatest(s.fetched_at, %(started_at)s), is_active = true, deleted_at = NULL,
        crawl_version = coalesce(s.crawl_version, CASE WHEN %(keeps_versions)s THEN t.crawl_version END), crawl_item = s.crawl_item,
        crawl_listed_hash = s.crawl_listed_hash,
        crawl_last_change = CASE s.crawl_verdict WHEN 'rewritten' THEN coalesce(t.crawl_last_change, 'inserted')
                                                 WHEN 'restored' THEN 'restored' ELSE 'updated' END
    FROM judged s WHERE s.crawl_verdict IN ('updated', 'rewritten', 'edited_silently', 'restored') AND {staged_match}
), touched AS (
    UPDATE {table} t
    SET {volatile_assignments} last_seen_at = greatest(t.last_seen_at, s.fetched_at),
        content_hash = s.content_hash, crawl_version = coalesce(s.crawl_version, CASE WHEN %(keeps_versions)s THEN t.crawl_version END),
        crawl_item = s.crawl_item, crawl_listed_hash = s.crawl_listed_hash,
        -- A day's file answers for the rows that name it, and an edit may have moved it.
        source_url = CASE WHEN %(names_files)s AND t.last_seen_at < %(hashes_since)s THEN s.source_url ELSE t.source_url END
    FROM judged s WHERE s.crawl_verdict = 'unchanged' AND {staged_match}
), seen AS (
    UPDATE {table} t SET last_seen_at = greatest(t.last_seen_at, s.fetched_at), crawl_item = s.crawl_item
    FROM judged s WHERE s.crawl_verdict = 'parked' AND {staged_match} AND t.is_active
), parked AS (
    INSERT INTO crawl_quarantine AS q (source, run_id, source_url, record, reason, identity, key, version, item,
                                       page_id, blank_fields, parked_row, first_seen_at, last_seen_at)
    SELECT %(source)s, %(run_id)s, s.source_url, s.crawl_blank -> 'record',
           (s.crawl_blank -> 'fields' ->> 0) || ': empty, though it '
           || CASE WHEN s.crawl_blank -> 'losses' ? (s.crawl_blank -> 'fields' ->> 0) THEN 'had a value'
                   ELSE 'nearly always has a value' END,
           md5({staged_key_array}::text), {staged_key_array}, s.crawl_version, s.crawl_item, s.crawl_page_id,
           ARRAY(SELECT jsonb_array_elements_text(s.crawl_blank -> 'fields')),
           (to_jsonb(s.*) - 'crawl_blank' - 'crawl_collision') || jsonb_build_object('crawl_losses', s.crawl_blank -> 'losses'),
           s.fetched_at, s.fetched_at
    FROM judged s WHERE s.crawl_verdict = 'parked'
    ON CONFLICT (source, identity) DO UPDATE
    SET (run_id, source_url, record, reason, version, item, page_id, blank_fields, parked_row, last_seen_at)
      = (excluded.run_id, excluded.source_url, excluded.record, excluded.reason, excluded.version, excluded.item,
         excluded.page_id, excluded.blank_fields, excluded.parked_row, excluded.last_seen_at)
    WHERE (excluded.version < q.version) IS NOT TRUE
), passed AS (
    DELETE FROM crawl_quarantine WHERE ctid = ANY (ARRAY(
        SELECT q.ctid FROM judged s, LATERAL (
            SELECT ctid, version, last_seen_at FROM crawl_quarantine
            WHERE source = %(source)s AND identity = md5({staged_key_array}::text) LIMIT 1
        ) q
        WHERE EXISTS (SELECT FROM crawl_quarantine WHERE source = %(source)s)
          AND s.crawl_verdict IN ('inserted', 'updated', 'rewritten', 'edited_silently', 'restored', 'unchanged')
          AND (s.crawl_version > q.version
               OR ((s.crawl_version < q.version) IS NOT TRUE AND s.fetched_at >= q.last_seen_at))
    ))
), outdated AS (
    INSERT INTO crawl_outdated (source, key)
    SELECT %(source)s, {staged_key_array} FROM judged s WHERE s.crawl_verdict = 'outdated' AND %(in_pass)s
    ON CONFLICT DO NOTHING
)
SELECT CASE WHEN crawl_repeat AND crawl_verdict IN ('unchanged', 'outdated', 'late') THEN 'repeated'
            WHEN crawl_verdict = 'parked' AND (
                SELECT q.run_id FROM crawl_quarantine q
                WHERE q.source = %(source)s AND q.identity = md5({staged_key_array}::text)
            ) = %(run_id)s THEN 'parked again'
            ELSE crawl_verdict END AS ruling,
       count(*) AS records, coalesce(jsonb_agg(crawl_collision) FILTER (WHERE crawl_collision IS NOT NULL), '[]') AS collisions
FROM judged s GROUP BY 1;

-- name: values_of
-- What one column holds for these keys, unless that is its default; of an array, the first item.
SELECT k.place, t.stored
FROM jsonb_to_recordset(%(records)s::jsonb) AS k (place integer, key text[]), LATERAL (
    SELECT to_jsonb(t.{column}) ->> 0 AS stored FROM {table} t WHERE {key_match} AND t.is_active LIMIT 1
) t
WHERE t.stored IS NOT NULL AND t.stored IS DISTINCT FROM %(default)s;

-- name: mark_seen
-- For records that were listed but not written: rejected ones, and those whose detail was not needed.
UPDATE {table} t SET last_seen_at = k.seen_at, crawl_item = k.item
FROM jsonb_to_recordset(%(records)s::jsonb) AS k (key text[], seen_at timestamptz, item text)
WHERE {key_match} AND t.is_active AND t.last_seen_at < k.seen_at;
