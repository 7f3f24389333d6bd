"""What one page or chunk of records turns into."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from recrawl.records.raw import freeze
from recrawl.source import Source

Key = tuple[str, ...]
IN_CHILDREN = "children."


class Rejected(NamedTuple):
    """A record for the quarantine. The reason leaves the value out, so that reasons can be grouped."""

    key: Key | None
    version: int | None
    record: str
    reason: str


# How the versions of an answer's records run. They are level if there are not two different ones.
Order = Literal["rising", "level", "other"]


class Tombstone(NamedTuple):
    key: Key
    version: int | None


class Rival(NamedTuple):
    """A record that gave way to another with its key, and other values."""

    key: Key
    differs: list[str]
    # Each of these is its own, and then the other's.
    versions: tuple[int | None, int | None]
    hashes: tuple[str, str]


class Identity(NamedTuple):
    """Enough of a listing's record to tell whether its detail must be fetched."""

    key: Key | None
    version: int | None
    digest: str
    tombstone: bool


class Flaw(NamedTuple):
    """An item that its child table cannot take."""

    owner: int  # the accepted row that holds it
    branch: str
    spares: Key | None  # stored items whose key starts so may be this one, and are not flagged
    problem: str

    @property
    def reason(self) -> str:
        return f"{IN_CHILDREN}{self.branch}: {self.problem}"


class Expansion(NamedTuple):
    """A raw record that the hook has turned into a list of records."""

    identity: str
    version: int | None


class Recipe(NamedTuple):
    """What a batch was made from, so that it can be made again once its table has other columns."""

    raws: list[Any]
    url: str
    item: str | None
    version: int | None


@dataclass(slots=True)
class Batch:
    """The accepted records, column by column, as PostgreSQL input text; and what became of the others."""

    source: Source  # with the columns that `values` has
    values: list[list[str | None]]
    hashes: list[str] = field(default_factory=list)
    versions: list[int | None] = field(default_factory=list)
    key_values: list[list[str]] = field(default_factory=list)
    raws: Sequence[Any] = ()
    # Per field, the accepted rows where nothing was found, and that count over rejected records too.
    blanks: dict[str, list[int]] = field(default_factory=dict)
    missing: dict[str, int] = field(default_factory=dict)
    # The rows that lose a stored value which few have: by field, where else the record holds it, if known.
    losses: dict[int, dict[str, list[str] | None]] = field(default_factory=dict)
    rejected: list[Rejected] = field(default_factory=list)
    tombstones: list[Tombstone] = field(default_factory=list)
    # How many records passed validation. Of those with one key, the newest is accepted, and the others
    # either say the same or are its rivals.
    valid: int = 0
    repeats: int = 0
    rivals: list[Rival] = field(default_factory=list)
    buried: list[Key] = field(default_factory=list)  # live and deleted, with no sure sign which is later
    order: Order = "other"  # is worked out only where old versions stay listed
    dropped: list[Any] = field(default_factory=list)  # the raw records of which the hook made none
    recipe: Recipe | None = None
    # Where the accepted and the rejected records were among all.
    places: Sequence[int] = ()
    rejected_places: Sequence[int] = ()
    # The batches of the child tables at every depth; and in those, the row that holds each item.
    children: list["Batch"] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)
    flaws: list[Flaw] = field(default_factory=list)
    # What the hook has expanded; and for each row, the identity of the raw record behind it.
    expansions: list[Expansion] = field(default_factory=list)
    expanded_from: list[str | None] = field(default_factory=list)
    # For `new_fields: warn`, the fields that the records have.
    paths: Sequence[str] = ()
    # A page on which nothing was found.
    blank: bool = False

    def __len__(self) -> int:
        return len(self.hashes)

    def keys(self) -> list[Key]:
        return list(zip(*self.key_values, strict=True))

    def column(self, name: str) -> list[str | None]:
        return dict(zip(reversed(self.source.fields), reversed(self.values), strict=False))[name]

    def raw(self, row: int) -> str:
        """The record behind an accepted row as it was before the hook, as the quarantine keeps it."""
        return freeze(self.raws[row])
