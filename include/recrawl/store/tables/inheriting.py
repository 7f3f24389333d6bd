"""Taking over a table that no source owns any more, as after a rename of the source's file."""

from recrawl.errors import RecrawlError
from recrawl.source.checks.fields import is_reserved
from recrawl.store.session import Session
from recrawl.store.tables import schema
from recrawl.store.tables.shapes import StoredShape, stored


def inherit_shape(session: Session) -> None:
    """Else its learned columns would pass for people's own, and keep their old values beside new ones."""
    source = session.source
    if not source.learns or _learned_in(stored(session.db, source)):
        return
    with session.fenced():
        found = schema.inspect(session.db, source)
        if found.owner or "crawl_version" not in found.columns:
            return
        former = [
            name
            for name, learned in session.rows("shapes.ownerless")
            if (names := _learned_in(StoredShape(learned=learned))) and names <= found.columns.keys()
        ]
        unknown = [name for name in found.columns if name not in source.fields and not is_reserved(name)]
        if len(former) == 1:
            session.execute("shapes.inherit", former=former[0])
        elif unknown and source.adds_fields:
            raise RecrawlError(
                f"{session.table.name} has columns, and nothing says what they were read from: "
                f"{', '.join(unknown)}. Name them in `fields`, drop them, or set another `table:`"
            )


def _learned_in(shape: StoredShape) -> set[str]:
    return {each.name for each in shape.shape.tables.get("", ()) if each.path}
