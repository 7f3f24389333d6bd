"""Takes a guarantee's mechanism out of the engine, from the outside, to show that a test depends on it."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from recrawl.sites.listings.reader import read_listing
from recrawl.store import queries
from recrawl.store.session import Session


class OutOfDate(Exception):
    """The engine no longer has what was to be taken out. No test may mistake this for a broken guarantee."""


@contextmanager
def altered(name, old=None, new="SELECT"):
    """Replace a piece of a named query, or all of it."""
    file, _, entry = name.partition(".")
    named = queries._queries_in(file)
    if entry not in named or (old and old not in named[entry]):
        raise OutOfDate(f"the query {name} has no {old or 'text'}")
    with patch.dict(named, {entry: named[entry].replace(old, new) if old else new}):
        yield


def answering(target, value=None):
    return patch(target, lambda *_, **__: value)


_fenced = Session.fenced


@contextmanager
def _fenced_in_autocommit(session):
    # A full pass cannot so much as run without one, as it keeps a table until the transaction ends.
    if session.run.mode == "full":
        with _fenced(session):
            yield
    else:
        session._pass_fence()
        yield


@contextmanager
def _unguarded():
    with (
        answering("recrawl.engine.deletes.is_mass_delete", False),
        patch("recrawl.sites.finish.LEAST_OUTAGE", 10**9),
    ):
        yield


def _read_credulously(*arguments):
    return read_listing(*arguments)._replace(problem=None)


MECHANISMS = {
    "liveness check": lambda: answering("recrawl.store.session.Session.check_live"),
    "disconnect": lambda: altered("runs.disconnect"),
    "heartbeat check": lambda: altered("runs.heartbeat", "AND status = 'running'", ""),
    "write lock": lambda: altered("runs.lock"),
    "takeover": lambda: altered("runs.live", "clock_timestamp() - heartbeat_at", "interval '0'"),
    "attempt number": lambda: altered("runs.claim_lane", "l.attempt + 1", "l.attempt"),
    "version guard": lambda: altered("rows.merge", "WHEN s.crawl_version < t.crawl_version", "WHEN false"),
    "change test": lambda: altered("rows.merge", "THEN 'unchanged'", "THEN 'updated'"),
    "repeat test": lambda: altered("runs.is_repeat", new="SELECT false"),
    "one transaction": lambda: patch.object(Session, "fenced", _fenced_in_autocommit),
    "overlap": lambda: patch("recrawl.source.sections.cursor.Cursor.overlap_span", 0),
    "gap test": lambda: patch("recrawl.apis.slices.finished_prefix", list),
    "horizon": lambda: altered("slices.pending", "s.horizon", "NULL AS horizon"),
    "delete guard": _unguarded,
    "whole passes": lambda: patch("recrawl.apis.slices.FINISHED", ("done", "cut", "failed")),
    "doubt of empty listings": lambda: altered("passes.add_misses", "sum(records) = 0", "false"),
    "doubt of keyless records": lambda: altered("passes.keyless", "key IS NULL", "false"),
    "doubt of broken sitemaps": lambda: patch("recrawl.sites.listings.walk.read_listing", _read_credulously),
    "landmarks": lambda: answering("recrawl.sites.visit.holdings.why_another_page"),
    "second look": lambda: answering("recrawl.apis.work.plan_tail", False),
    "shared slots": lambda: altered("hosts.try_lock", "pg_try_advisory_lock(", "2 = num_nonnulls("),
    "shared pace": lambda: altered("hosts.book", "%(host)s", "%(host)s::text || pg_backend_pid()"),
    "shared hold": lambda: altered("hosts.hold"),
    "short leases": lambda: patch("recrawl.store.hosts.LEASE", 1e6),
    "giving way": lambda: answering("recrawl.store.runs.claim_on", "wait"),
    "notes": lambda: altered("runs.note"),
    "audit": lambda: altered("frontier.audit"),
    "review of dead runs": lambda: altered("runs.close", "SET ", "SET reviewed = %(status)s = 'expired', "),
    "redaction": lambda: answering("recrawl.fetch.auth.secrets.Secrets.add"),
    "account": lambda: answering("recrawl.engine.commit.check_account"),
    "clashes": lambda: altered("clashes.add"),
    "lasting clashes": lambda: altered(
        "clashes.drop_over", new="DELETE FROM crawl_clashes WHERE run_id <> %(run_id)s"
    ),
    "second reading of a page": lambda: answering("recrawl.store.writing.clashes.ask_pages", False),
    "unconfirmed rows": lambda: answering("recrawl.engine.commit.tell_of_unconfirmed"),
    "settings": lambda: answering("recrawl.source.fingerprints.settings", {}),
    "fresh answers": lambda: altered("sources.forget_answers"),
    "column numbers": lambda: answering("recrawl.store.sources.column_numbers", {}),
    "orphaned history": lambda: altered("history.close_orphans"),
    "bounded approval": lambda: altered(
        "deletes.described", "k.shown_by <= %(approves_run)s", "%(approves_run)s > 0"
    ),
    "scope": lambda: answering("recrawl.fetch.client.Client._check", False),
    "trust": lambda: answering("recrawl.fetch.hosts.Hosts._trusts", True),
}
# The three ways in which a run finds out that it was taken over.
FENCE = ("liveness check", "disconnect", "heartbeat check")


@contextmanager
def taken_out(names):
    with ExitStack() as stack:
        for name in names:
            stack.enter_context(MECHANISMS[name]())
        yield
