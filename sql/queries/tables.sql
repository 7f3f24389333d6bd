-- name: columns
SELECT attname AS name, format_type(atttypid, NULL) AS sql_type
FROM pg_attribute WHERE attrelid = to_regclass(%(table)s) AND attnum > 0 AND NOT attisdropped;

-- name: has_unique
SELECT EXISTS (
    SELECT FROM pg_index i
    WHERE i.indrelid = to_regclass(%(table)s) AND i.indisunique AND i.indpred IS NULL
      AND (SELECT array_agg(attname::text ORDER BY attname::text COLLATE "C")
           FROM pg_attribute WHERE attrelid = i.indrelid AND attnum = ANY (i.indkey))
        = (SELECT array_agg(name ORDER BY name COLLATE "C") FROM unnest(%(key)s::text[]) AS name)
);

-- name: is_empty
SELECT NOT EXISTS (SELECT FROM {table});

-- name: has_nothing
SELECT NOT EXISTS (SELECT FROM {table}) AND NOT EXISTS (SELECT FROM crawl_quarantine WHERE source = %(source)s);

-- name: create_schema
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
    UNIQUE ({key})
) WITH (fillfactor = 50);

-- name: add_column
ALTER TABLE {altered} ADD COLUMN {definition};

-- name: create_history
CREATE TABLE {history} (
    {definitions}
    source_url   text NOT NULL,
    content_hash text NOT NULL,
    run_id       bigint NOT NULL,
    valid_from   timestamptz NOT NULL,
    valid_to     timestamptz,
    crawl_change text NOT NULL,
    crawl_ended  text,
    UNIQUE ({key}, valid_from)
);

-- name: forget_versions
UPDATE {table} SET crawl_version = NULL, crawl_listed_hash = NULL
WHERE crawl_version IS NOT NULL OR crawl_listed_hash IS NOT NULL;

-- name: forget_listed_hashes
UPDATE {table} SET crawl_listed_hash = NULL WHERE crawl_listed_hash IS NOT NULL;

-- name: values_of
-- For `each`: another source's active rows.
SELECT DISTINCT {column}::text FROM {other} WHERE is_active AND {column} IS NOT NULL ORDER BY 1;
