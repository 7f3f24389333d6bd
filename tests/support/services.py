"""What the stand-ins for public APIs share."""

import base64
import json
from datetime import UTC, datetime, timedelta

SECRET = "0f3a9c71d2b84e65a1c07b9e5d3f2a68c4e1b7d0"


def ago(**span):
    return datetime.now(UTC).replace(microsecond=0) - timedelta(**span)


def zulu(moment):
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def opaque(state):
    """A page token that carries its query, with the `=` and `/` that must survive a URL."""
    return base64.b64encode(json.dumps(state).encode()).decode() + "/="


def opened(token):
    return json.loads(base64.b64decode(token.removesuffix("/=")))
