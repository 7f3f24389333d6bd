-- name: lock
-- One reviewer per source, or two would both announce a problem. Apart from the fence, so no run waits.
SELECT pg_advisory_xact_lock(hashtextextended('recrawl alerts ' || current_schema() || ' ' || %(source)s, 0));

-- name: take_unreviewed
-- The flag commits with the verdict.
UPDATE job_runs SET reviewed = true
WHERE id = (SELECT min(id) FROM job_runs WHERE source = %(source)s AND NOT reviewed AND status <> 'running')
RETURNING id, mode, status <> 'skipped' AND NOT gave_way AS did_its_work;

-- name: runs
-- A run, then the successful ones of its mode before it.
WITH picked AS (
    SELECT * FROM job_runs
    WHERE source = %(source)s AND id <= %(run_id)s
      AND (id = %(run_id)s OR (id >= %(since)s AND mode = %(mode)s AND status = 'succeeded'))
    ORDER BY id DESC LIMIT %(limit)s
)
SELECT r.id, r.mode, r.status, r.started_at, r.error, r.log_url,
       to_jsonb(r) - 'details' || r.details AS counts,
       ARRAY(SELECT fact FROM crawl_facts WHERE run_id = r.id) AS facts,
       r.started_at - previous.started_at AS gap,
       coalesce(previous.failed + CASE WHEN previous.deferred > 0 THEN r.inserted ELSE 0 END, 0) AS backlog,
       (SELECT coalesce(jsonb_agg(jsonb_build_array(a.rule, a.subject, a.id)), '[]')
        FROM crawl_firings f JOIN crawl_alerts a ON a.id = f.alert_id
        WHERE f.run_id = r.id AND NOT a.accepted) AS fired
FROM picked r
LEFT JOIN LATERAL (
    SELECT started_at, deferred, failed FROM job_runs
    WHERE source = r.source AND id < r.id AND status = 'succeeded' AND mode IN ('incremental', 'full')
    ORDER BY id DESC LIMIT 1
) previous ON true
ORDER BY r.id DESC;

-- name: changes
-- When the source changed, and how many runs have found nothing since. A load from nothing is no change.
WITH runs AS (
    SELECT id, started_at, status,
           inserted + updated + deleted + restored > 0 AS changed,
           unchanged + updated + not_due + cache_hit + not_modified + same_hash = 0 AS from_nothing
    FROM job_runs r
    WHERE source = %(source)s AND id BETWEEN %(since)s AND %(run_id)s
      AND mode IN ('incremental', 'full') AND NOT EXISTS (SELECT FROM crawl_facts WHERE run_id = r.id AND fact = 'reread')
), changes AS (
    SELECT id, started_at FROM runs WHERE changed AND NOT from_nothing ORDER BY id DESC LIMIT 2000
)
SELECT ARRAY(SELECT started_at FROM changes ORDER BY id DESC) AS changes,
       (SELECT count(*) FROM runs
        WHERE status = 'succeeded' AND id > (SELECT coalesce(max(id), 0) FROM changes)) AS quiet_runs;

-- name: rejections
-- The commonest reason first.
SELECT reason, count(*) AS records, min(source_url) AS url
FROM crawl_quarantine WHERE source = %(source)s GROUP BY reason ORDER BY 2 DESC, 1 LIMIT 1000;

-- name: stuck_pages
-- However few they are, their rows grow stale behind runs that succeed. A page that has no row to keep is
-- told of sooner, as nothing else counts what is missing. One that was given up is not tried again.
SELECT url FROM crawl_urls
WHERE source = %(source)s AND outcome = 'failed' AND state <> 'unlisted' AND url NOT IN (SELECT unnest(%(but)s::text[]))
  AND CASE WHEN holds > 0 THEN strikes >= 3 AND checked_at < clock_timestamp() - interval '1 day' ELSE strikes >= 2 END
ORDER BY checked_at LIMIT 1000;

-- name: page_notes
-- Why these pages failed.
SELECT url, note FROM crawl_urls WHERE source = %(source)s AND url = ANY (%(urls)s::text[]) AND note IS NOT NULL;

-- name: standing
-- Open and accepted problems. Of two acceptances the later one counts.
SELECT rule, subject, run_id, accepted, baseline FROM crawl_alerts
WHERE source = %(source)s AND (cleared_at IS NULL OR accepted) ORDER BY id;

-- name: watch
-- A source that has never run has no other time from which to count as stale.
INSERT INTO crawl_watched (source) VALUES (%(source)s) ON CONFLICT DO NOTHING;

-- name: age
-- Since the last run that made the table fresh or, failing that, since the source was first seen.
SELECT clock_timestamp() - coalesce(
    (SELECT finished_at FROM job_runs
     WHERE source = %(source)s AND status = 'succeeded' AND mode IN ('incremental', 'full')
     ORDER BY id DESC LIMIT 1),
    least((SELECT created_at FROM crawl_sources WHERE source = %(source)s),
          (SELECT since FROM crawl_watched WHERE source = %(source)s),
          (SELECT started_at FROM job_runs WHERE source = %(source)s ORDER BY id LIMIT 1)));

-- name: fire
-- A lasting problem gets the latest words and count, and keeps the baseline that it began with.
WITH alert AS (
    INSERT INTO crawl_alerts AS a (source, rule, subject, message, samples, command, run_id, baseline)
    VALUES (%(source)s, %(rule)s, %(subject)s, %(message)s, %(samples)s, %(command)s, %(run_id)s, %(baseline)s)
    ON CONFLICT (source, rule, subject) WHERE cleared_at IS NULL
    DO UPDATE SET message = excluded.message, samples = excluded.samples, command = excluded.command,
                  baseline = CASE WHEN excluded.baseline ? 'count' THEN excluded.baseline ELSE a.baseline END
    RETURNING id, xmax = 0 AS is_new
), firing AS (
    INSERT INTO crawl_firings (run_id, alert_id, message)
    SELECT %(run_id)s::bigint, id, %(message)s FROM alert WHERE %(run_id)s::bigint IS NOT NULL
    ON CONFLICT DO NOTHING
)
SELECT is_new FROM alert;

-- name: restate
-- New words for an open problem, from a run that neither shows nor clears it.
UPDATE crawl_alerts SET message = %(message)s, samples = %(samples)s
WHERE source = %(source)s AND rule = %(rule)s AND cleared_at IS NULL;

-- name: clear
-- Gives a row only if the problem was open.
UPDATE crawl_alerts SET cleared_at = clock_timestamp()
WHERE source = %(source)s AND rule = %(rule)s AND subject = %(subject)s AND cleared_at IS NULL
RETURNING rule, subject, message, cleared_at - opened_at AS lasted;

-- name: accept
-- The runs that showed these problems become the baseline.
UPDATE crawl_alerts SET cleared_at = clock_timestamp(), accepted = true
WHERE source = %(source)s AND rule = ANY(%(rules)s) AND cleared_at IS NULL
RETURNING rule, message, subject;

-- name: of_run
-- With the words of that run.
SELECT a.rule, f.message, a.subject, a.samples, a.command
FROM crawl_firings f JOIN crawl_alerts a ON a.id = f.alert_id WHERE f.run_id = %(run_id)s ORDER BY a.id;

-- name: prune
-- An alert stays while its runs do, which it keeps out of baselines; so does the latest acceptance.
DELETE FROM crawl_alerts a
WHERE cleared_at < clock_timestamp() - %(age)s
  AND NOT EXISTS (SELECT FROM crawl_firings WHERE alert_id = a.id)
  AND (NOT accepted OR EXISTS (SELECT FROM crawl_alerts
                               WHERE (source, rule, subject) = (a.source, a.rule, a.subject)
                                 AND accepted AND id > a.id));
