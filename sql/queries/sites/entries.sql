-- Feed entries and the pages that carry them. `current` are the URLs of the entries that the feeds hold now.

-- name: feeds
-- Each line of `entries` begins with a URL.
SELECT entries FROM crawl_listings WHERE source = %(source)s AND kind = 'feed';

-- name: overtaken
-- Entries that have not simply scrolled off: they have another link now, or their link is another entry's.
-- Some feeds number their entries by place, so an id alone names one only where it is the key.
WITH entries AS MATERIALIZED (
    SELECT url, feed_entry AS entry, feed_entry ->> 'id' AS id, holds, listed_in, url IN (SELECT unnest(%(current)s::text[])) AS is_current,
           state = 'blank' OR outcome IS NOT DISTINCT FROM 'failed' AS is_in_doubt
    FROM crawl_urls
    WHERE source = %(source)s AND state <> 'unlisted' AND feed_entry ->> 'id' IS NOT NULL AND NOT feed_entry ? 'borrowed'
)
SELECT former.url, CASE WHEN bool_or(now.holds > 0) THEN 'relinked' ELSE 'in doubt' END AS fate
FROM entries former JOIN entries now USING (id)
WHERE now.is_current AND NOT former.is_current AND former.listed_in = '{}' AND (%(by_id)s OR (now.holds > 0 AND (
    former.entry ->> 'title' = now.entry ->> 'title' OR former.entry ->> 'published' = now.entry ->> 'published'
)))
GROUP BY 1
UNION
SELECT former.url, CASE WHEN former.is_in_doubt THEN 'in doubt' ELSE 'superseded' END
FROM entries former JOIN entries now ON split_part(now.url, '#', 1) = split_part(former.url, '#', 1) AND now.id <> former.id
WHERE %(by_id)s AND now.is_current AND NOT former.is_current AND NOT former.entry ? 'superseded'
  AND strpos(former.entry ->> 'link', '#') = 0;

-- name: confirm_relinked
-- The entry has a row under its new link, so the old one needs no approval.
UPDATE crawl_deletes SET doubtful = false
WHERE source = %(source)s AND reason = 'dropped' AND page_id = ANY (ARRAY(
    SELECT (SELECT id FROM crawl_urls WHERE source = %(source)s AND url = former) FROM unnest(%(urls)s::text[]) AS former
));

-- name: supersede
-- The page is not asked for again on this entry's behalf, until the entry returns to its feed.
UPDATE crawl_urls SET feed_entry = feed_entry || '{"superseded": true}', next_due = NULL
WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = former) FROM unnest(%(urls)s::text[]) AS former
));

-- name: lend
-- A page that is read under its own URL too would empty the feed's fields, in the row that both write.
UPDATE crawl_urls u SET feed_entry = moved.entry, reread = true, wanted = coalesce(u.wanted, 'reread'), priority = 0
FROM (
    SELECT DISTINCT ON (address) feed_entry || '{"borrowed": true}' AS entry,
           (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = o.address COLLATE "C") AS place
    FROM crawl_urls o
    WHERE source = %(source)s AND address <> url COLLATE "default" AND state = 'live' AND holds > 0
      AND feed_entry IS NOT NULL AND NOT feed_entry ? 'superseded'
    ORDER BY address, url IN (SELECT unnest(%(current)s::text[])) DESC, id DESC
) moved
WHERE u.ctid = moved.place AND u.state = 'live' AND (u.feed_entry IS NULL OR (u.feed_entry ? 'borrowed' AND u.feed_entry <> moved.entry));

-- name: without_row
-- Pages that fail or are not believed have alerts of their own.
SELECT state, count(*) AS entries, min(note) AS note, (array_agg(url::text ORDER BY url))[1:5] AS samples
FROM crawl_urls
WHERE source = %(source)s AND url IN (SELECT unnest(%(current)s::text[])) AND state IN ('gone', 'skipped') AND changed_at IS NULL
GROUP BY 1;

-- name: merged
-- One address gives one row, so no clash shows between the entries whose links lead to it.
SELECT h.address FROM crawl_urls u, LATERAL (SELECT key, address FROM crawl_holdings WHERE page_id = u.id OFFSET 0) h
WHERE u.source = %(source)s AND u.url IN (SELECT unnest(%(current)s::text[]))
GROUP BY h.key, h.address
HAVING count(DISTINCT u.feed_entry ->> 'title') > 1 AND count(DISTINCT u.feed_entry ->> 'id') <> 1
ORDER BY 1 LIMIT 5;
