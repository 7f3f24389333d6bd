"""Voiding the validators that no longer speak for a file's rows. The caller holds the fence."""

from collections.abc import Sequence

from recrawl.store.session import Session
from recrawl.store.writing.rows import ask_of_batch
from recrawl.store.writing.staging import Delivery


def void_validators(session: Session, bodies: Sequence[tuple[Delivery, str | None]]) -> None:
    """Between staging and merging. Each delivery comes with its body's ETag, or else Last-Modified."""
    if not (versions := {(delivery.origin.item or "", validator) for delivery, validator in bodies}):
        return
    items, validators = map(list, zip(*versions, strict=True))
    session.execute("files.void_other_versions", items=items, validators=validators)
    # A pass that has paused may have read these files already.
    unsettled = [] if session.run.mode == "full" else items
    if any(items):
        deliveries, began = [delivery for delivery, _ in bodies], session.state().pass_started_at
        sharing = ask_of_batch(session, "files.void_displaced", deliveries, began=began)
        unsettled += [item for (item,) in sharing]
    if unsettled:
        session.execute("files.void_in_pass", items=unsettled)


def reopen_voided(session: Session) -> bool:
    """Returns whether any file has answered 304 to validators that are void by now."""
    return bool(session.execute("files.reopen_voided"))
