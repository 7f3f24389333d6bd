"""API sources: plan slices, read their listings, load the records."""
