-- The links that a page-wide nofollow keeps from being followed, on a seed or a page whose links were followed before.
ALTER TABLE crawl_urls
    ADD withheld bytea,
    ADD withholds_news boolean NOT NULL DEFAULT false;  -- until a commit finds that all of them are known
