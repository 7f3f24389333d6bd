"""Keep PostgreSQL tables equal to web APIs and websites with the fewest requests."""

__version__ = "0.1.0"
