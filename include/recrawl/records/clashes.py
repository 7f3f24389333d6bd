"""Whether two readings that share a key and differ are two records, or one record that was edited."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from recrawl.records.batch import Order
from recrawl.source import Source
from recrawl.source.versions import to_version

# Fields that no edit changes.
_IDENTITY = re.compile(r"_?(id|uuid|guid|pk)|created(_?(at|on|date|time))?", re.IGNORECASE)


class Sighting(NamedTuple):
    """One reading of a record."""

    place: str  # a page's address, or an API's `each` value
    url: str
    at: datetime
    version: int | None
    content_hash: str


class Collision(NamedTuple):
    key: Sequence[str]
    differs: Sequence[str]
    lost: Sighting
    kept: Sighting


class Noted(NamedTuple):
    """An earlier collision's lost record."""

    place: str
    content_hash: str
    seen_at: datetime
    sure: bool


def order_settles_ties(source: Source, orders: Collection[Order], *, is_incremental: bool) -> bool:
    """Whether these answers may list a record once for each of its edits, with the latest last."""
    if source.api and source.api.sync:
        return is_incremental
    if not (source.cursor and source.cursor.log) or "other" in orders:
        return False
    # An incremental run may read nothing but the tie. A full pass sees what lies around it.
    return "rising" in orders or (is_incremental and "level" in orders)


def judge(
    source: Source, collision: Collision, earlier: Sequence[Noted], began: datetime, *, in_order: bool = False
) -> Literal["clash", "suspect", "edit"]:
    """`began` is when the run, or its full pass, did. A suspect is a clash once it recurs unchanged."""
    _, differs, lost, kept = collision
    one_response = (lost.url, lost.at) == (kept.url, kept.at)

    def recurs(since: datetime | None = None) -> bool:
        return any(
            (noted.place, noted.content_hash) == (each.place, each.content_hash)
            and noted.seen_at < (since or each.at)
            for noted in earlier
            for each in (lost, kept)
        )

    known = any(noted.sure for noted in earlier)
    if source.api is None:
        if lost.place == kept.place:
            return "clash" if one_response else "edit"
        return "clash" if known or recurs() else "suspect"

    cursor = source.api.cursor
    has_other_identity = bool(identities(_content(source, differs)))
    if cursor and cursor.log and lost.url != kept.url:
        if cursor.names_files and has_other_identity and not cursor.has("log"):
            return "clash"
        is_later_file = cursor.names_files and lost.place == kept.place
        if is_later_file or (source.api.index and lost.version != kept.version):
            return "edit"
    # Listed oldest first, the older of two records meets a row that the pass has yet to see.
    is_older = lost.at >= began and lost.place == kept.place and lost.version != kept.version
    if min(lost.at, kept.at) < began and not one_response and not is_older:
        # Under another `each` value it has either moved, or is a stranger.
        is_stranger = 2 * len(_content(source, differs)) > len(_content(source, source.fields))
        return (
            "clash" if lost.place != kept.place and (known or has_other_identity or is_stranger) else "edit"
        )
    if lost.version == kept.version:
        # A row keeps its URL when another value of `each` lists it unchanged.
        same_address = (lost.place, lost.url) == (kept.place, kept.url)
        read_again = same_address and source.api.body is None and not one_response
        # Each entry of a log may have an id of its own.
        is_replayed = in_order and lost.place == kept.place and (cursor is not None or not has_other_identity)
        return "edit" if read_again or is_replayed else "clash"
    if cursor is None or cursor.log:
        return "edit"
    edited_meanwhile = cursor.type == "time" and (kept.version or 0) >= to_version(began)
    # A sequence number moves with each edit. A cursor called `id` does not, and so tells two records apart.
    has_other_identity |= cursor.type == "id" and bool(identities(differs))
    if has_other_identity or (lost.place != kept.place and not edited_meanwhile):
        return "clash"
    if cursor.type == "id":
        return "edit"
    # After a rollback the older version recurs too, but the newer one is never listed again.
    is_kept_listed = kept.at >= began or any(noted.seen_at <= kept.at for noted in earlier)
    return "clash" if known or (is_kept_listed and recurs(began)) else "suspect"


def older_may_clash(source: Source) -> bool:
    """Whether a record that is older than its row may be another one, and no earlier version."""
    if not (cursor := source.cursor):
        return False
    return not cursor.log or (not cursor.has("log") and bool(identities(_content(source, source.fields))))


def identities(names: Iterable[str]) -> list[str]:
    return [name for name in names if _IDENTITY.fullmatch(name)]


def better_key(source: Source, differs: Collection[str]) -> list[str]:
    """The key with one more field, out of those in which the clashing records differ; or nothing."""
    names = [name for name in source.fields if name in differs and not source.fields[name].many]
    content = _content(source, names)
    constants = [name for name in names if source.fields[name].value is not None]
    better = [*constants, *identities(content), *content][:1]
    return [*source.key_fields, *better] if better else []


def _content(source: Source, names: Collection[str]) -> list[str]:
    """Those of the fields that the record itself gives, besides its key and its version."""
    cursor = source.cursor.field if source.cursor else None
    return [
        name
        for name in names
        if (field := source.fields.get(name))  # Not so the digest of its items.
        and name not in source.key_fields
        and not field.volatile
        and field.value is None
        and (cursor is None or cursor not in (name, field.path))
    ]
