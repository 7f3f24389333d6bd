"""Send the outbox through the mail server that Airflow's `smtp_default` would use."""

import json
import logging
import os
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from recrawl.alerts import Mail, deliver, unsent
from recrawl.errors import UsageError
from recrawl.store.database import Database
from recrawl.wording import count

log = logging.getLogger(__name__)

VARIABLE = "AIRFLOW_CONN_SMTP_DEFAULT"
EXAMPLE = "smtp://login:password@mail.example.com:587?disable_ssl=true&from_email=recrawl@example.com"


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    sender: str
    login: str | None
    password: str | None = field(repr=False)
    ssl: bool  # TLS from the first byte
    starttls: bool
    timeout: float

    def send(self, mail: Mail) -> None:
        import smtplib
        import ssl
        from email.message import EmailMessage
        from email.policy import SMTP
        from email.utils import formatdate, make_msgid, parseaddr

        message = EmailMessage(SMTP.clone(cte_type="7bit"))
        message["From"], message["To"], message["Subject"] = self.sender, ", ".join(mail.to), mail.subject
        message["Date"] = formatdate()
        message["Message-ID"] = make_msgid(domain=parseaddr(self.sender)[1].rpartition("@")[2])
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(mail.text)
        message.add_alternative(mail.html, subtype="html")
        if self.ssl:
            context = ssl.create_default_context()
            client: smtplib.SMTP = smtplib.SMTP_SSL(
                self.host, self.port, timeout=self.timeout, context=context
            )
        else:
            client = smtplib.SMTP(self.host, self.port, timeout=self.timeout)
        with client:
            if self.starttls:
                client.starttls(context=ssl.create_default_context())
            if self.login and self.password:
                client.login(self.login, self.password)
            if refused := client.send_message(message):
                log.warning("The mail server refused these recipients: %s", ", ".join(refused))


def read_server(text: str) -> MailServer:
    """From an Airflow connection, as a URI or as JSON."""
    try:
        given = _from_json(text) if text.startswith("{") else _from_uri(text)
        extra = given["extra"]
        use_ssl = not _is_set(extra.get("disable_ssl"))
        server = MailServer(
            host=given.get("host") or "",
            port=int(given.get("port") or 0),  # smtplib reads 0 as the protocol's own port
            sender=extra.get("from_email") or given.get("login") or "",
            login=given.get("login"),
            password=given.get("password"),
            ssl=use_ssl,
            starttls=not use_ssl and not _is_set(extra.get("disable_tls")),
            timeout=float(extra.get("timeout") or 30),
        )
    except (ValueError, TypeError, AttributeError):
        # The parsers' own messages may quote the password.
        raise UsageError(f"{VARIABLE} is neither JSON nor a URI such as {EXAMPLE}") from None
    if not server.host or "@" not in server.sender:
        raise UsageError(f"{VARIABLE} needs {'a from_email' if server.host else 'a host'}, as in {EXAMPLE}")
    return server


def send_waiting(db: Database, source: str | None = None) -> tuple[int, int]:
    """How many mails went, and how many still wait. Trouble with mail is logged, never raised."""
    waiting = unsent(db, source)
    if not waiting:
        return 0, 0
    try:
        text = os.environ.get(VARIABLE, "").strip()
        if not text:
            raise UsageError(f"{VARIABLE} is not set")
        sent = deliver(db, read_server(text).send, source)
    except UsageError as error:
        log.warning("%s left in the outbox: %s", count(waiting, "alert mail"), error)
        return 0, waiting
    if sent:
        log.info("Sent %s.", count(sent, "alert mail"))
    return sent, unsent(db, source)


def _from_json(text: str) -> dict[str, Any]:
    given: dict[str, Any] = json.loads(text)
    extra = given.get("extra") or {}
    return given | {"extra": json.loads(extra) if isinstance(extra, str) else extra}


def _from_uri(text: str) -> dict[str, Any]:
    uri = urlsplit(text)
    extra = dict(parse_qsl(uri.query))
    return {
        "host": uri.hostname,
        "port": uri.port,
        "login": unquote(uri.username or ""),
        "password": unquote(uri.password or ""),
        "extra": extra | json.loads(extra.get("__extra__", "{}")),
    }


def _is_set(flag: object) -> bool:
    return str(flag).lower() in ("true", "1", "yes", "on")
