-- name: exists
SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'crawl_migrations';

-- name: lock
-- Two first runs may start at once.
SELECT pg_advisory_xact_lock(hashtextextended('recrawl migrations', 0));

-- name: create
CREATE TABLE IF NOT EXISTS crawl_migrations (
    name       text PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
);

-- name: applied
SELECT name FROM crawl_migrations;

-- name: record
INSERT INTO crawl_migrations (name) VALUES (%(name)s);
