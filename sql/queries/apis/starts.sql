-- Only its version shows that a row lies before cursor.start, where no pass looks. These give one to rows that lack it.

-- name: from_column
-- After an edit, the stored value of `cursor.field` says on which side a row lies, whatever the cursor was before.
UPDATE {table} t SET crawl_version = CASE WHEN {version} < %(start)s THEN {version} END
WHERE {version} IS NOT NULL AND (t.crawl_version IS NULL OR t.crawl_version < %(start)s)
  AND (t.crawl_version IS NULL) = ({version} < %(start)s);

-- name: any_unplaced
-- Asked before an edit makes the rows' versions void.
SELECT EXISTS (SELECT FROM {table} t WHERE t.is_active AND t.crawl_version IS NULL AND {version} IS NULL);

-- name: on_start
-- A filter with > leaves out the records of exactly that time. A row that the pass has only spared was last seen as it began.
SELECT coalesce(t.crawl_item, ''), bool_or(t.last_seen_at > %(began)s) FROM {table} t
WHERE t.is_active AND coalesce(t.crawl_version, {version}) = %(start)s GROUP BY 1;

-- name: oldest
-- Enough of them to show whether the records go by whole days.
SELECT DISTINCT crawl_version FROM {table} WHERE is_active AND crawl_version >= %(start)s ORDER BY 1 LIMIT 10;

-- name: from_backfills
-- Without `cursor.field`: the rows that only a backfill from before the start has met. Any other run that meets one clears this.
UPDATE {table} t SET crawl_version = r.since FROM job_runs r
WHERE r.source = %(source)s AND r.mode = 'backfill' AND r.since < %(start)s
  AND t.is_active AND t.crawl_version IS NULL AND t.last_seen_at BETWEEN r.started_at AND coalesce(r.finished_at, 'infinity')
  AND (r.until <= %(start)s OR (t.run_id = r.id AND t.crawl_last_change IS DISTINCT FROM 'updated') OR EXISTS (
      SELECT FROM crawl_deletes d
      WHERE (d.source, d.key, d.reason) = (%(source)s, {key_array}, 'absent') AND d.evidence_at < r.started_at
  ));

-- name: column_time
-- A timestamp as a version.
extract(epoch FROM t.{column}) * 1000000

-- name: column_date
-- A day begins in the cursor's zone.
extract(epoch FROM t.{column}::timestamp AT TIME ZONE %(zone)s) * 1000000
