-- The pages that `site.detail` reads. {columns} stands for those of `DetailPage`.

-- name: known
-- All of one listing at once.
SELECT {columns} FROM crawl_detail_pages WHERE source = %(source)s AND url = ANY (%(urls)s::text[]);

-- name: keep
-- Two lanes may have read one page, and the later reading stands.
INSERT INTO crawl_detail_pages AS d (source, {columns})
SELECT DISTINCT ON (url) %(source)s, * FROM unnest(
    %(url)s::text[], %(visited_at)s::timestamptz[], %(scheduled_at)s::timestamptz[], %(note)s::text[],
    %(listed_hash)s::text[], %(etag)s::text[], %(last_modified)s::text[], %(history)b::bytea[], %(address)s::text[],
    %(content_type)s::text[], %(body)b::bytea[], %(doubted_body)b::bytea[]
) AS given ({columns})
ORDER BY url, visited_at DESC
ON CONFLICT (source, url) DO UPDATE SET ({columns}) = (SELECT {columns} FROM (SELECT excluded.*) new)
WHERE d.visited_at <= excluded.visited_at;

-- name: listing
-- A listing that answers 304 is read from here, since its details may have changed.
SELECT fetched_at, content_type, body AS packed FROM crawl_pages WHERE source = %(source)s AND url = %(url)s;

-- name: drop_unused
-- One that is still listed is merely requested again.
DELETE FROM crawl_detail_pages d
WHERE source = %(source)s AND visited_at < now() - %(age)s
  AND NOT EXISTS (SELECT FROM {table} t WHERE t.is_active AND t.{link} = d.url COLLATE "default");

-- name: forget_listed
-- A record that returns to a listing counts as new, since its detail may have changed meanwhile.
UPDATE crawl_detail_pages SET listed_hash = NULL
WHERE source = %(source)s AND listed_hash IS NOT NULL AND url IN (
    SELECT t.{link} FROM crawl_deletes k JOIN {table} t ON {key_match}
    WHERE k.source = %(source)s AND NOT EXISTS (SELECT FROM crawl_holdings h WHERE (h.source, h.key) = (k.source, k.key))
);
