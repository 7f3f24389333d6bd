-- Lists that go on over several pages.

-- name: loose_ends
-- Pages with records whose next page has none. Whoever sets `max_depth` wants nothing beyond it.
SELECT u.next_page, u.links, n.state, n.note
FROM crawl_urls u LEFT JOIN crawl_urls n ON n.source = u.source AND n.url = u.next_page
WHERE u.source = %(source)s AND u.next_page IS NOT NULL AND u.state = 'live' AND u.holds > 0
  AND u.unlisted_at IS NULL AND u.depth < %(max_depth)s AND coalesce(n.holds, 0) = 0
ORDER BY u.url;

-- name: heads_without_rows
-- Pages without rows whose next page has some. Where a page with rows leads there too, that is the list's first.
SELECT coalesce(u.address, u.url) FROM crawl_urls u JOIN crawl_urls n ON n.source = u.source AND n.url = u.next_page
WHERE u.source = %(source)s AND u.next_page IS NOT NULL AND u.state = 'live' AND u.holds = 0 AND u.unlisted_at IS NULL
  AND n.holds > 0
  AND NOT EXISTS (SELECT FROM crawl_urls o WHERE o.source = u.source AND o.next_page = u.next_page AND o.holds > 0)
ORDER BY 1;

-- name: frames
-- The containers in which some pages have their records.
SELECT DISTINCT frame FROM (
    SELECT frame FROM crawl_urls WHERE source = %(source)s AND holds > 0 AND frame ~ '[0-9]$' LIMIT 200
) pages ORDER BY 1;

-- name: unmatched
-- Pages that have never had a record and are not plainly empty, where something says that they should have some.
SELECT * FROM (
    SELECT coalesce(address, url) AS url, frame AS lack, depth = 0 AND NOT is_seed AS is_listed,
           url IN (
               SELECT next_page FROM crawl_urls
               WHERE source = %(source)s AND next_page IS NOT NULL AND holds > 0 AND unlisted_at IS NULL
           ) AS is_next_page,
           run_id = %(run_id)s AS is_visited
    FROM crawl_urls
    WHERE source = %(source)s AND frame = ANY (%(lacks)s::text[]) AND holds = 0 AND changed_at IS NULL AND state IN ('live', 'blank')
      AND unlisted_at IS NULL AND coalesce(copy_of, '') = ''
) pages WHERE is_listed OR is_next_page OR lack = %(unparsed)s ORDER BY url;
