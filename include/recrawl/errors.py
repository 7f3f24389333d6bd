"""The errors that are shown to people as a message, with no traceback."""


class RecrawlError(Exception):
    """Something went wrong, and the message names the cause."""


class UsageError(RecrawlError):
    """A source file, a parameter or a flag is wrong: trying again cannot help."""
