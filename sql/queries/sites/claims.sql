-- The queue, as lanes take pages from it and add links to it.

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
SELECT id, url, wanted, audit, depth, listed_in <> '{}' AS is_listed, lastmod, feed_entry, unlisted_at, unlinked, run_id,
       (SELECT true FROM crawl_quarantine WHERE page_id = c.id LIMIT 1) IS NOT NULL AS has_quarantined, p.*, {state}
FROM claimed c LEFT JOIN LATERAL (
    SELECT fetched_at, content_type, body FROM crawl_pages p
    WHERE (c.wanted = 'reread' OR (c.landmarks IS NULL AND c.state = 'live'))
      AND p.source = %(source)s AND p.url = c.url COLLATE "default"
) p ON true
ORDER BY c.priority, c.id;

-- name: unclaim
-- A lane's earlier attempt, or a host that was stopped, leaves pages that others must be free to take.
UPDATE crawl_urls SET lane = NULL WHERE source = %(source)s AND lane = %(lane)s;

-- name: add_links
-- Returns how many joined the queue.
WITH links AS (
    SELECT l.*, known.ctid AS place, known.depth AS known_depth, known.unlinked, known.is_from_feed
    FROM unnest(%(urls)s::text[], %(depths)s::integer[], %(found_on)s::integer[]) AS l (url, depth, found_on)
    LEFT JOIN LATERAL (
        SELECT ctid, depth, unlinked, found_on IS NULL AND (depth > 0 OR feed_entry IS NOT NULL) AS is_from_feed
        FROM crawl_urls WHERE source = %(source)s AND url = l.url LIMIT 1
    ) known ON true
), added AS (
    INSERT INTO crawl_urls (source, url, host, depth, priority, wanted, found_on)
    SELECT %(source)s, url, split_part(url, '/', 3), depth, depth, %(wanted)s, found_on FROM links
    WHERE known_depth IS NULL AND depth <= %(max_depth)s
    RETURNING 1
), nearer AS (
    UPDATE crawl_urls u
    SET depth = l.depth,
        wanted = CASE WHEN %(depth_matters)s AND u.state = 'live' THEN coalesce(u.wanted, 'reread') ELSE u.wanted END
    FROM links l WHERE l.depth < l.known_depth AND NOT l.unlinked AND u.ctid = l.place
), linked_too AS (
    UPDATE crawl_urls u SET found_on = l.found_on
    FROM links l WHERE l.is_from_feed AND l.found_on IS NOT NULL AND NOT l.unlinked
      AND l.depth BETWEEN l.known_depth AND %(max_depth)s AND u.ctid = l.place
), linked_again AS (
    UPDATE crawl_urls u
    SET unlinked = false, unlisted_at = NULL, unlisted_misses = 0, depth = l.depth, priority = l.depth, reread = true,
        checked_at = NULL, wanted = coalesce(u.wanted, %(wanted)s), found_on = coalesce(l.found_on, u.found_on),
        state = CASE WHEN u.state = 'unlisted' THEN 'new' ELSE u.state END
    FROM links l WHERE l.unlinked AND (l.depth <= %(max_depth)s OR NOT %(depth_matters)s) AND u.ctid = l.place
    RETURNING 1
)
SELECT (SELECT count(*) FROM added) + (SELECT count(*) FROM linked_again) AS added;

-- name: revive
-- A page that was gone, and that another has just begun to link to, may be back.
UPDATE crawl_urls SET wanted = %(wanted)s, checked_at = NULL, priority = depth
WHERE source = %(source)s AND url = ANY (%(urls)s::text[]) AND state = 'gone' AND wanted IS NULL
  AND run_id <> %(run_id)s;

-- name: ask_originals
-- A page that no sitemap lists has no lastmod but that of its copies.
UPDATE crawl_urls SET wanted = 'due', next_due = 'epoch', priority = 0
WHERE source = %(source)s AND url = ANY (%(urls)s::text[]) AND state = 'live' AND listed_in = '{}' AND wanted IS NULL
  AND run_id <> %(run_id)s;
