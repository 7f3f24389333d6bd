"""Websites: find their pages, decide which to visit, and load what they hold."""
