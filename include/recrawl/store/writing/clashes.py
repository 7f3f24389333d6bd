"""The records that the table lacks because a different one has their key."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from recrawl.records.batch import Order
from recrawl.records.clashes import Collision, Noted, Sighting, identities, judge, order_settles_ties
from recrawl.store.session import Session

# Past so many records with one key, one that is read again may be counted again.
MOST_MET = 100


class Standing(NamedTuple):
    keys: int
    found_now: int
    within: bool  # some clash is within one listing or page
    always_differ: list[str]
    samples: list[str]


def collision_of(session: Session, found: list[Any], *, staged_wins: bool) -> Collision:
    """From what the query `clashes.collision` gives."""
    key, differs, *sightings = found
    staged, other = (
        Sighting(url if session.source.site else item or "", url, datetime.fromisoformat(at), *rest)
        for item, url, at, *rest in sightings
    )
    return Collision(key, differs, *((other, staged) if staged_wins else (staged, other)))


def weigh(
    session: Session, collisions: Sequence[Collision], began: datetime, orders: Collection[Order] = ()
) -> list[Literal["new", "again", "none"]]:
    """Note a batch's clashes and suspects. Says which collisions are clashes of records read now."""
    source, earlier = session.source, defaultdict(list)
    weighed: list[Literal["new", "again", "none"]] = []
    met: dict[tuple[str, ...], set[str]] = defaultdict(set)  # by key, the contents that this run has counted
    if collisions:
        keys = list({tuple(each.key) for each in collisions})
        asked = json.dumps([{"position": place, "key": key} for place, key in enumerate(keys)])
        for position, contents, *row in session.rows("clashes.earlier", records=asked):
            earlier[keys[position]].append(Noted(*row))
            met[keys[position]].update(contents)
    entries: dict[tuple[tuple[str, ...], str], dict[str, object]] = {}
    seen_at: dict[tuple[tuple[str, ...], str], datetime] = {}
    in_order = order_settles_ties(source, orders, is_incremental=session.run.mode == "incremental")
    for collision in collisions:
        (_, differs, lost, kept), key = collision, tuple(collision.key)
        ruling = judge(source, collision, earlier[key], began, in_order=in_order) if differs else "edit"
        contents = {lost.content_hash, kept.content_hash}
        if ruling == "clash" and (lost.at == kept.at or min(lost.at, kept.at) >= began):
            weighed.append("again" if contents <= met[key] else "new")
            met[key] |= contents
        else:
            weighed.append("none")
        if ruling == "edit":
            continue
        # A place's row and its new reading may both lose. Dated by the row, the entry looks superseded.
        seen_at[key, lost.place] = max(lost.at, seen_at.get((key, lost.place), lost.at))
        if not entries.get((key, lost.place), {}).get("sure"):
            entries[key, lost.place] = {
                "differs": differs,
                "within": lost.place == kept.place,
                "sure": ruling == "clash",
                "content_hash": lost.content_hash,
            }
    noted = [
        entry
        | {"key": key, "place": place, "met": sorted(met[key])[:MOST_MET]}
        | {"seen_at": seen_at[key, place].isoformat()}
        for (key, place), entry in entries.items()
    ]
    if noted:
        session.execute("clashes.add", records=json.dumps(noted))
    session.execute("clashes.drop_superseded", by_url=source.site is not None)
    return weighed


def confirm(session: Session, item: str) -> None:
    """This run's suspects within one listing are clashes."""
    session.execute("clashes.confirm", place=item)


def drop_unmet(session: Session, items: Sequence[str]) -> None:
    session.execute("clashes.drop_unmet", items=list(items), began=session.run.started_at)


def ask_pages(session: Session) -> bool:
    """Queue the pages that can settle a suspect. Returns whether there are any."""
    if session.source.site is None or session.run.mode == "replay":
        return False
    with session.fenced():
        _drop_over(session)
        return bool(session.execute("clashes.ask_pages"))


def standing(session: Session, pass_began: datetime | None, read_from: int | None) -> Standing:
    """`pass_began` is given where this commit completes a full pass."""
    _drop_over(session, pass_began, read_from)
    return session.select_one(Standing, "clashes.standing")


def _drop_over(session: Session, began: datetime | None = None, start: int | None = None) -> None:
    source = session.source
    # Only a version can shut a record out once its rival is deleted.
    names = identities(source.fields) if source.api and source.api.cursor else []
    session.execute(
        "clashes.drop_over", by_url=source.site is not None, began=began, start=start, identities=names
    )


def forget(session: Session) -> None:
    session.execute("clashes.forget")
