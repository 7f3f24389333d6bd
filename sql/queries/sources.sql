-- name: get
-- A source's whole row, from which `SourceState` takes what it needs.
SELECT * FROM crawl_sources WHERE source = %(source)s;

-- name: place
-- Where the file's table is or would be, and which source owns it.
SELECT p.schema, to_regnamespace(quote_ident(p.schema)) IS NOT NULL AS schema_exists,
       (SELECT source FROM crawl_sources WHERE table_schema = p.schema AND table_name = %(name)s) AS owner
FROM (SELECT coalesce(%(schema)s::text, current_schema()) AS schema) p;

-- name: register
-- A new or emptied table's history has to catch up, so keeps_history starts as false.
INSERT INTO crawl_sources (source, table_schema, table_name, key_fields, key_columns, root)
VALUES (%(source)s, %(schema)s, %(name)s, %(key_fields)s::text[], %(key_columns)s::text[], %(root)s)
ON CONFLICT (source) DO UPDATE
SET root = excluded.root, table_schema = excluded.table_schema, table_name = excluded.table_name,
    key_fields = excluded.key_fields, key_columns = excluded.key_columns, keeps_history = false;

-- name: set_fingerprints
-- The next run finds edits by comparing its file with these.
UPDATE crawl_sources
SET extraction = %(extraction)s, listing = %(listing)s, revisits = %(revisits)s, keeps_history = %(history)s,
    settings = %(settings)s::jsonb
WHERE source = %(source)s;

-- name: add_settings
-- The others stay as the run's start has left them.
UPDATE crawl_sources SET settings = settings || %(settings)s::jsonb WHERE source = %(source)s;

-- name: column_numbers
-- A column that is dropped and added again has a new number, and no values. One that gets a precision may lose digits.
SELECT attname, concat_ws(' ', attnum, nullif(atttypmod, -1)) FROM pg_attribute
WHERE attrelid = to_regclass(%(table)s) AND attname = ANY (%(names)s::text[]);

-- name: rows_holding
-- Between passes, only the run's own rows are searched.
SELECT count(*) FROM {table}
WHERE is_active AND (%(of_any_run)s OR run_id = %(run_id)s) AND ROW({columns} NULL)::text ~ %(pattern)s;

-- name: forget_answers
-- The site is now asked in another way, so neither a validator nor a stored page stands for its answer.
WITH details AS (UPDATE crawl_detail_pages SET listed_hash = NULL, etag = NULL, last_modified = NULL WHERE source = %(source)s)
UPDATE crawl_urls SET checked_at = NULL, etag = NULL, last_modified = NULL, body_hash = NULL
WHERE source = %(source)s AND checked_at IS NOT NULL;

-- name: owe_full_pass
-- An open pass or backfill was planned from another version of the file, so it ends too.
UPDATE crawl_sources SET last_full_at = NULL, pass_started_at = NULL, backfill_range = NULL
WHERE source = %(source)s;

-- name: open_pass
-- A pass may take several runs, and judges absence by when it began.
UPDATE crawl_sources SET pass_started_at = %(at)s, pass_by_hand = %(by_hand)s WHERE source = %(source)s;

-- name: close_pass
-- The next pass is due `full_pass` after this time.
UPDATE crawl_sources SET pass_started_at = NULL, last_full_at = %(at)s WHERE source = %(source)s;

-- name: open_backfill
-- A backfill that is given the same range again goes on where it stopped.
UPDATE crawl_sources SET backfill_range = %(range)s, backfill_started_at = %(at)s WHERE source = %(source)s;

-- name: close_backfill
-- After this, the same range is read afresh.
UPDATE crawl_sources SET backfill_range = NULL WHERE source = %(source)s;

-- name: add_active
-- Counting the table after every batch would cost a scan.
UPDATE crawl_sources SET active_rows = active_rows + %(rows)s WHERE source = %(source)s;

-- name: recount
-- For when someone may have added or removed rows by hand.
UPDATE crawl_sources SET active_rows = (SELECT count(*) FROM {table} WHERE is_active) WHERE source = %(source)s;

-- name: set_fill
-- The baseline against which the next run judges an empty field.
UPDATE crawl_sources SET fill = %(fill)s::jsonb WHERE source = %(source)s;

-- name: distrust
-- The full pass that this owes is the repair.
UPDATE crawl_sources
SET distrusted = distrusted || %(signal)s::text, last_full_at = NULL, pass_started_at = NULL
WHERE source = %(source)s AND %(signal)s <> ALL (distrusted);

-- name: trust
-- `reset --trust`: lastmod has to prove itself anew.
UPDATE crawl_sources SET distrusted = '{}', lastmod_confirmed = 0, session_parameters = '{}' WHERE source = %(source)s;

-- name: confirm_lastmod
-- Audits are denser until enough of them have found lastmod truthful.
UPDATE crawl_sources SET lastmod_confirmed = lastmod_confirmed + %(audits)s WHERE source = %(source)s;

-- name: checkpoint
-- People may set it by hand, so each run reads it afresh.
SELECT watermark, last_successful_id FROM crawl_checkpoints WHERE source = %(source)s;

-- name: advance_checkpoint
-- greatest() ignores nulls, and the watermark never goes back.
INSERT INTO crawl_checkpoints AS c (source, last_run_at, watermark, last_successful_id)
VALUES (%(source)s, %(last_run_at)s, %(watermark)s, %(last_successful_id)s)
ON CONFLICT (source) DO UPDATE
SET last_run_at = greatest(c.last_run_at, excluded.last_run_at),
    watermark = greatest(c.watermark, excluded.watermark),
    last_successful_id = greatest(c.last_successful_id, excluded.last_successful_id);

-- name: forget
-- All crawl state. Rows, their history, stored pages and the record of runs stay, as does which page holds
-- which row: without that, a page that went away meanwhile would leave its row active for ever. So does
-- how often the rows' fields are filled, or a redesign could empty them unnoticed, and so do a page's links,
-- or nothing would show that a page which is refused used to lead to others. A sync token stays until the next pass has
-- taken the tombstones that it leads to. Those that wait stay too, where absence flags nothing.
WITH checkpoint AS (DELETE FROM crawl_checkpoints WHERE source = %(source)s),
     cursors AS (DELETE FROM crawl_cursors WHERE source = %(source)s AND sync_token IS NULL),
     slices AS (DELETE FROM crawl_slices WHERE source = %(source)s),
     outdated AS (DELETE FROM crawl_outdated WHERE source = %(source)s),
     deletes AS (
         DELETE FROM crawl_deletes WHERE source = %(source)s AND (reason = 'absent' OR (reason = 'tombstone' AND NOT %(append_only)s))
     ),
     clashes AS (DELETE FROM crawl_clashes WHERE source = %(source)s),
     quarantine AS (DELETE FROM crawl_quarantine WHERE source = %(source)s),
     detail_pages AS (
         UPDATE crawl_detail_pages SET listed_hash = NULL, etag = NULL, last_modified = NULL, history = NULL
         WHERE source = %(source)s
     ),
     listings AS (
         UPDATE crawl_listings SET etag = NULL, last_modified = NULL, body_hash = NULL WHERE source = %(source)s
     ),
     urls AS (
         UPDATE crawl_urls
         SET checked_at = NULL, etag = NULL, last_modified = NULL,
             history = NULL, strikes = 0, reread = true, suspect = false
         WHERE source = %(source)s
     )
UPDATE crawl_sources
SET pass_started_at = NULL, last_full_at = NULL, backfill_range = NULL, distrusted = '{}', lastmod_confirmed = 0
WHERE source = %(source)s;

-- name: forget_keys
-- For a table that is new or empty, whose key may be another one. How often fields are filled stays, as it is of the records.
WITH holdings AS (DELETE FROM crawl_holdings WHERE source = %(source)s),
     urls AS (UPDATE crawl_urls SET holds = 0, records_hash = NULL WHERE source = %(source)s AND holds > 0)
DELETE FROM crawl_deletes WHERE source = %(source)s;
