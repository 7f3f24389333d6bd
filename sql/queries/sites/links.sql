-- What leads to a site's pages. Only seeds, and pages that a listing has named, lie at depth 0.

-- name: listed
-- Pages that a sitemap or feed names need no link to be reached.
SELECT url FROM crawl_urls
WHERE source = %(source)s AND depth = 0 AND state <> 'unlisted'
  AND (listed_in <> '{}' OR feed_entry IS NOT NULL OR unlisted_at IS NOT NULL);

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
-- A page that answered 304 still has the links that it had.
SELECT page.links FROM unnest(%(urls)s::text[]) AS asked,
     LATERAL (SELECT links FROM crawl_urls WHERE source = %(source)s AND url = asked AND links IS NOT NULL LIMIT 1) page;

-- name: twins
-- The same bytes have other links only where those are relative.
SELECT count(*) FROM unnest(%(urls)s::text[]) AS asked,
     LATERAL (SELECT body_hash, links FROM crawl_urls WHERE source = %(source)s AND url = asked LIMIT 1) page
WHERE page.body_hash = %(body_hash)s AND page.links <> %(links)s;

-- name: set_depths
-- A removed link can leave a page farther from the seeds than it was.
UPDATE crawl_urls u SET depth = d.depth FROM unnest(%(urls)s::text[], %(depths)s::integer[]) AS d (url, depth)
WHERE u.source = %(source)s AND u.url = d.url;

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
