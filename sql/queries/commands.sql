-- name: run_of_window
-- An interrupted `recrawl run` never learns its run's id from the engine.
SELECT max(id) FROM job_runs WHERE source = %(source)s AND schedule_window = %(window)s;
