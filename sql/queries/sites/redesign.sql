-- What `repair` learns from, and what follows a correction of the selectors.

-- name: pages
-- Some pages whose rows were held back, or some of the others. The choice is arbitrary, but the same each time.
SELECT u.url, coalesce(u.address, u.url) AS address, coalesce(p.doubted_type, p.content_type) AS content_type,
       coalesce(p.doubted_body, p.body) AS body
FROM (
    SELECT url, address FROM crawl_urls
    WHERE source = %(source)s AND state IN ('live', 'blank') AND changed_at IS NOT NULL AND copy_of IS NULL
      AND (state = 'blank' OR id IN (SELECT page_id FROM crawl_quarantine WHERE source = %(source)s AND page_id IS NOT NULL))
          = %(troubled)s
    ORDER BY md5(url) LIMIT %(most)s
) u JOIN crawl_pages p ON p.source = %(source)s AND p.url = u.url COLLATE "default"
ORDER BY md5(u.url);

-- name: details
-- The same for the pages of `site.detail`, whose records are quarantined under the listing's name.
SELECT url, url AS address, content_type, coalesce(doubted_body, body) AS body FROM crawl_detail_pages
WHERE source = %(source)s AND body IS NOT NULL AND (doubted_body IS NOT NULL OR url COLLATE "default" IN (
    SELECT {place} FROM crawl_quarantine k JOIN {table} t ON {key_match} WHERE k.source = %(source)s AND {place} IS NOT NULL
)) = %(troubled)s
ORDER BY md5(url) LIMIT %(most)s;

-- name: rows
-- As JSON, so that a field that the table lacks is simply absent.
SELECT {place} AS address, to_jsonb(t.*)::text AS row FROM {table} t
WHERE t.is_active AND {place} = ANY (%(addresses)s::text[]) ORDER BY {key} LIMIT %(most)s;

-- name: is_suspected
-- Whether some row is kept as it was because its page no longer shows it, or a part of it. An invalid value is still shown.
SELECT EXISTS (SELECT FROM crawl_urls WHERE source = %(source)s AND holds > 0 AND state = 'blank')
    OR EXISTS (SELECT FROM crawl_holdings WHERE source = %(source)s AND NOT named)
    OR EXISTS (SELECT FROM crawl_detail_pages WHERE source = %(source)s AND body IS NOT NULL AND doubted_body IS NOT NULL)
    OR EXISTS (
        SELECT FROM crawl_quarantine k WHERE source = %(source)s AND (
            blank_fields IS NOT NULL
            OR (strpos(reason, %(not_found)s) > 0 AND EXISTS (SELECT FROM {table} t WHERE {key_match} AND t.is_active))
        )
    );

-- name: ask_again
-- A body from before the redesign must not go through the new selectors. One whose record is parked has the new design.
WITH details AS (UPDATE crawl_detail_pages SET listed_hash = NULL WHERE source = %(source)s)
UPDATE crawl_urls SET next_due = 'epoch', vouched = false
WHERE source = %(source)s AND state IN ('live', 'blank') AND (feed_entry ? 'superseded') IS NOT TRUE AND (state = 'blank' OR id NOT IN (
    SELECT page_id FROM crawl_quarantine WHERE source = %(source)s AND blank_fields IS NOT NULL AND page_id IS NOT NULL
));
