-- After a site's lanes: what needs a second look, and what the commit concludes.

-- name: ask_other_holders
-- When a page lets go of a record that others hold too, the row may have its values, or they may be outdated.
UPDATE crawl_urls SET wanted = 'search', priority = 0, reread = true, next_due = 'epoch', vouched = false
WHERE source = %(source)s AND state = 'live' AND (run_id <> %(run_id)s OR outcome NOT IN ('fetched', 'failed'))
  AND id IN (
      SELECT h.page_id FROM crawl_deletes d JOIN crawl_holdings h USING (source, key)
      WHERE d.source = %(source)s AND h.page_id <> d.page_id
  );

-- name: ask_dissenters
-- One page has changed a row in this run, while another that holds it has answered as before. The merge has not seen them differ.
-- IS TRUE has the ids hashed: a join might scan the frontier once for each.
WITH others AS (
    SELECT h.page_id FROM {table} t, LATERAL (
        SELECT key, page_id FROM crawl_holdings
        WHERE source = %(source)s AND key = {key_array} AND address <> t.source_url OFFSET 0
    ) h
    WHERE t.run_id = %(run_id)s AND t.first_seen_at < t.fetched_at
      AND NOT EXISTS (SELECT FROM crawl_clashes c WHERE c.source = %(source)s AND c.key = h.key)
)
UPDATE crawl_urls SET wanted = 'search', priority = 0, reread = true, next_due = 'epoch', vouched = false
WHERE EXISTS (TABLE others) AND source = %(source)s AND state = 'live' AND run_id = %(run_id)s
  AND outcome IN ('not_modified', 'same_hash') AND (id IN (TABLE others)) IS TRUE;

-- name: unspare_other_holders
-- One page has changed a row that others hold too. If they stay as they were, a 304 or the same bytes would hide that
-- they now clash with it. If they follow, their next visit is a download anyway. Ids have no index, so a map
-- takes the place of a join, which might scan the frontier once for each page.
WITH others AS (
    SELECT h.page_id, max(t.fetched_at) AS changed_at
    FROM (
        SELECT id, finished_at FROM job_runs
        WHERE source = %(source)s AND status = 'succeeded' AND mode <> 'replay' ORDER BY id DESC LIMIT 1
    ) last
    JOIN {table} t ON t.run_id > last.id AND t.fetched_at > last.finished_at AND t.first_seen_at < t.fetched_at,
    LATERAL (
        SELECT key, page_id FROM crawl_holdings
        WHERE source = %(source)s AND key = {key_array} AND address <> t.source_url OFFSET 0
    ) h
    WHERE NOT EXISTS (SELECT FROM crawl_clashes c WHERE c.source = %(source)s AND c.key = h.key)
    GROUP BY 1
)
UPDATE crawl_urls SET etag = NULL, last_modified = NULL, body_hash = NULL
WHERE EXISTS (TABLE others) AND source = %(source)s AND state = 'live'
  AND changed_at < ((SELECT jsonb_object_agg(page_id, changed_at) FROM others) ->> id::text)::timestamptz;

-- name: promote_copies
-- A canonical link that leads to no row, being broken, forbidden or circular, does not cost a page its own.
-- The copy of a page that has just been deleted has mostly gone with it, so its stored body will not do.
UPDATE crawl_urls c SET copy_of = '', reread = true, priority = 0, wanted = CASE WHEN EXISTS (
    SELECT FROM crawl_urls o WHERE o.source = c.source AND o.url = c.copy_of COLLATE "C" AND o.state = 'gone' AND o.changed_at IS NOT NULL
) THEN 'search' ELSE 'reread' END
WHERE c.source = %(source)s AND c.copy_of <> '' AND c.state = 'live' AND NOT EXISTS (
    SELECT FROM crawl_urls o
    WHERE o.source = c.source AND o.url = c.copy_of COLLATE "C"
      AND (o.holds > 0 OR o.wanted IS NOT NULL OR (o.outcome = 'failed' AND o.strikes < 3)
           OR (o.copy_of NOT IN ('', c.url) AND o.url <> c.url AND o.copy_of <> o.url AND o.state = 'live'))
);

-- name: detours_to_rows
-- Pages that this run has visited, that no listing names, and whose row repeats that of the page to which they redirect for now.
SELECT url, landed FROM crawl_urls u
WHERE source = %(source)s AND run_id = %(run_id)s AND landed IS NOT NULL AND detoured AND state = 'live' AND holds > 0
  AND copy_of IS NULL AND listed_in = '{}' AND feed_entry IS NULL AND EXISTS (
      SELECT FROM crawl_urls o
      WHERE o.source = u.source AND o.url = u.landed COLLATE "C" AND o.holds > 0 AND o.landed IS NULL AND o.address IS NULL
  );

-- name: copy_where_they_land
-- The next reading finds this mark, and lets go of the row.
UPDATE crawl_urls SET copy_of = landed, reread = true, wanted = 'search', priority = 0
WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = moved) FROM unnest(%(urls)s::text[]) AS moved
));

-- name: canonical_links
-- Those of which either end was visited since the last run that succeeded, each with the landmarks of both.
-- An ignored link may count again once its page gives a row, unless that is only by the same favour.
SELECT c.url, c.ignored_canonical IS NOT NULL AS is_ignored,
       o.holds > 0 AND o.ignored_canonical IS NULL AND o.address IS DISTINCT FROM coalesce(c.address, c.url) AS may_count,
       coalesce(c.address, c.url) AS address, c.landmarks, o.url AS original, o.landmarks AS originals
FROM crawl_urls c, LATERAL (
    SELECT url, address, holds, ignored_canonical, landmarks, run_id FROM crawl_urls
    WHERE source = %(source)s AND url = coalesce(c.ignored_canonical, c.copy_of COLLATE "C") LIMIT 1
) o
WHERE c.source = %(source)s AND c.state = 'live' AND (c.copy_of <> '' OR c.ignored_canonical IS NOT NULL)
  AND greatest(c.run_id, o.run_id) > (
      SELECT coalesce(max(id), 0) FROM job_runs WHERE source = %(source)s AND status = 'succeeded' AND mode <> 'replay'
  );

-- name: turn_copies
-- A canonical link that counted is ignored at the next reading, and one that was ignored counts.
UPDATE crawl_urls
SET copy_of = CASE WHEN ignored_canonical IS NULL THEN '' END, ignored_canonical = NULL,
    reread = true, wanted = 'reread', priority = 0
WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = turned) FROM unnest(%(urls)s::text[]) AS turned
));

-- name: has_unread_promotions
-- The budget may end before a page that is no copy after all has taken its row back.
SELECT EXISTS (SELECT FROM crawl_urls WHERE source = %(source)s AND wanted = 'reread' AND copy_of = '');

-- name: latest_drop
-- Pages that were read before this time may hold the record by now.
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
-- A page that keeps failing stops counting, or it would block every delete. Not so one whose own rows are in doubt:
-- records may well have moved there, and an alert names it.
SELECT least(now(), min(searched_at)) FROM (
    SELECT coalesce(checked_at, 'epoch') FROM crawl_urls
    WHERE source = %(source)s AND strikes < 3 AND (
        wanted IN ('new', 'lastmod', 'search') OR outcome = 'failed'
        OR (state = 'live' AND next_due IS NOT NULL AND NOT (vouched AND %(trusts_lastmod)s))
    )
    UNION ALL
    SELECT 'epoch' FROM crawl_urls
    WHERE source = %(source)s AND (state = 'blank' OR (state = 'live' AND outcome = 'failed' AND strikes >= 3)) AND (
        holds > 0 OR id IN (
            SELECT page_id FROM crawl_deletes k
            WHERE source = %(source)s AND doubtful AND (shown_by <= %(approves_run)s) IS NOT TRUE
              AND NOT EXISTS (SELECT FROM crawl_holdings h WHERE (h.source, h.key) = (k.source, k.key))
        )
    )
) AS pages (searched_at);

-- name: take_suspects
-- A lastmod that has moved by now was only late.
WITH suspects AS (UPDATE crawl_urls SET suspect = false WHERE source = %(source)s AND suspect RETURNING *)
SELECT url FROM suspects WHERE lastmod = read_lastmod LIMIT 5;

-- name: census
-- What became of the pages that the run did not visit.
SELECT count(*) FILTER (WHERE NOT visited AND wanted IS NULL AND is_read) AS not_due,
       count(*) FILTER (WHERE NOT visited AND wanted IS NOT NULL) AS deferred,
       count(*) FILTER (WHERE NOT visited AND wanted IS NULL AND state = 'skipped') AS skipped,
       count(*) FILTER (WHERE NOT visited AND wanted IS NULL AND is_read AND vouched AND %(trusts_lastmod)s) AS vouched,
       count(*) FILTER (WHERE listed_in <> '{}' AND coalesce(lastmod, '?') LIKE '?%%') AS undated,
       coalesce(sum(body_size) FILTER (WHERE NOT visited AND wanted IS NULL AND is_read), 0)::bigint AS bytes_saved,
       count(*) FILTER (WHERE wanted IN ('new', 'full', 'backfill') OR (wanted IS NOT NULL AND visited_at < %(pass_began)s)) AS owed,
       count(*) FILTER (WHERE is_read) AS known,
       count(*) FILTER (WHERE suspect) AS suspects,
       count(*) FILTER (WHERE unlisted_at IS NOT NULL AND state IN ('live', 'blank')) AS unlisted,
       min(note) FILTER (WHERE visited) AS note,
       count(*) FILTER (WHERE state = 'skipped' AND holds > 0) AS stranded,
       min(note) FILTER (WHERE state = 'skipped' AND holds > 0) AS stranded_by,
       count(*) FILTER (WHERE depth = 0 AND listed_in = '{}' AND feed_entry IS NULL AND unlisted_at IS NULL AND NOT is_seed)
           AS former_seeds,
       count(*) FILTER (WHERE holds > 0 AND (state <> 'live' OR outcome = 'failed' OR keyless > 0)) AS doubted,
       count(*) FILTER (WHERE holds > 0 AND (state = 'blank' OR outcome = 'failed') AND depth > 0) AS unproven,
       count(*) FILTER (WHERE state = 'blank' AND strikes > 1 AND changed_at IS NULL AND landmarks IS NOT NULL
                          AND links IS NOT NULL AND unlisted_at IS NULL) AS lost_hubs,
       count(*) FILTER (WHERE NOT visited AND state = 'live' AND next_due IS NOT NULL AND NOT (vouched AND %(trusts_lastmod)s)
                          AND (links IS NOT NULL OR holds = 0)) AS unread_hubs,
       count(*) FILTER (WHERE outcome = 'failed' AND strikes < 3 AND state <> 'blank') AS failing,
       count(*) FILTER (WHERE withholds_news) AS withholding,
       count(*) FILTER (WHERE state = 'blank' AND changed_at IS NOT NULL) AS gone_blank,
       count(*) FILTER (WHERE state = 'skipped' AND holds = 0 AND links IS NOT NULL) AS closed_hubs,
       count(*) FILTER (WHERE frame = 'dead end') AS dead_ends,
       count(*) FILTER (WHERE depth >= %(default_depth)s::integer) AS deepest
FROM (
    SELECT *, coalesce(visited_at >= %(began)s OR run_id = %(run_id)s, false) AS visited, state IN ('live', 'blank') AS is_read
    FROM crawl_urls WHERE source = %(source)s
) u;

-- name: doubts
-- The active rows that none of their pages vouched for at its last visit, or that `drop_unlisted` has left waiting.
WITH pages AS MATERIALIZED (
    SELECT id, url, note, greatest(strikes, keyless) AS visits,
           CASE WHEN state IN ('blank', 'skipped') THEN state WHEN outcome = 'failed' THEN 'failed' ELSE 'keyless' END AS cause
    FROM crawl_urls WHERE source = %(source)s AND holds > 0 AND (state <> 'live' OR outcome = 'failed' OR keyless > 0)
    UNION ALL
    SELECT u.id, u.url, f.note, f.strikes, 'unlinked' FROM crawl_urls u, (
        SELECT note, strikes FROM crawl_urls
        WHERE source = %(source)s AND outcome = 'failed' AND strikes < 3 AND state <> 'blank' AND NOT unlinked
        ORDER BY strikes DESC, url LIMIT 1
    ) f
    WHERE u.source = %(source)s AND u.unlinked AND u.unlisted_misses >= %(misses)s::integer
      AND u.holds > 0 AND u.state = 'live' AND u.outcome <> 'failed' AND u.keyless = 0
), doubted AS (
    SELECT DISTINCT ON (h.key) h.key, p.*, count(*) OVER (PARTITION BY h.key) AS holders
    FROM pages p, LATERAL (SELECT key, named FROM crawl_holdings WHERE page_id = p.id OFFSET 0) h
    WHERE p.cause <> 'keyless' OR NOT h.named
    ORDER BY h.key, p.visits
)
SELECT cause, count(*) AS rows, max(visits) AS visits, mode() WITHIN GROUP (ORDER BY note) AS note,
       (array_agg(DISTINCT url::text))[1:5] AS samples
FROM doubted k
WHERE holders = (SELECT count(*) FROM crawl_holdings h WHERE (h.source, h.key) = (%(source)s, k.key))
  AND EXISTS (SELECT FROM {table} t WHERE {key_match} AND t.is_active)
GROUP BY cause ORDER BY cause;

-- name: forget_robots
-- While it keeps rows from being read, each run asks whether it still does.
DELETE FROM crawl_robots WHERE origin IN (
    SELECT split_part(url, ':', 1) || '://' || host COLLATE "default" FROM crawl_urls
    WHERE source = %(source)s AND state = 'skipped' AND holds > 0
);

-- name: lost_hubs
-- Only a page that was once believed has landmarks.
SELECT url, note FROM crawl_urls
WHERE source = %(source)s AND state = 'blank' AND strikes > 1 AND changed_at IS NULL AND landmarks IS NOT NULL
  AND links IS NOT NULL AND unlisted_at IS NULL LIMIT 5;

-- name: closed_hubs
-- Pages that may no longer be read, and through which others were found that still are.
SELECT url, note FROM crawl_urls
WHERE source = %(source)s AND state = 'skipped' AND holds = 0 AND links IS NOT NULL AND unlisted_at IS NULL
  AND id IN (SELECT found_on FROM crawl_urls WHERE source = %(source)s AND state = 'live');

-- name: without_former_row
-- It has no row of its own to be unconfirmed, and yet it answers. One that has moved was held for approval.
SELECT url, note, listed_in <> '{}' AS is_listed FROM crawl_urls u
WHERE source = %(source)s AND state = 'blank' AND changed_at IS NOT NULL AND strikes > 1 AND address IS NULL
  AND (listed_in <> '{}' OR (depth > 0 AND unlisted_at IS NULL AND holds = 0))
  AND (SELECT true FROM crawl_holdings h WHERE h.page_id = u.id AND h.address = u.url COLLATE "default" LIMIT 1) IS NULL
ORDER BY is_listed DESC, checked_at DESC LIMIT 1000;

-- name: count_unlisted
-- One miss for each run whose listings were whole; the count stops where it no longer matters.
-- A page that left with all others of its sitemap is in doubt only while some sitemap is empty.
UPDATE crawl_urls
SET unlisted_misses = unlisted_misses + 1,
    in_doubt = in_doubt AND EXISTS (SELECT FROM crawl_listings WHERE source = %(source)s AND kind = 'sitemap' AND entry_count = 0)
WHERE source = %(source)s AND unlisted_at IS NOT NULL AND NOT unlinked AND state IN ('live', 'blank')
  AND unlisted_misses < greatest(%(misses)s, 2);

-- name: drop_unlisted
-- The pages with enough misses, and those that were given up with their seed. A lost link may have moved to a page
-- that has not been read since, unless that keeps failing.
WITH unread AS (
    SELECT min(coalesce(checked_at, 'epoch')) AS since FROM crawl_urls
    WHERE source = %(source)s AND strikes < 3 AND NOT unlinked AND (wanted = 'new' OR (outcome = 'failed' AND state <> 'blank'))
), pages AS (
    UPDATE crawl_urls
    SET state = 'unlisted', wanted = NULL, holds = 0, etag = NULL, last_modified = NULL,
        records_hash = NULL, changed_at = now()
    WHERE source = %(source)s AND (
        (unlisted_misses >= %(misses)s::integer AND state IN ('live', 'blank')
         AND (unlinked AND unlisted_at > (SELECT since FROM unread)) IS NOT TRUE)
        OR (unlinked AND in_doubt AND state <> 'unlisted')
    )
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

-- name: gone_in_a_row
-- The pages that have lost their rows to a 404, and not left a sitemap, since one with rows last answered in an earlier run.
SELECT count(*) FROM crawl_urls, (
    SELECT coalesce(max(checked_at), '-infinity') AS answered_at FROM crawl_urls
    WHERE source = %(source)s AND state = 'live' AND holds > 0
) last
WHERE source = %(source)s AND state = 'gone' AND unlisted_at IS NULL AND changed_at > answered_at AND answered_at < %(began)s;

-- name: ask_lately_gone
-- A page that returns unannounced shows that its 404 was an outage, which others may have shared.
UPDATE crawl_urls SET wanted = 'search', priority = 0, next_due = 'epoch'
WHERE source = %(source)s AND state = 'gone' AND unlisted_at IS NULL AND visited_at < %(began)s
  AND changed_at > now() - interval '7 days' AND (feed_entry ? 'superseded') IS NOT TRUE;

-- name: doubt_gone
-- When all that answers is 404, that is more likely an outage than a delete.
UPDATE crawl_deletes SET doubtful = true
WHERE source = %(source)s AND reason = 'gone' AND evidence_at >= %(began)s;

-- name: reweigh_held
-- When most of a held delete's fellows return, the guard lets it pass. So its page must still say so.
-- An orphan, which still answered, says so only with `deletes.unlisted: gone`.
UPDATE crawl_deletes d
SET doubtful = u.state NOT IN ('gone', 'unlisted') OR u.wanted IS NOT NULL OR u.outcome = 'failed'
            OR (d.doubtful AND NOT (%(site_answers)s AND (d.reason = 'gone' OR %(flags_unlisted)s)))
FROM crawl_urls u
WHERE d.source = %(source)s AND d.held AND d.reason IN ('gone', 'unlisted') AND u.source = %(source)s AND u.id = d.page_id;

-- name: why_no_seed
-- Gives a row only if every seed is out of reach, since one is enough to find new pages.
SELECT min(note) FROM crawl_urls WHERE source = %(source)s AND is_seed
HAVING bool_and(state IN ('gone', 'skipped') OR (outcome = 'failed' AND strikes > 1));

-- name: doubt_orphans
-- After a complete pass, a row that no page holds was loaded under another version of the source file. That is weak
-- evidence, unless its page answers 404.
INSERT INTO crawl_deletes (source, key, reason, evidence_at, doubtful, page_id)
SELECT %(source)s, {key_array}, CASE WHEN u.id IS NULL THEN 'dropped' ELSE 'gone' END, coalesce(u.changed_at, now()), u.id IS NULL, u.id
FROM {table} t LEFT JOIN LATERAL (
    SELECT id, changed_at FROM crawl_urls WHERE source = %(source)s AND url = t.source_url COLLATE "C" AND state = 'gone' LIMIT 1
) u ON true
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
