-- crawl_urls grows faster than its statistics, and a join on (source, url) may then scan the source's whole
-- frontier for each batch. So pages are looked up one by one and written by ctid, which the fence keeps still.

-- name: add_seeds
-- Every plan adds them, as a page that is known already may have become a seed.
INSERT INTO crawl_urls AS u (source, url, host, wanted, is_seed)
SELECT %(source)s, url, split_part(url, '/', 3), 'new', true FROM unnest(%(urls)s::text[]) AS url
ON CONFLICT (source, url) DO UPDATE
SET is_seed = true, depth = 0, unlinked = false, unlisted_at = NULL, unlisted_misses = 0, reread = u.reread OR u.unlinked,
    state = CASE WHEN u.state = 'unlisted' THEN 'new' ELSE u.state END,
    checked_at = CASE WHEN NOT u.unlinked THEN u.checked_at END
WHERE u.depth > 0;

-- name: mark_seeds
-- Only the difference is written. EXCEPT sorts or hashes, where a test against the array would scan it for each page.
WITH marked AS (SELECT url FROM crawl_urls WHERE source = %(source)s AND is_seed),
     given AS (SELECT url COLLATE "C" AS url FROM unnest(%(urls)s::text[]) AS url)
UPDATE crawl_urls SET is_seed = NOT is_seed
WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = other.url)
    FROM ((TABLE marked EXCEPT TABLE given) UNION ALL (TABLE given EXCEPT TABLE marked)) other
));

-- name: leave_to_links
-- To have left a sitemap speaks only against a page that is a record, and only while the source has one.
-- Any other belongs to the source while a seed or a link names it.
UPDATE crawl_urls
SET (unlinked, unlisted_at, unlisted_misses, depth, state, checked_at) = (
    SELECT is_given_up, CASE WHEN is_given_up THEN unlisted_at END, CASE WHEN is_given_up THEN unlisted_misses ELSE 0 END,
           CASE WHEN is_named THEN 0 ELSE 1 END, CASE WHEN state = 'unlisted' AND is_named THEN 'new' ELSE state END,
           CASE WHEN state <> 'unlisted' THEN checked_at END
    FROM (SELECT is_seed OR (feed_entry IS NOT NULL AND state <> 'unlisted')) AS named (is_named),
         LATERAL (SELECT state = 'unlisted' AND NOT is_named) AS given_up (is_given_up)
), in_doubt = false
WHERE source = %(source)s AND unlisted_at IS NOT NULL AND NOT unlinked AND (
    is_seed OR NOT %(has_sitemaps)s
    OR (NOT in_doubt AND (%(has_lists)s OR (holds = 0 AND (state = 'live' OR (state = 'blank' AND changed_at IS NULL)))))
);

-- name: reread_all
-- After an edit, an unchanged page may give other records, and a skipped one may be allowed.
UPDATE crawl_urls
SET reread = state IN ('live', 'blank'),
    next_due = CASE WHEN state = 'skipped' THEN 'epoch'::timestamptz ELSE next_due END
WHERE source = %(source)s AND state IN ('live', 'blank', 'skipped');

-- name: reread_lost_rows
-- A 304 would hide that someone has removed a row from the table.
UPDATE crawl_urls SET reread = true
WHERE EXISTS (SELECT FROM crawl_holdings WHERE source = %(source)s) AND source = %(source)s AND state = 'live' AND id IN (
    SELECT k.page_id FROM crawl_holdings k
    WHERE k.source = %(source)s AND NOT EXISTS (SELECT FROM {table} t WHERE {key_match})
      AND NOT EXISTS (SELECT FROM crawl_quarantine q WHERE q.source = k.source AND q.identity = md5(k.key::text))
);

-- name: scheduled
-- The pages whose due time follows from the `revisit` rules alone.
SELECT url, CASE WHEN listed_in <> '{}' THEN lastmod END AS lastmod, history, scheduled_at, checked_at FROM crawl_urls
WHERE source = %(source)s AND state = 'live' AND strikes = 0 AND rechecks = 0 AND checked_at IS NOT NULL;

-- name: reschedule
-- Many pages at once, each found by its index.
UPDATE crawl_urls u SET next_due = s.next_due, vouched = s.vouched, learns = s.learns
FROM (
    SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = s.url) AS place, *
    FROM unnest(%(urls)s::text[], %(next_due)s::timestamptz[], %(vouched)s::boolean[], %(learns)s::boolean[])
         AS s (url, next_due, vouched, learns)
    OFFSET 0
) s
WHERE u.ctid = s.place;

-- name: want
-- Worked out from each page's state alone, so a plan never depends on how the last run ended.
-- Only the pages whose place in the queue differs are written.
WITH troubled AS (
    SELECT page_id FROM crawl_deletes WHERE source = %(source)s AND held AND page_id IS NOT NULL
    UNION SELECT page_id FROM crawl_quarantine WHERE source = %(source)s AND blank_fields IS NOT NULL
    UNION SELECT page_id FROM crawl_holdings WHERE source = %(source)s AND NOT named
), judged AS (
    SELECT ctid AS place, wanted, lane, audit, priority, depth, CASE
        -- Those that `deletes.unlisted: gone` gave up count again under `check`. Orphans and former seeds need a link.
        WHEN state = 'unlisted' THEN CASE
            WHEN %(checks_unlisted)s AND NOT (unlinked AND (in_doubt OR %(has_orphans)s)) THEN 'unlisted' END
        WHEN %(mode)s = 'replay' THEN CASE
            WHEN state IN ('live', 'blank')
             AND EXISTS (SELECT FROM crawl_pages p WHERE p.source = %(source)s AND p.url = u.url COLLATE "default")
            THEN 'reread' END
        -- Its page is another entry's now.
        WHEN feed_entry ? 'superseded' THEN CASE WHEN reread AND state = 'live' THEN 'reread' END
        WHEN %(mode)s = 'backfill' THEN CASE
            WHEN checked_at >= %(backfill_began)s THEN NULL
            WHEN %(since)s::timestamptz IS NULL AND %(until)s::timestamptz IS NULL THEN 'backfill'
            WHEN lastmod IS NULL OR lastmod LIKE '?%%' THEN NULL
            WHEN tstzrange(%(since)s::timestamptz, %(until)s::timestamptz, '[]') && tstzrange(
                lastmod::timestamptz,
                lastmod::timestamptz + CASE WHEN length(lastmod) = 10 THEN interval '1 day' ELSE '1us' END
            ) THEN 'backfill' END
        -- A former seed waits for the commit to tell whether a link leads to it. Under a budget that may be long.
        WHEN depth = 0 AND listed_in = '{}' AND feed_entry IS NULL AND unlisted_at IS NULL AND NOT is_seed
         AND %(unchosen)s::integer IS NULL THEN CASE WHEN reread AND state IN ('live', 'blank') THEN 'reread' END
        WHEN checked_at IS NULL THEN 'new'
        WHEN unlisted_at > checked_at OR (unlisted_at IS NOT NULL AND holds > 0 AND unlisted_misses < 2) THEN 'unlisted'
        WHEN lastmod IS DISTINCT FROM read_lastmod THEN 'lastmod'
        WHEN visited_at < %(pass_began)s AND (next_due IS NOT NULL OR (%(pass_by_hand)s AND state <> 'gone')) THEN 'full'
        WHEN next_due <= %(at)s AND NOT (vouched AND %(trusts_lastmod)s) THEN 'due'
        WHEN id IN (SELECT page_id FROM troubled) THEN 'due'
        -- An alert says that no seed can be read, so each run must see whether that still holds.
        WHEN is_seed AND NOT EXISTS (
            SELECT FROM crawl_urls
            WHERE source = %(source)s AND is_seed AND state NOT IN ('gone', 'skipped') AND outcome IS DISTINCT FROM 'failed'
        ) THEN 'due'
        WHEN reread AND state IN ('live', 'blank') THEN 'reread'
    END AS reason
    FROM crawl_urls u WHERE source = %(source)s OFFSET 0
), moving AS MATERIALIZED (
    SELECT place, reason, turn
    FROM judged, LATERAL (SELECT CASE WHEN reason <> 'reread' THEN coalesce(%(unchosen)s::integer, depth) ELSE depth END) AS p (turn)
    WHERE wanted IS DISTINCT FROM reason OR lane IS NOT NULL OR audit OR (reason IS NOT NULL AND priority <> turn)
)
UPDATE crawl_urls u SET wanted = m.reason, lane = NULL, audit = false, priority = m.turn
FROM moving m WHERE u.ctid = m.place;

-- name: count_dated
-- A backfill's range can choose only among pages that have a lastmod.
SELECT count(*) FILTER (WHERE lastmod NOT LIKE '?%%') AS dated,
       count(*) FILTER (WHERE coalesce(lastmod, '?') LIKE '?%%' AND state <> 'gone') AS undated
FROM crawl_urls WHERE source = %(source)s AND state <> 'unlisted';

-- name: auditable
-- Pages that hold records, and that this run would spare or only revalidate.
SELECT count(*) FILTER (WHERE wanted IS NULL) AS spared,
       count(*) FILTER (WHERE wanted IS NULL AND vouched) AS vouched,
       count(*) FILTER (WHERE wanted IN ('due', 'full', 'lastmod') AND (etag, last_modified) IS DISTINCT FROM (NULL, NULL))
           AS revalidated
FROM crawl_urls
WHERE source = %(source)s AND state = 'live' AND holds > 0 AND NOT reread AND next_due IS NOT NULL
      AND (is_seed OR depth > 0 OR listed_in <> '{}' OR feed_entry IS NOT NULL OR unlisted_at IS NOT NULL);

-- name: follows_a_pass
-- Where runs are further apart than `full_pass`, none is incremental.
SELECT (
    SELECT mode = 'full' FROM job_runs
    WHERE source = %(source)s AND status IN ('succeeded', 'incomplete') AND mode IN ('incremental', 'full')
    ORDER BY id DESC LIMIT 1
);

-- name: audit
-- A random sample is read whole, to see whether what spares the others is true.
UPDATE crawl_urls u SET audit = true, wanted = coalesce(u.wanted, 'audit'),
       priority = CASE WHEN u.wanted IS NULL THEN %(priority)s ELSE u.priority END
FROM (
    SELECT ctid AS place FROM crawl_urls
    WHERE source = %(source)s AND state = 'live' AND holds > 0 AND NOT reread AND next_due IS NOT NULL
      AND (is_seed OR depth > 0 OR listed_in <> '{}' OR feed_entry IS NOT NULL OR unlisted_at IS NOT NULL)
      AND CASE WHEN %(spared)s THEN wanted IS NULL
               ELSE wanted IN ('due', 'full', 'lastmod') AND (etag, last_modified) IS DISTINCT FROM (NULL, NULL) END
    ORDER BY random() LIMIT %(pages)s
) sample
WHERE u.ctid = sample.place;

-- name: candidates
-- What a budget may be spent on: the pages that are wanted, and all whose interval is learned.
SELECT url, wanted, learns, strikes, history, extract(epoch FROM now() - coalesce(visited_at, found_at))::float8
FROM crawl_urls
WHERE source = %(source)s
  AND (wanted NOT IN ('audit', 'reread')
       OR (wanted IS NULL AND %(scheduled)s AND learns AND state = 'live' AND NOT (vouched AND %(trusts_lastmod)s)));

-- name: choose
-- Pages that are not due yet come after those that the run will find.
UPDATE crawl_urls u
SET priority = CASE WHEN u.wanted IS NULL THEN %(optional)s + c.rank ELSE c.rank - %(pages)s - 1 END,
    wanted = coalesce(u.wanted, 'due')
FROM (
    SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = c.url) AS place, rank
    FROM unnest(%(urls)s::text[]) WITH ORDINALITY AS c (url, rank) OFFSET 0
) c
WHERE u.ctid = c.place;

-- name: queued_by_host
-- Hosts are paced apart, so they decide how many lanes are worth having.
SELECT host, count(*) AS pages FROM crawl_urls
WHERE source = %(source)s AND wanted IS NOT NULL AND lane IS NULL AND priority < %(unchosen)s
GROUP BY 1 ORDER BY 2 DESC, 1;
