-- Feed entries and the pages that carry them. `current` are the URLs of the entries that the feeds hold now.
-- Beside its own parts, a stored entry may have these marks:
--   relinked    its feed has given it another link
--   superseded  it has scrolled off, and its link is another entry's
--   borrowed    it is that of another URL, which leads to this page
--   displaced   the date of a wholly different entry that it has replaced

-- name: feeds
-- Each line of `entries` begins with a URL.
SELECT url, entries FROM crawl_listings WHERE source = %(source)s AND kind = 'feed';

-- name: in_feeds
-- Only so many rows can lose a value that the feeds drop.
SELECT coalesce(sum(entry_count), 0) FROM crawl_listings WHERE source = %(source)s AND kind = 'feed';

-- name: forget
-- With the last feed gone, its pages are like former seeds: they stay if a link leads to them.
UPDATE crawl_urls SET feed_entry = NULL
WHERE source = %(source)s AND feed_entry IS NOT NULL
  AND NOT EXISTS (SELECT FROM crawl_listings WHERE source = %(source)s AND kind = 'feed');

-- name: leave_to_links
-- A feed stands in for a link only while it holds the entry. A page to which no link ever led has none to lose.
UPDATE crawl_urls u SET depth = 1
WHERE source = %(source)s AND depth = 0 AND feed_entry IS NOT NULL AND listed_in = '{}' AND unlisted_at IS NULL AND NOT is_seed
  AND url NOT IN (SELECT unnest(%(current)s::text[])) AND coalesce(found_on, (
      SELECT found_on FROM crawl_urls WHERE source = %(source)s AND url = coalesce(nullif(u.copy_of, ''), u.address) COLLATE "C"
  )) IS NOT NULL;

-- name: mark_relinked
-- Only within one feed does an id name one entry. Some number theirs by place, so the id alone counts only as the key.
UPDATE crawl_urls u SET feed_entry = u.feed_entry || '{"relinked": true}'
FROM (SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = former) AS place FROM unnest(%(urls)s::text[]) AS former) removed,
     crawl_listed s
WHERE u.ctid = removed.place AND u.feed_entry ->> 'id' = s.feed_entry ->> 'id' AND (
    %(by_id)s OR u.feed_entry ->> 'title' = s.feed_entry ->> 'title' OR u.feed_entry ->> 'published' = s.feed_entry ->> 'published'
);

-- name: without_link
-- Also those that have scrolled off. They are named after their feed, and anchors sort right after their page.
SELECT url FROM crawl_urls WHERE source = %(source)s AND url > %(feed)s || '#' AND url < %(feed)s || '$';

-- name: overtaken
-- Entries that have not simply scrolled off: they have another link now, or their link is another entry's.
-- Those without a link are named after their feed, and so get another URL when the file gives that one.
WITH entries AS MATERIALIZED (
    SELECT url, split_part(coalesce(address COLLATE "C", url), '#', 1) AS page, feed_entry AS entry,
           feed_entry ->> 'id' AS id, holds, listed_in, url IN (SELECT unnest(%(current)s::text[])) AS is_current,
           state = 'blank' OR outcome IS NOT DISTINCT FROM 'failed' AS is_in_doubt
    FROM crawl_urls
    WHERE source = %(source)s AND state <> 'unlisted' AND feed_entry ->> 'id' IS NOT NULL AND NOT feed_entry ? 'borrowed'
)
SELECT former.url, CASE WHEN bool_or(now.holds > 0) THEN 'relinked' ELSE 'in doubt' END AS fate
FROM entries former JOIN entries now USING (id)
WHERE now.is_current AND NOT former.is_current AND former.listed_in = '{}' AND (%(by_id)s OR now.holds > 0) AND (
    former.entry ? 'relinked' OR (
        former.entry ->> 'link' IS NULL AND former.entry ->> 'title' = now.entry ->> 'title'
        AND former.page NOT IN (SELECT url COLLATE "C" FROM crawl_listings WHERE source = %(source)s)
    )
)
GROUP BY 1
UNION
SELECT former.url, CASE WHEN former.is_in_doubt THEN 'in doubt' ELSE 'superseded' END
FROM entries former CROSS JOIN unnest(ARRAY[former.page, split_part(former.url, '#', 1)]) AS known_as JOIN (
    SELECT id, unnest(ARRAY[page, split_part(url, '#', 1), split_part(url, '?', 1)]) AS page FROM entries WHERE is_current
) now ON now.page = known_as AND now.id <> former.id
WHERE %(by_id)s AND NOT former.is_current AND NOT former.entry ? 'superseded'
  AND strpos(former.entry ->> 'link', '#') = 0;

-- name: withdrawn
-- An entry with an anchor has no page of its own to answer 404. Where it has a link, the entries
-- beside it are known to be of its feed only if there is just one. It has not scrolled off if its feed has it under another id, or still has
-- two that are older: one may be pinned, as a podcast's trailer is. A feed may be in the order of either date.
WITH entries AS MATERIALIZED (
    SELECT url, split_part(url, '#', 1) AS page, feed_entry ->> 'title' AS title, holds,
           feed_entry ->> 'published' COLLATE "C" AS published,
           coalesce(feed_entry ->> 'updated', feed_entry ->> 'published') COLLATE "C" AS updated,
           url IN (SELECT unnest(%(current)s::text[])) AS is_current
    FROM crawl_urls
    WHERE source = %(source)s AND state <> 'unlisted' AND feed_entry ->> 'published' ~ '^\d{4}-' AND NOT feed_entry ? 'borrowed'
      AND (feed_entry ->> 'link' IS NULL OR (SELECT count(*) FROM crawl_listings WHERE source = %(source)s AND kind = 'feed') = 1)
)
SELECT url FROM entries former JOIN (
    SELECT page, (array_agg(published ORDER BY published))[2] AS published, (array_agg(updated ORDER BY updated))[2] AS updated
    FROM entries WHERE is_current GROUP BY 1
) second_oldest USING (page)
WHERE NOT is_current AND url <> page AND former.published > second_oldest.published AND former.updated > second_oldest.updated
UNION
SELECT former.url FROM entries former JOIN entries now USING (page, title, published)
WHERE now.is_current AND now.holds > 0 AND NOT former.is_current AND former.url <> page;

-- name: confirm_retired
-- The entry is withdrawn, or has a row under its new link, so the old one needs no approval. A page that takes the old link is another.
WITH pages AS (
    UPDATE crawl_urls SET feed_entry = NULL
    WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = former) FROM unnest(%(urls)s::text[]) AS former
    ))
    RETURNING id
)
UPDATE crawl_deletes SET doubtful = false WHERE source = %(source)s AND reason = 'dropped' AND page_id IN (TABLE pages);

-- name: supersede
-- The page is not asked for again on this entry's behalf, until the entry returns to its feed.
UPDATE crawl_urls SET feed_entry = feed_entry || '{"superseded": true}', next_due = NULL
WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM crawl_urls WHERE source = %(source)s AND url = former) FROM unnest(%(urls)s::text[]) AS former
));

-- name: reopen_superseded
-- The later entry has gone with the page, so the earlier one may ask for it, and find it gone too.
UPDATE crawl_urls SET feed_entry = feed_entry - 'superseded', next_due = 'epoch', vouched = false
WHERE source = %(source)s AND feed_entry ? 'superseded' AND state = 'live' AND split_part(coalesce(address COLLATE "C", url), '#', 1) IN (
    SELECT split_part(url, '#', 1) FROM crawl_urls WHERE source = %(source)s AND state = 'gone' AND NOT feed_entry ? 'superseded'
    EXCEPT SELECT split_part(unnest(%(current)s::text[]), '#', 1) COLLATE "C"
);

-- name: lend
-- An entry belongs to the page that its link redirects to, or is a copy of. There it replaces its own former version,
-- or any former entry if the link differs only by a query or a slash, and then both are read again. Not from a stored body, as two
-- readings of one answer would clash. A link that has yet to be read for its entry may no longer lead there.
WITH links AS (
    SELECT DISTINCT ON (target) ctid AS place, url, target, (feed_entry - 'relinked') || '{"borrowed": true}' AS entry, is_current
    FROM crawl_urls, LATERAL (
        SELECT coalesce(nullif(copy_of, ''), CASE WHEN holds > 0 THEN address END) COLLATE "C" AS target,
               url IN (SELECT unnest(%(current)s::text[])) AS is_current
    ) led
    WHERE source = %(source)s AND target <> url AND state = 'live' AND NOT reread
      AND feed_entry IS NOT NULL AND NOT feed_entry ?| '{superseded,borrowed}'
    ORDER BY target, is_current DESC, id DESC
), lent AS (
    SELECT l.place, l.entry, u.ctid AS borrower, NOT u.feed_entry ? 'borrowed' AS had_its_own
    FROM links l, LATERAL (SELECT ctid, feed_entry FROM crawl_urls WHERE source = %(source)s AND url = l.target LIMIT 1) u
    WHERE u.feed_entry IS NULL OR (u.feed_entry ? 'borrowed' AND u.feed_entry <> l.entry) OR (
        l.is_current AND l.target NOT IN (SELECT unnest(%(current)s::text[])) AND NOT u.feed_entry ? 'borrowed'
        AND (rtrim(split_part(l.url, '?', 1), '/') = rtrim(l.target, '/') OR EXISTS (
            SELECT FROM unnest('{id,title,published}'::text[]) AS part WHERE l.entry ->> part = u.feed_entry ->> part
        ))
    )
)
UPDATE crawl_urls u
SET feed_entry = coalesce(changed.entry, u.feed_entry), reread = u.state = 'live', priority = 0,
    wanted = coalesce(u.wanted, CASE WHEN u.state = 'live' THEN 'search' END)
FROM (SELECT borrower AS place, entry FROM lent UNION ALL SELECT place, NULL FROM lent WHERE had_its_own) changed
WHERE u.ctid = changed.place;

-- name: without_row
-- Pages that fail, or have had rows, have alerts of their own. One that is not believed gets a second visit.
SELECT state, count(*) AS entries, min(note) AS note, (array_agg(url::text ORDER BY url))[1:5] AS samples
FROM crawl_urls
WHERE source = %(source)s AND url IN (SELECT unnest(%(current)s::text[])) AND changed_at IS NULL AND holds = 0
  AND (state IN ('gone', 'skipped') OR (state = 'blank' AND strikes > 1))
GROUP BY 1;

-- name: merged
-- One address gives one row, so no clash shows between the entries whose links lead to it.
SELECT coalesce(h.address, u.copy_of) AS address FROM crawl_urls u LEFT JOIN LATERAL (
    SELECT CASE WHEN %(has_key)s THEN key END AS key, address FROM crawl_holdings WHERE page_id = u.id OFFSET 0
) h ON true
WHERE u.source = %(source)s AND u.url IN (SELECT unnest(%(current)s::text[])) AND coalesce(h.address, u.copy_of) <> ''
GROUP BY h.key, 1
HAVING count(DISTINCT u.feed_entry ->> 'title') > 1 AND count(DISTINCT u.feed_entry ->> 'id') <> 1
ORDER BY 1 LIMIT 5;

-- name: displaced
-- Another feed may still hold that entry.
SELECT url, feed_entry ->> 'displaced' FROM crawl_urls
WHERE source = %(source)s AND url IN (SELECT unnest(%(current)s::text[])) AND feed_entry ? 'displaced';
