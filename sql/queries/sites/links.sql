-- What leads to a site's pages. Only seeds, and pages that a listing has named, lie at depth 0.

-- name: listed
-- Pages that a sitemap or feed names need no link to be reached. A sitemap that came back empty still names its own.
SELECT url FROM crawl_urls
WHERE source = %(source)s AND depth = 0 AND state <> 'unlisted'
  AND (listed_in <> '{}' OR feed_entry IS NOT NULL OR (unlisted_at IS NOT NULL AND (in_doubt OR %(unlisted_too)s)));

-- name: former_seeds
-- Nothing but the source file can have brought them.
SELECT url FROM crawl_urls
WHERE source = %(source)s AND depth = 0 AND listed_in = '{}' AND feed_entry IS NULL AND unlisted_at IS NULL
  AND NOT is_seed;

-- name: found_by_link
-- The pages that belong to the source only while some link leads to them.
SELECT url FROM crawl_urls
WHERE source = %(source)s AND depth > 0 AND (state = 'blank' OR (state = 'live' AND (outcome = 'failed' OR NOT %(only_in_doubt)s)));

-- name: found_on
-- A page may since have lost the link that brought it.
SELECT u.url, origin.url AS origin FROM crawl_urls u JOIN crawl_urls origin ON origin.id = u.found_on
WHERE u.source = %(source)s AND u.depth > 0;

-- name: stored
-- A page that answered 304 still has the links that it had. One that is not followed still leads to its page.
SELECT page.* FROM unnest(%(urls)s::text[]) AS asked, LATERAL (
    SELECT links, CASE WHEN state <> 'gone' THEN withheld END AS withheld, CASE WHEN holds > 0 THEN next_page END AS next_page
    FROM crawl_urls WHERE source = %(source)s AND url = asked LIMIT 1
) page
WHERE num_nonnulls(page.links, page.withheld, page.next_page) > 0;

-- name: in_need_of_links
-- The pages with rows or links that no listing names.
SELECT url, holds > 0 AS has_rows FROM crawl_urls
WHERE source = %(source)s AND (depth > 0 OR unlisted_at IS NOT NULL) AND state = 'live' AND NOT unlinked
  AND (holds > 0 OR links IS NOT NULL);

-- name: ask_orphans
-- The list may have shrunk since they were read, so that they answer 404 by now. They are not asked to settle a clash,
-- which would write their old values.
WITH asked AS (
    UPDATE crawl_urls
    SET unlinked = true, unlisted_at = clock_timestamp(), in_doubt = false, depth = greatest(depth, 1),
        wanted = 'unlisted', priority = 0
    WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = lost) FROM unnest(%(urls)s::text[]) AS lost
    ))
    RETURNING coalesce(address, url) AS place
)
DELETE FROM crawl_clashes WHERE source = %(source)s AND NOT sure AND place COLLATE "C" IN (TABLE asked);

-- name: release_orphans
-- They are left alone until a link returns. Where one has written a row that another page holds too, that is read again.
WITH pages AS (
    UPDATE crawl_urls
    SET state = 'unlisted', wanted = NULL, holds = 0, etag = NULL, last_modified = NULL, records_hash = NULL,
        changed_at = now(), note = 'it still answered, but no link leads to it'
    WHERE source = %(source)s AND unlinked AND state = 'live' AND holds > 0 AND outcome <> 'failed' AND checked_at >= unlisted_at
    RETURNING id
), quarantine AS (
    DELETE FROM crawl_quarantine q USING pages WHERE q.page_id = pages.id
), released AS (
    DELETE FROM crawl_holdings h USING pages WHERE h.page_id = pages.id RETURNING h.key, h.page_id, h.address
), evidence AS (
    INSERT INTO crawl_deletes (source, key, reason, evidence_at, page_id, doubtful)
    SELECT DISTINCT ON (key) %(source)s, key, 'unlisted', now(), page_id, true FROM released
    ON CONFLICT (source, key) DO NOTHING
)
UPDATE crawl_urls SET wanted = 'search', priority = 0, reread = true, next_due = 'epoch', vouched = false
WHERE EXISTS (TABLE released) AND source = %(source)s AND state = 'live' AND NOT unlinked AND id IN (
    SELECT h.page_id FROM released k JOIN {table} t ON {key_match} AND t.source_url = k.address
    JOIN crawl_holdings h ON (h.source, h.key) = (%(source)s, k.key)
);

-- name: count_orphaned
-- One miss for each whole crawl, unless the link may have moved to a page that has not been read since.
UPDATE crawl_deletes SET misses = misses + 1, doubtful = NOT (%(flags_unlisted)s AND misses + 1 >= %(misses)s)
WHERE source = %(source)s AND reason = 'unlisted' AND doubtful AND NOT held AND (evidence_at > (
    SELECT min(coalesce(checked_at, 'epoch')) FROM crawl_urls
    WHERE source = %(source)s AND strikes < 3 AND NOT unlinked AND outcome = 'failed' AND state <> 'blank'
)) IS NOT TRUE;

-- name: withholding
-- A page that is read only for its links is not believed once it has lost them and says noindex, but it counts here.
SELECT url, withheld FROM crawl_urls
WHERE source = %(source)s AND withholds_news AND url > %(after)s AND depth < %(max_depth)s AND unlisted_at IS NULL
  AND (state = 'live' OR (state = 'blank' AND changed_at IS NULL))
ORDER BY url LIMIT 200;

-- name: of_deepest
-- The links that `max_depth` keeps from being followed.
SELECT links FROM crawl_urls
WHERE source = %(source)s AND depth >= %(max_depth)s AND links IS NOT NULL AND state IN ('live', 'blank') AND unlisted_at IS NULL;

-- name: withhold_no_news
-- So that a site whose sitemap names every page is not gone through in each run.
UPDATE crawl_urls SET withholds_news = false
WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = page) FROM unnest(%(urls)s::text[]) AS page
));

-- name: known
-- Those that runs read, and whose links they follow, without a further link.
SELECT asked FROM unnest(%(urls)s::text[]) AS asked
WHERE (SELECT state <> 'unlisted' AND NOT unlinked FROM crawl_urls WHERE source = %(source)s AND url = asked);

-- name: twins
-- The same bytes have other links only where those are relative.
SELECT count(*) FROM unnest(%(urls)s::text[]) AS asked,
     LATERAL (SELECT body_hash, links FROM crawl_urls WHERE source = %(source)s AND url = asked LIMIT 1) page
WHERE page.body_hash = %(body_hash)s AND page.links <> %(links)s;

-- name: set_depths
-- A removed link can leave a page farther from the seeds than it was.
UPDATE crawl_urls u SET depth = d.depth FROM unnest(%(urls)s::text[], %(depths)s::integer[]) AS d (url, depth)
WHERE u.source = %(source)s AND u.url = d.url AND u.depth < d.depth;

-- name: unlink
-- A page that no link leads to is treated as one that left a sitemap.
UPDATE crawl_urls
SET unlinked = true, unlisted_at = coalesce(unlisted_at, now()), unlisted_misses = unlisted_misses + 1,
    in_doubt = %(is_given_up)s, depth = greatest(depth, 1)
WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = lost) FROM unnest(%(urls)s::text[]) AS lost
));

-- name: session_parameters
-- Learned by earlier runs, so that their URLs are stripped from the start.
SELECT session_parameters FROM crawl_sources WHERE source = %(source)s;

-- name: has_copies
-- Whether a page whose URL has this parameter is still being read, or has a row that waits for approval.
SELECT EXISTS (
    SELECT FROM crawl_urls
    WHERE source = %(source)s
      AND (state IN ('live', 'blank') OR id IN (SELECT page_id FROM crawl_deletes WHERE source = %(source)s AND held))
      AND strpos(translate(url, '?;', '&&'), '&' || %(parameter)s || '=') > 0
);

-- name: add_session_parameters
-- Adds to the list, as lanes learn of these separately.
UPDATE crawl_sources SET session_parameters = ARRAY(SELECT DISTINCT unnest(session_parameters || %(names)s::text[]) ORDER BY 1)
WHERE source = %(source)s;

-- name: mark_dead_ends
-- Only a whole crawl can find one, and the runs between must know of it. A page without rows has no other use for `frame`.
UPDATE crawl_urls SET frame = CASE WHEN url = ANY (%(urls)s::text[]) THEN 'dead end' END
WHERE source = %(source)s AND (frame IS NOT DISTINCT FROM 'dead end') <> (url = ANY (%(urls)s::text[]));
