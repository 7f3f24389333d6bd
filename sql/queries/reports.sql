-- name: overview
-- One row per name, in order. A replay or a bounded backfill leaves most of a table as old as it was.
SELECT clock_timestamp() AS now, s.active_rows, s.backfill_range, c.watermark, c.last_successful_id,
       (SELECT finished_at FROM job_runs
        WHERE source = n.source AND status = 'succeeded' AND mode <> 'replay' AND since IS NULL AND until IS NULL
        ORDER BY id DESC LIMIT 1) AS fresh_at,
       (SELECT to_jsonb(r) FROM job_runs r
        WHERE source = n.source AND status NOT IN ('running', 'skipped') AND NOT gave_way
        ORDER BY id DESC LIMIT 1) AS last_run,
       to_jsonb(live) AS live_run,
       (SELECT jsonb_object_agg(name, amount) FROM crawl_tallies WHERE run_id = live.id) AS tallies,
       ARRAY(SELECT suppression_ratio FROM (
                 SELECT id, suppression_ratio FROM job_runs
                 WHERE source = n.source AND status = 'succeeded' AND mode IN ('incremental', 'full')
                   AND suppression_ratio IS NOT NULL
                 ORDER BY id DESC LIMIT %(trend_runs)s) recent
             ORDER BY id) AS trend,
       (SELECT count(*) FROM crawl_quarantine WHERE source = n.source) AS quarantined,
       (SELECT count(*) FROM crawl_deletes WHERE source = n.source AND held) AS held
FROM unnest(%(sources)s::text[]) WITH ORDINALITY n (source, place)
LEFT JOIN crawl_sources s ON s.source = n.source
LEFT JOIN crawl_checkpoints c ON c.source = n.source
LEFT JOIN job_runs live ON live.source = n.source AND live.status = 'running'
ORDER BY n.place;

-- name: open_alerts
-- The problems that have started and not yet cleared, oldest first.
SELECT source, rule, message, command, samples, run_id, opened_at
FROM crawl_alerts WHERE source = ANY (%(sources)s::text[]) AND cleared_at IS NULL ORDER BY id;
