-- What runs have learned of a site.

-- name: hubs
-- The pages that have never had a row, and on which others were found.
SELECT id, url, links, withheld, CASE WHEN state = 'gone' THEN note END AS why_gone, frame IS NOT DISTINCT FROM 'dead end' AS is_dead_end,
       state = 'skipped' AS is_closed, finds
FROM crawl_urls JOIN (
    SELECT found_on AS id, count(*) AS finds FROM crawl_urls WHERE source = %(source)s GROUP BY 1
) found USING (id)
WHERE source = %(source)s AND changed_at IS NULL AND holds = 0 AND state IN ('live', 'blank', 'gone', 'skipped') AND unlisted_at IS NULL
ORDER BY url;

-- name: linked
-- Whether a hub's links lead to a page with rows, and to how many of the pages that were found on it.
SELECT hub, bool_or(holds > 0) AS has_rows, count(*) FILTER (WHERE found_on = hub) AS finds
FROM (SELECT DISTINCT * FROM unnest(%(hubs)s::bigint[], %(urls)s::text[]) AS l (hub, link)) links,
     LATERAL (SELECT holds, found_on FROM crawl_urls WHERE source = %(source)s AND url = link LIMIT 1) page
GROUP BY hub;

-- name: finders
-- The pages on which others were found. They are few beside the whole frontier.
SELECT id, url, found_on, found_rows FROM crawl_urls JOIN (
    SELECT found_on AS id, bool_or(holds > 0) AS found_rows FROM crawl_urls WHERE source = %(source)s GROUP BY 1
) found USING (id)
WHERE source = %(source)s;

-- name: answering
-- The pages that a link brought, and that gave their rows at their last visit.
SELECT url, found_on, coalesce(checked_at, 'epoch') AS checked_at FROM crawl_urls
WHERE source = %(source)s AND found_on IS NOT NULL AND holds > 0 AND state = 'live' AND outcome <> 'failed';

-- name: frames
-- The containers in which some pages have their records, or had them.
SELECT DISTINCT frame FROM (
    SELECT substring(frame FROM '^\S+ \d+') AS frame FROM crawl_urls
    WHERE source = %(source)s AND frame ~ ' \d' AND (holds > 0 OR state IN ('live', 'blank')) LIMIT 200
) pages ORDER BY 1;

-- name: emptied
-- Pages that have had rows, and answer without any.
SELECT url FROM crawl_urls WHERE source = %(source)s AND holds = 0 AND changed_at IS NOT NULL AND state IN ('live', 'blank');
