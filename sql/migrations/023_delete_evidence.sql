-- What a delete needs to know where records are shared between listings, or are read out of order.

-- When a row's record was last met under another parent than before. A full pass that meets none clears it.
ALTER TABLE crawl_apis ADD COLUMN shared_at timestamptz;

-- The value of `each` whose listing had the tombstone, where that speaks for this listing alone.
ALTER TABLE crawl_deletes ADD COLUMN item text;

-- A tombstone's version, for a record that has no row to keep it.
ALTER TABLE crawl_delete_reasons ADD COLUMN version numeric;
