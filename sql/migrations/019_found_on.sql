-- The page whose link brought this one. It tells which seed a page belongs to once no link leads to it.
ALTER TABLE crawl_urls ADD found_on integer;
