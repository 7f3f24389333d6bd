"""Help with writing a source file: draft it, check it, and see what it would load."""
