-- The canonical link that this page's last reading ignored, because it led to no row.
ALTER TABLE crawl_urls ADD ignored_canonical text COLLATE "C";
