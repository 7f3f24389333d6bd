"""Judge runs, keep track of problems, and tell people when one starts or clears."""

from recrawl.alerts.ledger import accept, alerts_of, check_staleness, prune_alerts, review
from recrawl.alerts.model import Alert, Mail
from recrawl.alerts.outbox import deliver, unsent

__all__ = [
    "Alert",
    "Mail",
    "accept",
    "alerts_of",
    "check_staleness",
    "deliver",
    "prune_alerts",
    "review",
    "unsent",
]
