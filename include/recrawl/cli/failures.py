"""Which errors are told in a line, and with what exit status."""

from recrawl.errors import RecrawlError, UsageError

FAILED = 1
BAD_USAGE = 2
LOCKED = 75  # EX_TEMPFAIL


def describe(error: BaseException) -> str | None:
    """None for a fault in the program, which deserves its traceback."""
    if isinstance(error, RecrawlError | OSError):
        return str(error)
    from recrawl.store.database import DatabaseError

    return f"the database says: {str(error).strip()}" if isinstance(error, DatabaseError) else None


def exit_status(error: BaseException) -> int:
    if isinstance(error, UsageError):
        return BAD_USAGE
    from recrawl.store.runs import LockHeld

    return LOCKED if isinstance(error, LockHeld) else FAILED
