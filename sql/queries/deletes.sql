-- name: add_tombstones
-- Only evidence: the commit flags the row, behind the guard. An older tombstone never replaces a newer one.
-- One that is older than its active row is an outdated record like any other, and leaves the evidence as it is.
-- With `by_item`, it says that the record has left its listing, which is no news if the row is another listing's.
WITH listed AS (
    SELECT DISTINCT ON (1) {spelled_key} AS key, k.seen_at, k.version, CASE WHEN %(by_item)s THEN k.item END AS item,
           (SELECT (t.is_active AND t.crawl_version > k.version) OR (%(spares_undated)s AND t.crawl_version IS NULL)
            FROM {table} t WHERE {key_match}) IS TRUE AS is_outdated
    FROM jsonb_to_recordset(%(records)s::jsonb) AS k (key text[], version numeric, seen_at timestamptz, item text)
    WHERE NOT %(by_item)s OR (SELECT t.is_active AND t.crawl_item <> k.item FROM {table} t WHERE {key_match}) IS NOT TRUE
    ORDER BY 1, k.version DESC NULLS LAST, k.seen_at DESC
), outdated AS (
    INSERT INTO crawl_outdated (source, key) SELECT %(source)s, key FROM listed WHERE is_outdated AND %(in_pass)s
    ON CONFLICT DO NOTHING
)
INSERT INTO crawl_deletes AS d (source, key, reason, evidence_at, version, item)
SELECT %(source)s, key, 'tombstone', seen_at, version, item FROM listed WHERE NOT is_outdated
ON CONFLICT (source, key) DO UPDATE
SET reason = 'tombstone', evidence_at = excluded.evidence_at, version = excluded.version, item = excluded.item, doubtful = false
WHERE (excluded.version < d.version) IS NOT TRUE;

-- name: add_left_out
-- The rows that a hook once made of these raw records, and no longer does. An older record proves nothing.
INSERT INTO crawl_deletes AS d (source, key, reason, evidence_at)
SELECT DISTINCT ON (2) %(source)s, {key_array}, 'tombstone', k.seen_at
FROM jsonb_to_recordset(%(records)s::jsonb) AS k (identity text, version numeric, seen_at timestamptz),
     LATERAL (SELECT * FROM {table} t WHERE t.crawl_listed_hash = k.identity OFFSET 0) t
WHERE t.is_active AND t.last_seen_at < %(started_at)s AND (t.crawl_version > k.version) IS NOT TRUE
ON CONFLICT (source, key) DO UPDATE SET reason = 'tombstone', evidence_at = excluded.evidence_at, doubtful = false;

-- name: recall_tombstones
-- A backfill may bring an older version of a record whose tombstone came while it had no row.
INSERT INTO crawl_deletes (source, key, reason, evidence_at, version)
SELECT r.source, r.key, 'tombstone', now(), r.version
FROM {table} t JOIN crawl_delete_reasons r ON r.source = %(source)s AND r.key = {key_array}
WHERE t.is_active AND t.first_seen_at >= (SELECT backfill_started_at FROM crawl_sources WHERE source = %(source)s)
  AND t.crawl_version < r.version
ON CONFLICT DO NOTHING;

-- name: forget_versions
-- Those of the tombstones go with those of the rows.
WITH waiting AS (UPDATE crawl_deletes SET version = NULL WHERE source = %(source)s AND version IS NOT NULL)
UPDATE crawl_delete_reasons SET version = NULL WHERE source = %(source)s AND version IS NOT NULL;

-- name: cancel_returned
-- An API's record has returned if it is newer than its tombstone, was seen since the evidence, or is in another listing.
DELETE FROM crawl_deletes k USING {table} t
WHERE k.source = %(source)s AND {key_match}
  AND (t.crawl_version > k.version OR t.crawl_item <> k.item
       OR (t.last_seen_at > k.evidence_at AND (t.crawl_version < k.version) IS NOT TRUE));

-- name: cancel_held_by_a_page
-- A site's record has moved if some page holds it. Its row then names that page, and is no newer than its stored
-- body, which a replay would otherwise find too old to write. A page whose record clashes with the row has to write it first.
WITH moved AS (
    DELETE FROM crawl_deletes k
    WHERE k.source = %(source)s AND EXISTS (SELECT FROM crawl_holdings h WHERE (h.source, h.key) = (k.source, k.key))
    RETURNING k.key
), rivals AS (
    SELECT h.key, h.page_id FROM moved m JOIN crawl_holdings h ON (h.source, h.key) = (%(source)s, m.key)
    JOIN crawl_clashes c ON (c.source, c.key, c.place) = (h.source, h.key, h.address)
), asked AS (
    UPDATE crawl_urls SET reread = true, next_due = 'epoch', vouched = false
    WHERE EXISTS (TABLE rivals) AND source = %(source)s AND state = 'live' AND id IN (SELECT page_id FROM rivals)
), holders AS (
    SELECT h.key, array_agg(h.address ORDER BY h.address) AS addresses, max((
        SELECT p.fetched_at FROM crawl_urls u JOIN crawl_pages p ON p.source = u.source AND p.url = u.url COLLATE "default"
        WHERE u.id = h.page_id
    )) AS stored_at
    FROM moved m JOIN crawl_holdings h ON (h.source, h.key) = (%(source)s, m.key)
    WHERE (h.key, h.page_id) NOT IN (TABLE rivals) GROUP BY 1
)
UPDATE {table} t
SET source_url = CASE WHEN t.source_url = ANY (k.addresses) THEN t.source_url ELSE k.addresses[1] END,
    fetched_at = least(t.fetched_at, k.stored_at), first_seen_at = least(t.first_seen_at, k.stored_at)
FROM holders k WHERE {key_match} AND (t.source_url <> ALL (k.addresses) OR t.fetched_at > k.stored_at);

-- name: drop_pointless
-- Evidence against a row that is flagged already, or was never stored. Its rejected successor goes too.
-- The row keeps a tombstone's version as if that had flagged it, also where an edit or a reset has cleared its own.
WITH dropped AS (
    DELETE FROM crawl_deletes k
    WHERE k.source = %(source)s AND NOT EXISTS (SELECT FROM {table} t WHERE {key_match} AND t.is_active)
    RETURNING k.key, k.version, k.evidence_at, k.reason, k.misses
), dated AS (
    UPDATE {table} t SET crawl_version = k.version FROM dropped k
    WHERE {key_match} AND k.version IS NOT NULL AND (t.crawl_version >= k.version) IS NOT TRUE
), kept AS (
    INSERT INTO crawl_delete_reasons AS r SELECT %(source)s, key, reason, evidence_at, misses, version FROM dropped
    ON CONFLICT (source, key) DO UPDATE
    SET (reason, evidence_at, misses, version)
      = (excluded.reason, excluded.evidence_at, excluded.misses, greatest(r.version, excluded.version))
)
DELETE FROM crawl_quarantine q USING dropped d
WHERE q.source = %(source)s AND q.identity = md5(d.key::text)
  AND (q.version < d.version OR ((q.version > d.version) IS NOT TRUE AND q.last_seen_at <= d.evidence_at));

-- name: described
-- The evidence against each active row, in the terms of `Evidence`. Rows that are alike in these share a kind.
SELECT *, ROW(reason, doubtful, held, approved, missed_enough, searched, past_grace)::text AS kind
FROM (
    SELECT k.key, k.version, k.reason, k.doubtful, k.held,
           (k.shown_by <= %(approves_run)s) IS TRUE AS approved,
           k.misses >= %(misses)s AS missed_enough,
           (k.evidence_at <= %(searched_until)s) IS TRUE AS searched,
           t.last_seen_at <= %(as_of)s - %(grace)s AS past_grace
    FROM crawl_deletes k JOIN {table} t ON {key_match} WHERE k.source = %(source)s AND t.is_active
) evidence

-- name: survey
-- One row for each kind of evidence, so that the rule is a few calls however many rows wait.
SELECT reason, doubtful, held, approved, missed_enough, searched, past_grace, kind, count(*) AS rows
FROM ({described}) evidence GROUP BY 1, 2, 3, 4, 5, 6, 7, 8;

-- name: flag
-- A tombstone's version stays on the row, so that an older copy of the record cannot restore it.
-- A version that its day's file has withdrawn does not, as a backfill may find the record in an earlier one.
UPDATE {table} t
SET is_active = false, deleted_at = now(), last_changed_at = now(), run_id = %(run_id)s,
    crawl_version = CASE WHEN k.reason <> 'absent' OR NOT %(names_files)s THEN greatest(t.crawl_version, k.version) END
FROM ({described}) k WHERE {key_match} AND k.kind = ANY (%(kinds)s);

-- name: hold
-- Held rows wait for an approval, or for their records to return.
UPDATE crawl_deletes d SET held = true, shown_by = coalesce(d.shown_by, %(run_id)s) FROM ({described}) k
WHERE (d.source, d.key) = (%(source)s, k.key) AND (NOT d.held OR d.shown_by IS NULL) AND k.kind = ANY (%(kinds)s);

-- name: held
-- One finding speaks for all held rows, so it names the commonest cause.
SELECT count(*) AS rows, mode() WITHIN GROUP (ORDER BY doubtful) AS doubtful,
       mode() WITHIN GROUP (ORDER BY reason) AS reason,
       ARRAY(
           SELECT CASE WHEN %(by_url)s THEN t.source_url ELSE array_to_string(k.key, ', ') END
           FROM crawl_deletes k JOIN {table} t ON {key_match} WHERE k.source = %(source)s AND k.held LIMIT 5
       ) AS samples,
       (SELECT mode() WITHIN GROUP (ORDER BY note) FROM crawl_urls WHERE source = %(source)s AND id IN (
            SELECT page_id FROM crawl_deletes WHERE source = %(source)s AND held AND doubtful
        )) AS note,
       (SELECT CASE WHEN 2 * count(*) FILTER (WHERE has_moved) > count(*) THEN min(address) FILTER (WHERE has_moved) END
        FROM (
            SELECT u.address, u.holds > 0 AND u.address <> t.source_url AS has_moved
            FROM crawl_deletes k JOIN {table} t ON {key_match} JOIN crawl_urls u ON u.source = k.source AND u.id = k.page_id
            WHERE k.source = %(source)s AND k.held AND k.reason = 'dropped'
        ) pages) AS moved_to
FROM crawl_deletes WHERE source = %(source)s AND held;

-- name: count_pass
-- A complete pass that began after the evidence has had its chance to settle it.
UPDATE crawl_deletes SET passes = passes + 1 WHERE source = %(source)s AND NOT held AND evidence_at < %(began)s;

-- name: undecided
-- Whatever keeps a row from being flagged or held, the passes are counted until its record is listed again.
SELECT k.reason, k.passes >= %(misses)s AND t.last_seen_at <= %(as_of)s - %(grace)s AS overdue,
       count(*) AS rows,
       (array_agg(CASE WHEN %(by_url)s THEN t.source_url ELSE array_to_string(k.key, ', ') END))[1:5] AS samples
FROM crawl_deletes k JOIN {table} t ON {key_match} WHERE k.source = %(source)s AND NOT k.held GROUP BY 1, 2;

-- name: keep_only_tombstones
-- With `misses: never`, a row stays unless the API itself says that it is deleted.
DELETE FROM crawl_deletes WHERE source = %(source)s AND reason <> 'tombstone';

-- name: pending
-- Most commits have no evidence to weigh, and stop here.
SELECT count(*) FROM crawl_deletes WHERE source = %(source)s;
