-- Lists that go on over several pages.

-- name: loose_ends
-- Pages with records, or hubs that have led to some, whose next page has none. Whoever sets `max_depth` wants nothing beyond it.
SELECT u.next_page, u.links, n.state, n.note
FROM crawl_urls u LEFT JOIN crawl_urls n ON n.source = u.source AND n.url = u.next_page
WHERE u.source = %(source)s AND u.next_page IS NOT NULL AND u.state = 'live'
  AND (u.holds > 0 OR (%(of_hubs)s AND u.id IN (SELECT found_on FROM crawl_urls WHERE source = %(source)s AND holds > 0)))
  AND u.unlisted_at IS NULL AND u.depth < %(max_depth)s AND coalesce(n.holds, 0) = 0
ORDER BY u.url;

-- name: steps
-- Pages with records, or hubs that have led to some, whose next page has answered. That may not be all of it.
SELECT u.title, u.landmarks, u.next_page, n.title AS next_title,
       CASE WHEN n.holds > 0 OR %(of_hubs)s THEN n.landmarks END AS next_landmarks,
       CASE WHEN n.holds = 0 THEN substring(n.frame FROM '\S+$') END AS lack,
       %(of_hubs)s AND n.holds = 0 AND n.links IS NULL AS is_hub_without_links
FROM crawl_urls u JOIN crawl_urls n ON n.source = u.source AND n.url = u.next_page
WHERE u.source = %(source)s AND u.next_page IS NOT NULL AND u.state = 'live' AND u.unlisted_at IS NULL
  AND (u.holds > 0 OR (%(of_hubs)s AND u.id IN (SELECT found_on FROM crawl_urls WHERE source = %(source)s AND holds > 0)))
  AND n.state IN ('live', 'blank') AND coalesce(n.copy_of, '') = ''
ORDER BY u.url;

-- name: repeats
-- The first pages of lists whose next page has the same records. After a later page, that is only a list's end:
-- many servers show the last page for any beyond it.
SELECT u.url, u.next_page, coalesce(u.links = n.links, false) OR coalesce(u.body_hash = n.body_hash, false) AS is_same_page,
       n.id IN (
           SELECT page_id FROM crawl_deletes k WHERE source = %(source)s AND page_id IS NOT NULL AND NOT %(approves)s
             AND NOT EXISTS (SELECT FROM crawl_holdings h WHERE (h.source, h.key) = (k.source, k.key))
       ) AS has_lost_rows
FROM crawl_urls u JOIN crawl_urls n ON n.source = u.source AND n.url = u.next_page
WHERE u.source = %(source)s AND u.next_page IS NOT NULL AND u.state = 'live' AND u.holds > 0 AND u.unlisted_at IS NULL
  AND n.holds = u.holds AND n.state = 'live'
  AND NOT EXISTS (SELECT FROM crawl_urls o WHERE o.source = u.source AND o.next_page = u.url AND o.holds > 0)
  AND NOT EXISTS (
      SELECT key FROM crawl_holdings WHERE page_id = n.id EXCEPT SELECT key FROM crawl_holdings WHERE page_id = u.id
  )
ORDER BY u.url;

-- name: gone_next_pages
-- Those that have taken rows with them, and that the page before still links to. Not so in a list that has always
-- linked past its end: there, such pages used to lead on to one that never had rows.
WITH RECURSIVE onward AS (
    SELECT n.url AS first, n.note, n.next_page, false AS is_past_the_end
    FROM crawl_urls u JOIN crawl_urls n ON n.source = u.source AND n.url = u.next_page
    WHERE u.source = %(source)s AND u.next_page IS NOT NULL AND u.state = 'live' AND u.holds > 0 AND u.unlisted_at IS NULL
      AND n.state = 'gone' AND (u.checked_at >= n.changed_at OR u.vouched) AND n.id IN (
           SELECT page_id FROM crawl_deletes k WHERE source = %(source)s AND page_id IS NOT NULL AND NOT %(approves)s
             AND NOT EXISTS (SELECT FROM crawl_holdings h WHERE (h.source, h.key) = (k.source, k.key))
       )
    UNION
    SELECT o.first, o.note, n.next_page, n.changed_at IS NULL FROM onward o, LATERAL (
        SELECT next_page, changed_at FROM crawl_urls WHERE source = %(source)s AND url = o.next_page AND holds = 0 LIMIT 1
    ) n
)
SELECT first, note FROM onward GROUP BY 1, 2 HAVING NOT bool_or(is_past_the_end) ORDER BY 1;

-- name: heads_without_rows
-- Pages without rows whose next page has some. Where a page with rows leads there too, that is the list's first.
SELECT coalesce(u.address, u.url) FROM crawl_urls u JOIN crawl_urls n ON n.source = u.source AND n.url = u.next_page
WHERE u.source = %(source)s AND u.next_page IS NOT NULL AND u.state = 'live' AND u.holds = 0 AND u.unlisted_at IS NULL
  AND n.holds > 0
  AND NOT EXISTS (SELECT FROM crawl_urls o WHERE o.source = u.source AND o.next_page = u.next_page AND o.holds > 0)
ORDER BY 1;

-- name: unmatched
-- Pages that have no record and are not plainly empty, where something says that they should have some.
SELECT * FROM (
    SELECT coalesce(address, url) AS url, substring(frame FROM '\S+$') AS lack, depth = 0 AND NOT is_seed AS is_listed,
           url IN (
               SELECT next_page FROM crawl_urls
               WHERE source = %(source)s AND next_page IS NOT NULL AND holds > 0 AND unlisted_at IS NULL
           ) AS is_next_page,
           run_id = %(run_id)s AS is_visited, CASE WHEN changed_at IS NOT NULL THEN url END AS emptied
    FROM crawl_urls
    WHERE source = %(source)s AND frame IS NOT NULL AND holds = 0 AND state IN ('live', 'blank')
      AND unlisted_at IS NULL AND coalesce(copy_of, '') = ''
) pages
WHERE lack = ANY (%(lacks)s::text[]) AND (is_listed OR is_next_page OR emptied IS NOT NULL OR lack = %(unparsed)s) ORDER BY url;

-- name: partly_matched
-- Pages with rows, and with items beside those that site.records leaves out.
SELECT coalesce(address, url) FROM crawl_urls
WHERE source = %(source)s AND frame LIKE %(partial)s AND holds > 0 AND unlisted_at IS NULL ORDER BY 1;
