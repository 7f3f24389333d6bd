"""A polite HTTP client that stays in scope and keeps secrets to itself."""
