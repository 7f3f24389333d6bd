-- Where a temporary redirect led for the body that was last believed. Its relative links start from there.
ALTER TABLE crawl_urls ADD COLUMN landed text;

-- The earliest `cursor.start` that runs have had, from the last complete pass on, or 0 without a cursor.
ALTER TABLE crawl_apis ADD COLUMN read_from numeric;

-- When an edit moved the start past rows that have no version. Those that no run has met since may be older, or deleted.
ALTER TABLE crawl_apis ADD COLUMN narrowed_at timestamptz;
