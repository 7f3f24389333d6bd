-- name: columns
-- From the catalog, as people may alter a table by hand.
SELECT attname AS name, format_type(atttypid, NULL) AS sql_type
FROM pg_attribute WHERE attrelid = to_regclass(%(table)s) AND attnum > 0 AND NOT attisdropped ORDER BY attnum;

-- name: narrowed
-- recrawl gives no column a precision.
SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
WHERE attrelid = to_regclass(%(table)s) AND attnum > 0 AND NOT attisdropped AND atttypmod <> -1;

-- name: would_round
-- An assignment rounds as a cast does.
SELECT {column}::text FROM {stage} WHERE {column}::{type} <> {column} LIMIT 1;

-- name: has_unique
-- The merge relies on one row for each key, whatever the index is called.
SELECT EXISTS (
    SELECT FROM pg_index i
    WHERE i.indrelid = to_regclass(%(table)s) AND i.indisunique AND i.indpred IS NULL
      AND (SELECT array_agg(attname::text ORDER BY attname::text COLLATE "C")
           FROM pg_attribute WHERE attrelid = i.indrelid AND attnum = ANY (i.indkey))
        = (SELECT array_agg(name ORDER BY name COLLATE "C") FROM unnest(%(key)s::text[]) AS name)
);

-- name: is_empty
-- Someone may have truncated the table, which voids the crawl state.
SELECT NOT EXISTS (SELECT FROM {table});

-- name: has_nothing
-- A run that leaves neither a row nor a rejected record has looked in the wrong place.
SELECT NOT EXISTS (SELECT FROM {table}) AND NOT EXISTS (SELECT FROM crawl_quarantine WHERE source = %(source)s);

-- name: create_schema
-- `table: schema.name` may name one that does not exist yet.
CREATE SCHEMA IF NOT EXISTS {schema};

-- name: create
-- A full pass moves last_seen_at on every row. With room in the page and no index on it, that is a HOT update.
CREATE TABLE {table} (
    {definitions}
    source_url        text NOT NULL,
    fetched_at        timestamptz NOT NULL,
    content_hash      text NOT NULL,
    run_id            bigint NOT NULL,
    first_seen_at     timestamptz NOT NULL,
    last_seen_at      timestamptz NOT NULL,
    last_changed_at   timestamptz NOT NULL,
    is_active         boolean NOT NULL DEFAULT true,
    deleted_at        timestamptz,
    crawl_version     numeric,
    crawl_item        text,
    crawl_listed_hash text,
    crawl_last_change text,
    PRIMARY KEY ({key})
) WITH (fillfactor = 50);

-- name: alter
-- All actions in one statement, so that readers wait only once.
ALTER TABLE {altered} {actions};

-- name: lacks_identity
-- Logical replication refuses updates to such a table. Gives the unique index that can serve, and its columns.
SELECT index.relname AS index, EXISTS (SELECT FROM pg_publication) AS may_be_published,
       ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = t.oid AND attnum = ANY (i.indkey)) AS columns
FROM pg_class t JOIN pg_index i ON i.indrelid = t.oid JOIN pg_class index ON index.oid = i.indexrelid
WHERE t.oid = to_regclass(%(table)s) AND t.relreplident = 'd' AND pg_has_role(t.relowner, 'USAGE')
  AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = t.oid AND indisprimary)
  AND i.indisunique AND i.indimmediate AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
  AND ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = t.oid AND attnum = ANY (i.indkey))
      <@ (%(key)s::text[] || 'valid_from'::text)
ORDER BY i.indexrelid LIMIT 1;

-- name: note_blockers
-- For `status`. The run forgets them once it gets through.
WITH earlier AS (DELETE FROM crawl_facts WHERE run_id = %(run_id)s AND fact = 'blocked' AND subject <> %(who)s)
INSERT INTO crawl_facts (run_id, fact, subject)
SELECT %(run_id)s, 'blocked', %(who)s WHERE %(who)s <> '' ON CONFLICT DO NOTHING;

-- name: create_history
-- Its key serves the lookup of a row's latest version.
CREATE TABLE {history} (
    {definitions}
    source_url   text NOT NULL,
    content_hash text NOT NULL,
    run_id       bigint NOT NULL,
    valid_from   timestamptz NOT NULL,
    valid_to     timestamptz,
    crawl_change text NOT NULL,
    crawl_ended  text,
    crawl_deleted_by bigint,
    PRIMARY KEY ({key}, valid_from)
);

-- name: is_indexed
-- An index that a user has made on the column serves as well.
SELECT EXISTS (
    SELECT FROM pg_index i JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, i.indkey[0])
    WHERE i.indrelid = to_regclass(%(table)s) AND i.indisvalid AND a.attname = %(column)s
);

-- name: index
-- It keeps out writers only, and the run is the one writer.
CREATE INDEX ON {indexed} ({column}) {condition};

-- name: forget_versions
-- So that older versions are accepted. Only its version shows that a row lies before cursor.start, where no
-- pass looks, so that stays, unless it is an id and the cursor is now a time.
-- Where older versions stay listed, it also stays if the newest is in quarantine, and so cannot replace them again.
UPDATE {table} t
SET crawl_listed_hash = NULL, crawl_version = CASE
    WHEN crawl_version < %(start)s::numeric AND NOT (%(dated)s AND abs(crawl_version) < 1e13) THEN crawl_version
    WHEN %(keeps_past)s AND {key_array} IN (SELECT key FROM crawl_quarantine WHERE source = %(source)s) THEN crawl_version
END
WHERE crawl_version IS NOT NULL OR crawl_listed_hash IS NOT NULL;
