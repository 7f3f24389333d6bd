"""Which pages are copies of another. A canonical link says so, but a template may set one by mistake."""

from recrawl.sites.scope import Scope
from recrawl.sites.visit.landmarks import are_two_records, decode_landmarks


def original_of(address: str, canonical: str | None, scope: Scope) -> str | None:
    """The page of which this one claims to be a copy."""
    if canonical is None or canonical == address:
        return None
    # A template that names the home page everywhere would empty the table.
    is_home = (
        canonical.count("/") == 3 and canonical.endswith("/") and not address.startswith(canonical + "?")
    )
    is_wanted = scope.yields_records(canonical) and scope.wants_link(canonical)
    return canonical if is_wanted and not is_home else None


def is_no_copy(address: str, landmarks: str | None, original: str, originals: str | None) -> bool:
    """Parameters that are added to a URL, as in ?colour=red, show a variant, however much that differs."""
    (path, _, query), (its_path, _, its_query) = address.partition("?"), original.partition("?")
    if path.partition(";")[0] == its_path and set(its_query.split("&")) <= {"", *query.split("&")}:
        return False
    return bool(landmarks and originals and are_two_records(*map(decode_landmarks, (landmarks, originals))))
