-- Records that share a key with a different one. records/clashes.py decides which collisions those are.

-- name: collision
-- A staged row `s` against the row `t` that has its key: the fields in which they differ, and where each was read.
jsonb_build_array(
    {staged_key_array},
    ARRAY(
        SELECT name FROM jsonb_each(to_jsonb(s.*)) ours (name, value)
        JOIN jsonb_each(to_jsonb(t.*)) theirs (name, value) USING (name)
        WHERE name = ANY (%(compared)s::text[]) AND ours.value <> theirs.value
    ),
    jsonb_build_array(s.crawl_item, s.source_url, s.fetched_at, s.crawl_version, s.content_hash),
    jsonb_build_array(t.crawl_item, t.source_url, t.last_seen_at, t.crawl_version, t.content_hash)
)

-- name: in_stage
-- The staged rows that the merge passes over: each against the newest with its key, or NULL if they agree.
WITH newest AS (SELECT *, fetched_at AS last_seen_at FROM ({staged}) n)
SELECT CASE WHEN s.content_hash <> t.content_hash THEN {collision} END, count(*)
FROM crawl_stage s JOIN newest t ON {staged_match} GROUP BY 1;

-- name: earlier
-- What is noted already against these keys, by their position in the list.
SELECT k.position, CASE WHEN c.run_id = %(run_id)s THEN c.met ELSE '{}' END, c.place, c.content_hash, c.seen_at, c.sure
FROM jsonb_to_recordset(%(records)s::jsonb) AS k (position integer, key text[])
JOIN crawl_clashes c ON c.source = %(source)s AND c.key = {spelled_key};

-- name: add
-- One entry for each key and place is enough to keep the alert open, and to know when it is over.
INSERT INTO crawl_clashes AS c (source, key, place, within, content_hash, met, differs, sure, seen_at, run_id)
SELECT DISTINCT ON (2, 3) %(source)s, {spelled_key}, place, within, content_hash, met, differs, sure, seen_at, %(run_id)s
FROM jsonb_to_recordset(%(records)s::jsonb) AS k (
    key text[], place text, within boolean, content_hash text, met text[], differs text[], sure boolean, seen_at timestamptz
)
ORDER BY 2, 3, sure DESC, seen_at DESC
ON CONFLICT (source, key, place) DO UPDATE
SET (within, content_hash, met, differs, sure, seen_at, run_id)
  = (c.within OR excluded.within, excluded.content_hash, excluded.met, excluded.differs, c.sure OR excluded.sure,
     greatest(c.seen_at, excluded.seen_at), excluded.run_id);

-- name: confirm
-- An edit cannot explain an older version that is still listed when the listing is read again.
UPDATE crawl_clashes SET sure = true WHERE source = %(source)s AND place = %(place)s AND within AND run_id = %(run_id)s;

-- name: drop_superseded
-- A page that is read again has said anew what it holds. An API's `each` value has if it now agrees with the row.
DELETE FROM crawl_clashes c USING crawl_stage s
WHERE EXISTS (SELECT FROM crawl_clashes WHERE source = %(source)s)
  AND c.source = %(source)s AND c.key = {staged_key_array} AND c.seen_at < s.fetched_at
  AND CASE WHEN %(by_url)s THEN c.place = s.source_url
           ELSE c.place = coalesce(s.crawl_item, '') AND NOT c.within
                AND EXISTS (SELECT FROM {table} t WHERE {staged_match} AND t.content_hash = s.content_hash) END;

-- name: drop_over
-- A clash is over when its row is gone or agrees, its page lets go of the key, or a whole pass has not met
-- both records, though it asked for them. An older record with another identity stays shut out by the row of one that is deleted.
DELETE FROM crawl_clashes k
WHERE k.source = %(source)s AND (
    NOT EXISTS (
        SELECT FROM {table} t WHERE {key_match} AND (t.is_active OR k.differs && %(identities)s::text[])
                                AND (k.within OR t.content_hash <> k.content_hash)
    )
    OR CASE WHEN %(by_url)s THEN NOT EXISTS (
        SELECT FROM crawl_holdings h WHERE (h.source, h.key, h.address) = (k.source, k.key, k.place)
    ) ELSE %(began)s::timestamptz IS NOT NULL AND NOT EXISTS (
        SELECT FROM {table} t WHERE {key_match} AND t.crawl_version < %(start)s::numeric AND t.last_seen_at < %(began)s
    ) AND least(
        k.seen_at,
        (SELECT last_seen_at FROM {table} t WHERE {key_match} AND k.within AND NOT k.differs && %(identities)s::text[])
    ) < coalesce(
        (SELECT read_at FROM crawl_cursors c WHERE c.source = k.source AND c.item = k.place), %(began)s
    ) END
);

-- name: drop_unmet
-- These listings were read whole, and no longer hold the record: it has moved.
DELETE FROM crawl_clashes
WHERE source = %(source)s AND NOT within AND seen_at < %(began)s AND place IN (SELECT unnest(%(items)s::text[]));

-- name: ask_pages
-- Only the page whose record was displaced can say whether that record was edited or is another one.
UPDATE crawl_urls SET wanted = 'search', priority = 0, reread = true, next_due = 'epoch', vouched = false
WHERE source = %(source)s AND state = 'live' AND strikes = 0 AND id = ANY (ARRAY(
    SELECT h.page_id FROM crawl_clashes c JOIN crawl_holdings h ON (h.source, h.key, h.address) = (c.source, c.key, c.place)
    WHERE c.source = %(source)s AND NOT c.sure
));

-- name: standing
-- What the alert says: how many keys, the fields in which every pair differs, and samples.
WITH sure AS (SELECT * FROM crawl_clashes WHERE source = %(source)s AND sure)
SELECT count(DISTINCT key) AS keys, count(*) FILTER (WHERE run_id = %(run_id)s) AS found_now,
       bool_or(within) IS TRUE AS within,
       ARRAY(
           SELECT name FROM sure, unnest(differs) AS name GROUP BY 1 HAVING count(*) = (SELECT count(*) FROM sure)
       ) AS always_differ,
       ARRAY(
           SELECT array_to_string(key, ', ') || CASE WHEN place <> '' THEN ' (' || place || ')' ELSE '' END
                  || ': ' || array_to_string(differs[1:5], ', ')
           FROM sure ORDER BY key, place LIMIT 5
       ) AS samples
FROM sure;

-- name: forget
-- They were found with other fields, or among other records.
DELETE FROM crawl_clashes WHERE source = %(source)s;
