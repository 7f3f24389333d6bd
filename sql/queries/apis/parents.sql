-- A source whose `each` takes its values from the rows of another, its parent.

-- name: items
-- The values in the parent's active or flagged rows, of all or of those that have changed since a run, or that it has missed.
SELECT DISTINCT {item}::text FROM (
    SELECT {columns} FROM {parent} t WHERE is_active = %(active)s
      AND ((run_id <= %(after_run)s) IS NOT TRUE OR crawl_version > %(after_version)s)
      AND (last_seen_at <= %(seen_after)s) IS NOT TRUE
      AND (NOT %(missed)s OR ARRAY[{parent_key}] IN (SELECT k.key FROM crawl_deletes k WHERE k.source = %(parent)s))
) p WHERE p.* IS NOT NULL ORDER BY 1;

-- name: newest_version
-- A record's version may move while nothing that its row stores does.
SELECT max(crawl_version) FROM {parent};

-- name: last_closed_run
-- A source's runs write one after another, so no row can still get this id or a lower one.
SELECT max(id) FROM job_runs WHERE source = %(parent)s AND status NOT IN ('running', 'skipped');

-- name: items_with_misses
-- These listings are read again until the miss is confirmed, or the record has returned.
SELECT DISTINCT t.crawl_item FROM crawl_deletes k JOIN {table} t ON {key_match}
WHERE k.source = %(source)s AND k.reason = 'absent' AND NOT k.held;

-- name: witness
-- A listing that should have records. If it is empty too, the API is more likely at fault.
SELECT t.crawl_item FROM {table} t
WHERE t.is_active AND NOT EXISTS (SELECT FROM crawl_deletes k WHERE k.source = %(source)s AND {key_match})
ORDER BY t.crawl_item IN (SELECT unnest(%(read)s::text[])) DESC, 1 LIMIT 1;

-- name: changes_hands
-- Whether a batch has a record that was last met under another parent, or has one under two.
WITH listed AS ({listed})
SELECT EXISTS (SELECT FROM listed k WHERE (SELECT t.is_active AND t.crawl_item <> k.item FROM {table} t WHERE {key_match}))
    OR EXISTS (SELECT FROM listed GROUP BY key HAVING min(item) <> max(item));

-- name: orphan
-- A record that this run has seen has moved to another parent, and says so in crawl_item.
INSERT INTO crawl_deletes AS d (source, key, reason, evidence_at)
SELECT %(source)s, {key_array}, 'orphaned', now() FROM {table} t
WHERE t.is_active AND t.crawl_item IN (SELECT unnest(%(items)s::text[]))
ON CONFLICT (source, key) DO UPDATE SET reason = 'orphaned', doubtful = false, held = false WHERE d.reason = 'absent';

-- name: adopt
-- The parent's row is active again, so its flag says nothing of the rows that still wait.
DELETE FROM crawl_deletes k USING {table} t
WHERE k.source = %(source)s AND k.reason = 'orphaned' AND {key_match}
  AND t.crawl_item IN (SELECT unnest(%(items)s::text[]));

-- name: survey
-- Only listings that this run read from start to end speak of what they lack.
INSERT INTO crawl_unseen
SELECT {key_array}, t.crawl_item FROM {table} t
WHERE t.is_active AND t.last_seen_at < %(began)s AND t.crawl_item IN (SELECT unnest(%(items)s::text[]));

-- name: unannounced
-- The audit of `each.changed`: parents that had not changed, and under which this run wrote rows.
SELECT DISTINCT t.crawl_item
FROM {table} t LEFT JOIN unnest(%(items)s::text[], %(watermarks)s::numeric[]) AS w (item, watermark) ON w.item = t.crawl_item
WHERE t.run_id = %(run_id)s AND (t.crawl_version <= w.watermark OR t.first_seen_at < %(since)s::timestamptz) IS NOT TRUE
  AND NOT EXISTS (SELECT FROM unnest(%(changed)s::text[]) item WHERE item = t.crawl_item)
ORDER BY 1 LIMIT 1000;

-- name: suspects
-- Runs of all sources are numbered in the order in which they began.
SELECT f.detail FROM job_runs r JOIN crawl_facts f ON f.run_id = r.id AND f.fact = 'unannounced'
WHERE r.source = %(source)s AND r.id > %(followed)s AND EXISTS (
    SELECT FROM job_runs p WHERE p.source = %(parent)s AND p.id > r.id AND p.id <= %(planned)s
       AND p.status = 'succeeded' AND p.mode IN ('incremental', 'full')
);
