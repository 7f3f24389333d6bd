-- Where a temporary redirect led for the body that was last believed. Its relative links start from there.
ALTER TABLE crawl_urls ADD COLUMN landed text;
