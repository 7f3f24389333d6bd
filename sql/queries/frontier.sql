-- crawl_urls grows faster than its statistics, and a join on (source, url) may then scan the source's whole
-- frontier for each batch. So pages are looked up one by one and written by ctid, which the fence keeps still.

-- name: add_seeds
INSERT INTO crawl_urls AS u (source, url, host, wanted)
SELECT %(source)s, url, host, 'new' FROM unnest(%(urls)s::text[], %(hosts)s::text[]) AS seed (url, host)
ON CONFLICT (source, url) DO UPDATE SET depth = 0 WHERE u.depth > 0;

-- name: reread_all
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
SELECT url, CASE WHEN listed_in <> '{}' THEN lastmod END AS lastmod, history, scheduled_at, checked_at FROM crawl_urls
WHERE source = %(source)s AND state = 'live' AND strikes = 0 AND checked_at IS NOT NULL;

-- name: reschedule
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
), judged AS (
    SELECT ctid AS place, wanted, lane, audit, priority, depth, CASE
        WHEN state = 'unlisted' THEN NULL
        WHEN %(mode)s = 'replay' THEN CASE
            WHEN state IN ('live', 'blank')
             AND EXISTS (SELECT FROM crawl_pages p WHERE p.source = %(source)s AND p.url = u.url COLLATE "default")
            THEN 'reread' END
        WHEN %(mode)s = 'backfill' THEN CASE
            WHEN checked_at >= %(backfill_began)s THEN NULL
            WHEN %(since)s::timestamptz IS NULL AND %(until)s::timestamptz IS NULL THEN 'backfill'
            WHEN lastmod IS NULL OR lastmod LIKE '?%%' THEN NULL
            WHEN tstzrange(%(since)s::timestamptz, %(until)s::timestamptz, '[]') && tstzrange(
                lastmod::timestamptz,
                lastmod::timestamptz + CASE WHEN length(lastmod) = 10 THEN interval '1 day' ELSE '1us' END
            ) THEN 'backfill' END
        WHEN checked_at IS NULL THEN 'new'
        WHEN unlisted_at > checked_at OR (unlisted_at IS NOT NULL AND holds > 0 AND unlisted_misses < 2) THEN 'unlisted'
        WHEN lastmod IS DISTINCT FROM read_lastmod THEN 'lastmod'
        WHEN visited_at < %(pass_began)s AND (next_due IS NOT NULL OR (%(pass_by_hand)s AND state <> 'gone')) THEN 'full'
        WHEN next_due <= %(at)s AND NOT (vouched AND %(trusts_lastmod)s) THEN 'due'
        WHEN id IN (SELECT page_id FROM troubled) THEN 'due'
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

-- name: auditable
-- Pages that hold records, and that this run would spare or only revalidate.
SELECT count(*) FILTER (WHERE wanted IS NULL) AS spared,
       count(*) FILTER (WHERE wanted IS NULL AND vouched) AS vouched,
       count(*) FILTER (WHERE wanted IN ('due', 'full', 'lastmod') AND (etag, last_modified) IS DISTINCT FROM (NULL, NULL))
           AS revalidated
FROM crawl_urls
WHERE source = %(source)s AND state = 'live' AND holds > 0 AND NOT reread AND next_due IS NOT NULL;

-- name: audit
UPDATE crawl_urls u SET audit = true, wanted = coalesce(u.wanted, 'audit'),
       priority = CASE WHEN u.wanted IS NULL THEN %(priority)s ELSE u.priority END
FROM (
    SELECT ctid AS place FROM crawl_urls
    WHERE source = %(source)s AND state = 'live' AND holds > 0 AND NOT reread AND next_due IS NOT NULL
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
SELECT host, count(*) AS pages FROM crawl_urls
WHERE source = %(source)s AND wanted IS NOT NULL AND lane IS NULL AND priority < %(unchosen)s
GROUP BY 1 ORDER BY 2 DESC, 1;

-- name: hosts
-- One index probe for each host, however long its queue.
WITH RECURSIVE hosts AS (
    (SELECT host, priority FROM crawl_urls WHERE source = %(source)s AND wanted IS NOT NULL AND lane IS NULL
     ORDER BY host, priority LIMIT 1)
    UNION ALL
    SELECT following.* FROM hosts, LATERAL (
        SELECT host, priority FROM crawl_urls
        WHERE source = %(source)s AND wanted IS NOT NULL AND lane IS NULL AND host > hosts.host
        ORDER BY host, priority LIMIT 1
    ) following
)
SELECT host FROM hosts WHERE priority < %(unchosen)s ORDER BY priority;

-- name: claim
-- Lanes claim behind the fence, one at a time, so no two get the same page.
WITH claimed AS (
    UPDATE crawl_urls u SET lane = %(lane)s
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM crawl_urls
        WHERE source = %(source)s AND host = %(host)s AND wanted IS NOT NULL AND lane IS NULL AND priority < %(unchosen)s
        ORDER BY priority LIMIT %(pages)s
    ))
    RETURNING u.*
)
SELECT c.*, p.body AS stored_body, p.content_type AS stored_type, p.fetched_at AS stored_at
FROM claimed c LEFT JOIN LATERAL (
    SELECT * FROM crawl_pages p WHERE c.wanted = 'reread' AND p.source = %(source)s AND p.url = c.url COLLATE "default"
) p ON true
ORDER BY c.priority, c.id;

-- name: unclaim
UPDATE crawl_urls SET lane = NULL WHERE source = %(source)s AND lane = %(lane)s;

-- name: add_links
-- Returns how many were added, and some that lie too deep.
WITH links AS (
    SELECT l.*, known.ctid AS place, known.depth AS known_depth
    FROM unnest(%(urls)s::text[], %(hosts)s::text[], %(depths)s::integer[]) AS l (url, host, depth)
    LEFT JOIN LATERAL (SELECT ctid, depth FROM crawl_urls WHERE source = %(source)s AND url = l.url LIMIT 1) known ON true
), added AS (
    INSERT INTO crawl_urls (source, url, host, depth, priority, wanted)
    SELECT %(source)s, url, host, depth, depth, %(wanted)s FROM links
    WHERE known_depth IS NULL AND depth <= %(max_depth)s
    RETURNING 1
), nearer AS (
    UPDATE crawl_urls u
    SET depth = l.depth,
        wanted = CASE WHEN %(depth_matters)s AND u.state = 'live' THEN coalesce(u.wanted, 'reread') ELSE u.wanted END
    FROM links l WHERE l.depth < l.known_depth AND u.ctid = l.place
)
SELECT (SELECT count(*) FROM added) AS added,
       ARRAY(SELECT url FROM links WHERE known_depth IS NULL AND depth > %(max_depth)s LIMIT 5) AS too_deep;

-- name: revive
-- A page that was gone, and that another has just begun to link to, may be back.
UPDATE crawl_urls SET wanted = %(wanted)s, checked_at = NULL, priority = depth
WHERE source = %(source)s AND url = ANY (%(urls)s::text[]) AND state = 'gone' AND wanted IS NULL
  AND run_id <> %(run_id)s;

-- name: ask_other_holders
-- When a page lets go of a record that others hold too, the row may have its values, or they may be outdated.
UPDATE crawl_urls SET wanted = 'search', priority = 0, reread = true, next_due = 'epoch', vouched = false
WHERE source = %(source)s AND state = 'live' AND (run_id <> %(run_id)s OR outcome NOT IN ('fetched', 'failed'))
  AND id IN (
      SELECT h.page_id FROM crawl_deletes d JOIN crawl_holdings h USING (source, key)
      WHERE d.source = %(source)s AND h.page_id <> d.page_id
  );

-- name: promote_copies
-- A canonical link that leads to no row, being broken, forbidden or circular, does not cost a page its own.
UPDATE crawl_urls c SET copy_of = '', reread = true, wanted = 'reread', priority = 0
WHERE c.source = %(source)s AND c.copy_of <> '' AND c.state = 'live' AND NOT EXISTS (
    SELECT FROM crawl_urls o
    WHERE o.source = c.source AND o.url = c.copy_of COLLATE "C"
      AND (o.holds > 0 OR o.wanted IS NOT NULL OR (o.outcome = 'failed' AND o.strikes < 3)
           OR (o.copy_of NOT IN ('', c.url) AND o.url <> c.url AND o.copy_of <> o.url AND o.state = 'live'))
);

-- name: latest_drop
SELECT max(evidence_at) FROM crawl_deletes k
WHERE source = %(source)s AND reason IN ('dropped', 'gone') AND NOT doubtful AND NOT held
  AND NOT EXISTS (SELECT FROM crawl_holdings h WHERE (h.source, h.key) = (k.source, k.key));

-- name: search
-- A record that left its page may now be on any page that has not been read since.
UPDATE crawl_urls SET wanted = coalesce(wanted, 'search'), priority = 0
WHERE source = %(source)s AND strikes = 0 AND (
    (wanted = 'new' AND priority = 0)
    OR (wanted IS NULL AND state = 'live' AND (
        lastmod IS DISTINCT FROM read_lastmod
        OR (checked_at < %(dropped_at)s AND next_due IS NOT NULL AND NOT (vouched AND %(trusts_lastmod)s))
    ))
);

-- name: searched_until
-- A page that keeps failing stops counting, or it would block every delete.
SELECT least(now(), min(coalesce(checked_at, 'epoch'))) FROM crawl_urls
WHERE source = %(source)s AND strikes < 3 AND (
    wanted IN ('new', 'lastmod', 'search') OR outcome = 'failed'
    OR (state = 'live' AND next_due IS NOT NULL AND NOT (vouched AND %(trusts_lastmod)s))
);

-- name: suspects
SELECT count(*) FILTER (WHERE lastmod = read_lastmod) AS pages,
       (array_agg(url::text) FILTER (WHERE lastmod = read_lastmod))[1:5] AS samples
FROM crawl_urls WHERE source = %(source)s AND suspect;

-- name: clear_suspects
UPDATE crawl_urls SET suspect = false WHERE source = %(source)s AND suspect;

-- name: census
-- What became of the pages that the run did not visit.
SELECT count(*) FILTER (WHERE NOT visited AND wanted IS NULL AND is_read) AS not_due,
       count(*) FILTER (WHERE NOT visited AND wanted IS NOT NULL) AS deferred,
       count(*) FILTER (WHERE NOT visited AND wanted IS NULL AND state = 'skipped') AS skipped,
       count(*) FILTER (WHERE NOT visited AND wanted IS NULL AND is_read AND vouched AND %(trusts_lastmod)s) AS vouched,
       count(*) FILTER (WHERE listed_in <> '{}' AND coalesce(lastmod, '?') LIKE '?%%') AS undated,
       coalesce(sum(body_size) FILTER (WHERE NOT visited AND wanted IS NULL AND is_read), 0) AS bytes_saved,
       count(*) FILTER (WHERE wanted IN ('new', 'full', 'backfill') OR (wanted IS NOT NULL AND visited_at < %(pass_began)s)) AS owed,
       count(*) FILTER (WHERE is_read) AS known,
       count(*) FILTER (WHERE suspect) AS suspects,
       count(*) FILTER (WHERE unlisted_at IS NOT NULL AND state IN ('live', 'blank')) AS unlisted,
       min(note) FILTER (WHERE visited) AS note,
       count(*) FILTER (WHERE state = 'skipped' AND holds > 0) AS stranded,
       min(note) FILTER (WHERE state = 'skipped' AND holds > 0) AS stranded_by
FROM (
    SELECT *, coalesce(visited_at >= %(began)s OR run_id = %(run_id)s, false) AS visited, state IN ('live', 'blank') AS is_read
    FROM crawl_urls WHERE source = %(source)s
) u;

-- name: count_unlisted
UPDATE crawl_urls SET unlisted_misses = unlisted_misses + 1
WHERE source = %(source)s AND unlisted_at IS NOT NULL AND state IN ('live', 'blank')
  AND unlisted_misses < greatest(%(misses)s, 2);

-- name: drop_unlisted
WITH pages AS (
    UPDATE crawl_urls
    SET state = 'unlisted', wanted = NULL, holds = 0, etag = NULL, last_modified = NULL, body_hash = NULL,
        records_hash = NULL, changed_at = now()
    WHERE source = %(source)s AND unlisted_misses >= %(misses)s AND state IN ('live', 'blank')
    RETURNING id, in_doubt
), quarantine AS (
    DELETE FROM crawl_quarantine q USING pages WHERE q.page_id = pages.id
), released AS (
    DELETE FROM crawl_holdings h USING pages WHERE h.page_id = pages.id RETURNING h.key, h.page_id, in_doubt
)
INSERT INTO crawl_deletes (source, key, reason, evidence_at, page_id, doubtful)
SELECT DISTINCT ON (key) %(source)s, key, CASE WHEN in_doubt THEN 'dropped' ELSE 'unlisted' END, now(), page_id, in_doubt
FROM released
ON CONFLICT (source, key) DO NOTHING;

-- name: doubt_gone
UPDATE crawl_deletes SET doubtful = true
WHERE source = %(source)s AND reason = 'gone' AND evidence_at >= %(began)s;

-- name: reweigh_held
-- When most of a held delete's fellows return, the guard lets it pass. So its page must still say so.
UPDATE crawl_deletes d
SET doubtful = u.state NOT IN ('gone', 'unlisted') OR u.wanted IS NOT NULL OR u.outcome = 'failed'
            OR (d.doubtful AND NOT %(site_answers)s)
FROM crawl_urls u
WHERE d.source = %(source)s AND d.held AND d.reason IN ('gone', 'unlisted') AND u.source = %(source)s AND u.id = d.page_id;

-- name: why_no_seed
SELECT min(note) FROM crawl_urls WHERE source = %(source)s AND url = ANY (%(urls)s::text[])
HAVING bool_and(state IN ('gone', 'skipped') OR (outcome = 'failed' AND strikes > 1));

-- name: doubt_orphans
-- After a complete pass, a row that no page holds was loaded under another version of the source file.
INSERT INTO crawl_deletes (source, key, reason, evidence_at, doubtful)
SELECT %(source)s, {key_array}, 'dropped', now(), true FROM {table} t
WHERE t.is_active AND t.run_id <> %(run_id)s
  AND NOT EXISTS (SELECT FROM crawl_holdings h WHERE h.source = %(source)s AND h.key = {key_array})
ON CONFLICT DO NOTHING;

-- name: vouch
-- At most daily, or every run would rewrite the table.
UPDATE {table} t SET last_seen_at = now()
WHERE t.is_active AND t.last_seen_at < now() - interval '1 day' AND EXISTS (
    SELECT FROM crawl_holdings h JOIN crawl_urls u ON u.source = %(source)s AND u.id = h.page_id
    WHERE h.source = %(source)s AND h.key = {key_array} AND u.listed_in <> '{}' AND u.state = 'live'
);
