"""Mail waits in the database until a mail server has taken it."""

import logging
from collections.abc import Callable
from datetime import timedelta

from recrawl.alerts.model import Mail
from recrawl.source import Source
from recrawl.store.database import Database

log = logging.getLogger(__name__)

# A claim, not a row lock, so that no transaction is open while a slow server is spoken to.
CLAIM = timedelta(minutes=5)


def post(db: Database, source: str, mail: Mail) -> None:
    db.execute("alerts.post", source=source, **mail._asdict())


def unsent(db: Database, source: Source | str | None = None) -> int:
    return int(db.value("alerts.unsent", source=_name(source)))


def deliver(db: Database, send: Callable[[Mail], None], source: Source | str | None = None) -> int:
    """Send what waits, each source's mail in order, and return how many went. What fails is kept."""
    sent = last_id = 0
    while row := db.row("alerts.claim", source=_name(source), after=last_id, claim=CLAIM):
        last_id = row.id
        try:
            send(Mail(row.recipients, row.subject, row.text, row.html))
        except Exception as error:
            reason, refused = f"{type(error).__name__}: {error}".replace("\0", ""), _is_refusal(error)
            db.execute("alerts.put_back", id=row.id, error=reason, refused=refused)
            log.warning("Alert mail could not be sent, and stays in the outbox. %s", reason)
            if not refused:
                break
        except BaseException:
            db.execute("alerts.put_back", id=row.id, error="the sender was stopped", refused=False)
            raise
        else:
            db.execute("alerts.sent", id=row.id)
            sent += 1
    return sent


def _is_refusal(error: Exception) -> bool:
    """The fault is with this one mail, such as a wrong address, and others may well go through."""
    import smtplib

    return isinstance(
        error,
        smtplib.SMTPRecipientsRefused | smtplib.SMTPDataError | smtplib.SMTPNotSupportedError | UnicodeError,
    )


def _name(source: Source | str | None) -> str | None:
    return source.name if isinstance(source, Source) else source
