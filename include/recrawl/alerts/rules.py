"""Every rule, applied to one run."""

from recrawl.alerts import change, faults, layers
from recrawl.alerts.model import Alert, Case, Clear

# The gravest first: mail lists problems in this order.
RULES = (
    faults.run_failed,
    faults.noted_problems,
    faults.invalid_share_high,
    faults.errors_high,
    faults.rate_limited,
    layers.suppression_dropped,
    layers.lastmod_noisy,
    change.fetched_share_high,
    change.gone_quiet,
)
# The rules that say "unusual" rather than "wrong", so that what they found may be the new normal.
ACCEPTABLE = (
    "suppression_dropped",
    "lastmod_noisy",
    "fetched_share_high",
    "gone_quiet",
    "errors_high",
    "rate_limited",
)


def judge(case: Case) -> tuple[list[Alert], list[Clear]]:
    """The alerts that fire in the run, and the open problems that it shows to be over."""
    verdicts = [verdict for rule in RULES for verdict in rule(case)]
    return (
        [verdict for verdict in verdicts if isinstance(verdict, Alert)],
        [verdict for verdict in verdicts if isinstance(verdict, Clear) and verdict in case.open],
    )
