-- Failing pages that somebody has accepted.

-- name: accept
-- An acceptance is for the pages that fail at that time, and must not hide those that fail later.
UPDATE crawl_alerts SET baseline = baseline || jsonb_build_object(
    'pages', ARRAY(SELECT id FROM crawl_urls WHERE source = %(source)s AND outcome = 'failed')
)
WHERE source = %(source)s AND rule = 'errors_high' AND cleared_at IS NULL;

-- name: accepted
-- It ends for a page once that has been read. One that names no pages is for all that were known then.
WITH latest AS (
    SELECT cleared_at, baseline -> 'pages' AS pages FROM crawl_alerts
    WHERE source = %(source)s AND rule = 'errors_high' AND accepted ORDER BY id DESC LIMIT 1
)
SELECT url FROM crawl_urls, latest
WHERE source = %(source)s AND outcome = 'failed' AND (checked_at > cleared_at) IS NOT TRUE
  AND CASE WHEN pages IS NULL THEN found_at < cleared_at
           ELSE id IN (SELECT jsonb_array_elements_text(pages)::bigint FROM latest) END;
