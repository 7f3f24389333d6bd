-- name: quarantine
-- One pass counts the reasons and picks each one's example, which is then read by primary key.
SELECT g.total, g.reason, g.records, g.since, q.key, q.source_url, left(q.record::text, 600) AS record
FROM (SELECT reason, count(*) AS records, (sum(count(*)) OVER ())::bigint AS total, min(first_seen_at) AS since,
             min(identity COLLATE "C") AS example
      FROM crawl_quarantine WHERE source = %(source)s
      GROUP BY reason ORDER BY records DESC, reason LIMIT %(limit)s) g
JOIN crawl_quarantine q ON q.source = %(source)s AND q.identity = g.example COLLATE "default"
ORDER BY g.records DESC, g.reason;

-- name: held_by_evidence
-- Commonest first.
SELECT reason, count(*) AS deletes FROM crawl_deletes WHERE source = %(source)s AND held
GROUP BY reason ORDER BY deletes DESC, reason;

-- name: held_sample
-- In key order, so that the sample is the same on each look.
SELECT key, reason, evidence_at FROM crawl_deletes WHERE source = %(source)s AND held ORDER BY key LIMIT %(limit)s;

-- name: backfill
-- An unfinished backfill, with the range that its latest run was given.
SELECT s.backfill_started_at AS started_at, r.since, r.until
FROM crawl_sources s LEFT JOIN (
    SELECT since, until FROM job_runs WHERE source = %(source)s AND mode = 'backfill' AND status <> 'skipped'
    ORDER BY id DESC LIMIT 1
) r ON true
WHERE s.source = %(source)s AND s.backfill_range IS NOT NULL;

-- name: backfill_slices
-- An API's progress.
SELECT count(*) FILTER (WHERE state IN ('done', 'unchanged')) AS done, count(*) AS total,
       min(reason) FILTER (WHERE state NOT IN ('done', 'unchanged', 'pending')) AS stopped
FROM crawl_slices WHERE source = %(source)s AND kind = 'backfill';

-- name: backfill_pages
-- A site's progress. This reads its whole frontier, but only while a backfill is open.
SELECT count(*) FILTER (WHERE wanted IS DISTINCT FROM 'backfill') AS done, count(*) AS total, NULL AS stopped
FROM crawl_urls WHERE source = %(source)s AND (wanted = 'backfill' OR checked_at >= %(since)s);
