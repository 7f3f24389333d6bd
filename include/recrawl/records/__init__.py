"""Raw records and pages in, typed and validated rows out: pure functions, no network and no database."""
