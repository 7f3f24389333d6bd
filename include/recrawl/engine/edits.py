"""What has been edited since a source's last run, in its file or in its table."""

from collections.abc import Mapping
from typing import NamedTuple

from recrawl.fetch.auth.confidential import is_secret
from recrawl.source import Source, fingerprints
from recrawl.source.hooks import imports_digest
from recrawl.store.source_state import SourceState
from recrawl.store.sources import COLUMN

# Kept among the settings, since the digest of the extraction must stay what every release has stored.
_IMPORTS = "imported code"
_VERSIONS = "versions"
_KEYS = "key fields"


class Edits(NamedTuple):
    digests: set[str]  # those of `digests_of` that have moved, and those of the versions and the keys
    keys: list[str]  # of the file, that `settings_of` covers
    emptied: list[str]  # columns that are back without their values, or whose precision has changed

    @property
    def outdated(self) -> set[str]:
        """The parts of the crawl state that no longer hold, by the names of the digests."""
        listing = {"listing"} if self.keys or _VERSIONS in self.digests else set()
        return self.digests | listing | ({"extraction"} if self.emptied else set())

    @property
    def rereads_keys(self) -> bool:
        return _KEYS in self.digests

    def reason_to_read_again(self, source: Source) -> str | None:
        file = source.path.name
        if "listing" in self.digests:
            what = (
                "the URL, its parameters or the cursor" if source.api else "which URLs belong to the source"
            )
            cause = f"{file} has changed ({what})"
        elif self.keys:
            cause = f"{file}, or a variable that it reads, has changed (`{'`, `'.join(self.keys)}`)"
        elif "extraction" in self.digests:
            code = ", or the reader's code" if source.api and source.api.reader else ""
            subject = f"{file}, or code that it uses," if source.hook or code else file
            cause = f"{subject} has changed (what `fields` or `hook` extract{code})"
        elif self.emptied:
            cause = f"The column {', '.join(self.emptied)} was dropped, renamed or altered"
        else:
            return None
        is_stored = source.site and source.site.store_pages and not self.keys
        how = ", from stored pages where there are any" if is_stored else ""
        return f"{cause}, so everything is read again{how}."


def digests_of(source: Source) -> dict[str, str]:
    return {
        "extraction": fingerprints.extraction(source),
        "listing": fingerprints.listing(source),
        "revisits": fingerprints.revisits(source),
    }


def settings_of(source: Source, column_numbers: Mapping[str, str]) -> dict[str, str]:
    columns = {COLUMN + name: number for name, number in column_numbers.items()}
    imports = {_IMPORTS: digest} if (digest := imports_digest(source)) else {}
    has_versions = source.api and source.api.cursor and source.api.cursor.field and not source.branch
    versions = {_VERSIONS: fingerprints.versions(source)} if has_versions else {}
    keys = {} if source.branch else {_KEYS: fingerprints.keys(source)}
    return fingerprints.settings(source, is_secret) | columns | imports | versions | keys


def edits_since(source: Source, state: SourceState, column_numbers: Mapping[str, str] = {}) -> Edits:
    """A fingerprint that was never stored, as after an upgrade, shows no edit."""
    stored = {"extraction": state.extraction, "listing": state.listing, "revisits": state.revisits}
    moved = {name for name, digest in digests_of(source).items() if stored[name] not in (None, digest)}
    now = settings_of(source, column_numbers)
    before = now if state.settings is None else state.settings
    differing = sorted(name for name in now.keys() | before.keys() if now.get(name) != before.get(name))
    if _IMPORTS in differing:
        differing.remove(_IMPORTS)
        moved |= {"extraction"} if _IMPORTS in before else set()
    for part in {_VERSIONS, _KEYS}.intersection(differing):
        differing.remove(part)
        # It is a part of the extraction, so where only it differs, an earlier release has not stored it.
        moved |= {part} if "extraction" in moved and (part == _VERSIONS or part in before) else set()
    return Edits(
        moved,
        [name for name in differing if not name.startswith(COLUMN) and fingerprints.counts(name)],
        [name for name in column_numbers if COLUMN + name in differing and COLUMN + name in before],
    )
