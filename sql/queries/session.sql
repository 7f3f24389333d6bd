-- name: configure
-- Keys are compared as text, so their spelling must not follow the role's settings. The fence needs
-- READ COMMITTED. JIT costs more than any batch.
SELECT set_config('TimeZone', 'UTC', false),
       set_config('DateStyle', 'ISO, YMD', false),
       set_config('extra_float_digits', '1', false),
       set_config('default_transaction_isolation', 'read committed', false),
       set_config('jit', 'off', false),
       set_config('random_page_cost', '1.1', false),
       set_config('work_mem', '32MB', false),
       set_config('client_min_messages', 'warning', false);

-- name: now
SELECT clock_timestamp();

-- name: join_run
-- The name lets a takeover end this run's connections; the timeout frees the lock of a frozen client.
SELECT set_config('application_name', 'recrawl run ' || %(run_id)s || ' ' || current_schema(), false),
       set_config('idle_in_transaction_session_timeout', %(timeout_ms)s::text, false);

-- name: expire_when_idle
-- A frozen process must not keep a host's slots. The setting exists from PostgreSQL 14.
SELECT set_config(name, %(timeout_ms)s::text, false) FROM pg_settings WHERE name = 'idle_session_timeout';

-- name: commit_lazily
-- For batches. A crash may lose the last ones, with their progress; the run's commit flushes them all.
SELECT set_config('synchronous_commit', 'off', true);

-- name: analyze
ANALYZE (SKIP_LOCKED) {analyzed} (source);
