-- name: source
-- What decides when anything in a source is due, with the clock that those times follow.
SELECT clock_timestamp() AS now, key_columns, distrusted, last_full_at, pass_started_at
FROM crawl_sources WHERE source = %(source)s;

-- name: spelling
-- A typed key, through its columns' types and back.
SELECT {spelled_key} FROM (SELECT %(key)s::text[] AS key) k;

-- name: row
-- Values come as text, so that no number is rounded on its way to a person.
SELECT t.source_url, t.run_id, t.first_seen_at, t.last_seen_at, t.last_changed_at,
       CASE WHEN NOT t.is_active THEN coalesce(t.deleted_at, t.last_changed_at) END AS deleted_at,
       (SELECT jsonb_object_agg(f.key, left(f.value, 1000)) FROM jsonb_each_text(to_jsonb(t.*)) f) AS fields
FROM (SELECT %(key)s::text[] AS key) k JOIN {table} t ON {key_match};

-- name: quarantined
-- The entry for a key is filed under its digest.
SELECT reason, first_seen_at, left(record::text, 1000) AS record
FROM crawl_quarantine WHERE source = %(source)s AND identity = md5(%(key)s::text[]::text);

-- name: pending_delete
-- Evidence against a row that is not flagged yet.
SELECT key, reason, evidence_at, misses, held FROM crawl_deletes WHERE source = %(source)s AND key = %(key)s::text[];

-- name: past_delete
-- The evidence on which a row was flagged, or a tombstone that found no row.
SELECT key, reason, evidence_at, misses, false AS held
FROM crawl_delete_reasons WHERE source = %(source)s AND key = %(key)s::text[];

-- name: clashes
-- Where the other records with this key were read.
SELECT place, differs, seen_at FROM crawl_clashes
WHERE source = %(source)s AND key = %(key)s::text[] AND sure ORDER BY place LIMIT %(limit)s;

-- name: due_detail
-- A record whose detail lags, or was not there yet.
SELECT missing, seen_at FROM crawl_due_details WHERE source = %(source)s AND key = %(key)s::text[];

-- name: rejected_without_key
-- Such a record can be found only by a value that it holds, or by the URL that it was read from.
SELECT reason, first_seen_at, left(record::text, 1000) AS record FROM crawl_quarantine
WHERE source = %(source)s AND (source_url = %(typed)s OR key IS NULL AND EXISTS (
    SELECT FROM jsonb_path_query(record, 'strict $.**') AS found (value) WHERE btrim(value #>> '{}') = %(typed)s))
ORDER BY identity LIMIT %(limit)s;

-- name: listing
-- A sitemap or feed is no page of the frontier.
SELECT url, kind, entry_count, read_at FROM crawl_listings
WHERE source = %(source)s AND (url = ANY (%(urls)s::text[]) OR address = ANY (%(urls)s::text[])) LIMIT 1;

-- name: page
-- The first of several spellings that the frontier knows. Python has no time for '-infinity'.
SELECT id, url, address, nullif(copy_of, '') AS copy_of, depth, lastmod, read_lastmod, feed_entry IS NOT NULL AS in_feed, unlisted_at, unlinked,
       wanted, state, outcome, note, run_id, visited_at, checked_at, changed_at, strikes, vouched, learns,
       reread, suspect, history, etag, last_modified, body_size, title, holds, ignored_canonical, withholds_news,
       ARRAY(SELECT l.url FROM crawl_listings l WHERE l.id = ANY (u.listed_in) ORDER BY 1 LIMIT 5) AS listings,
       CASE WHEN next_due = '-infinity' THEN 'epoch' ELSE next_due END AS next_due,
       EXISTS (SELECT FROM crawl_deletes WHERE source = %(source)s AND page_id = u.id AND held)
       OR EXISTS (SELECT FROM crawl_quarantine WHERE page_id = u.id AND blank_fields IS NOT NULL) AS troubled
FROM crawl_urls u WHERE source = %(source)s AND url = ANY (%(urls)s::text[])
ORDER BY array_position(%(urls)s::text[], url::text) LIMIT 1;

-- name: url_redirecting_to
-- Reads the source's whole frontier, so it is the last resort.
SELECT url FROM crawl_urls WHERE source = %(source)s AND address = %(url)s LIMIT 1;

-- name: stored_page
-- For its title.
SELECT body, content_type FROM crawl_pages WHERE source = %(source)s AND url = %(url)s;

-- name: page_keys
-- The records that a page holds.
SELECT key FROM crawl_holdings WHERE page_id = %(page_id)s ORDER BY key LIMIT %(limit)s;

-- name: page_quarantined
-- The records from a page that were rejected.
SELECT reason, first_seen_at, left(record::text, 1000) AS record
FROM crawl_quarantine WHERE source = %(source)s AND page_id = %(page_id)s ORDER BY identity LIMIT %(limit)s;

-- name: page_deletes
-- The rows that this page has given evidence against.
SELECT key, reason, evidence_at, misses, held
FROM crawl_deletes WHERE source = %(source)s AND page_id = %(page_id)s ORDER BY held DESC, key LIMIT %(limit)s;
