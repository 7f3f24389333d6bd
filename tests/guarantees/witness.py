"""Triggers that record each write to `things` and to the checkpoint, and how its run stood at that moment."""

WITNESS = r"""
CREATE TABLE witnessed (
    number bigint GENERATED ALWAYS AS IDENTITY,
    relation text, old jsonb, new jsonb, run_id bigint, status text
);
CREATE FUNCTION witness() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    writer bigint := substring(current_setting('application_name') FROM '^recrawl run (\d+)');
BEGIN
    INSERT INTO witnessed (relation, old, new, run_id, status)
    VALUES (TG_TABLE_NAME, to_jsonb(OLD), to_jsonb(NEW), writer,
            (SELECT status FROM job_runs WHERE id = writer));
    RETURN NULL;
END $$;
CREATE TRIGGER witness AFTER INSERT OR UPDATE OR DELETE ON things FOR EACH ROW EXECUTE FUNCTION witness();
CREATE TRIGGER witness AFTER INSERT OR UPDATE OR DELETE ON crawl_checkpoints
FOR EACH ROW EXECUTE FUNCTION witness();
"""

WRITES_BY_DEAD_RUNS = "SELECT run_id, status, relation FROM witnessed WHERE status IS DISTINCT FROM 'running'"

# The same to the engine as a lease that has run out.
AGE_HEARTBEAT = "UPDATE job_runs SET heartbeat_at = heartbeat_at - interval '1 day' WHERE status = 'running'"
