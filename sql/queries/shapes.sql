-- name: get
-- A source that has never run has no row, and no learned column.
SELECT version, learned, declared, met, surveyed, respelled FROM crawl_shapes WHERE source = %(source)s;

-- name: version
-- Asked behind the fence by every batch, as another worker may have changed the table.
SELECT version FROM crawl_shapes WHERE source = %(source)s;

-- name: keep
-- In the transaction that alters the tables, so that the two always agree.
INSERT INTO crawl_shapes AS s (source, version, learned, declared, respelled)
VALUES (%(source)s, %(version)s, %(learned)s, %(declared)s, %(respelled)s)
ON CONFLICT (source) DO UPDATE
SET (version, learned, declared, respelled)
  = (excluded.version, excluded.learned, excluded.declared, s.respelled OR excluded.respelled);

-- name: ownerless
-- Their sources have given up their tables.
SELECT source, learned FROM crawl_shapes s WHERE NOT EXISTS (SELECT FROM crawl_sources WHERE source = s.source);

-- name: inherit
-- A run that found the table still owned may have left an empty shape.
WITH former AS (DELETE FROM crawl_shapes WHERE source = %(former)s RETURNING version, learned, declared)
INSERT INTO crawl_shapes AS s (source, version, learned, declared) SELECT %(source)s, * FROM former
ON CONFLICT (source) DO UPDATE
SET (version, learned, declared) = (s.version + excluded.version, excluded.learned, excluded.declared);

-- name: take_respelled
-- The run that takes it plans the new reading in the same transaction.
UPDATE crawl_shapes SET respelled = false WHERE source = %(source)s AND respelled;

-- name: meet
-- Behind the fence, so that of all lanes only one tells of a field.
UPDATE crawl_shapes SET met = met || %(paths)s::text[] WHERE source = %(source)s;

-- name: end_survey
-- From now on, a field that was never met is new.
UPDATE crawl_shapes SET surveyed = true WHERE source = %(source)s AND NOT surveyed;

-- name: start_fill
-- The stored rows lack a new field, so it must not be taken for one that nearly always has a value.
UPDATE crawl_sources
SET fill = fill || (
    SELECT jsonb_object_agg(name, jsonb_build_array(active_rows, 0)) FROM unnest(%(names)s::text[]) AS name
)
WHERE source = %(source)s;
