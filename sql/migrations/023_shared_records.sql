-- Records that several parents list.

-- When a row's record was last met under another parent than before. A full pass that meets none clears it.
ALTER TABLE crawl_apis ADD COLUMN shared_at timestamptz;
