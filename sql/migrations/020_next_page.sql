-- Where the list on this page goes on, as of the last body that was believed.
ALTER TABLE crawl_urls ADD next_page text COLLATE "C";
