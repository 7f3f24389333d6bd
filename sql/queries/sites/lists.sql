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
