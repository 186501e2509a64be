"""What people and the model are told of changes, and of undoing them."""

from collections.abc import Sequence

from wakeful_common.messages import FileChange, Undone

OWNERS_ONLY = "Error: nothing ran. {} works only in the owner's workspace, so a guest cannot use it."

_NAMED = 5
_NAME_LIMIT_CHARS = 100


def some_of(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _NAMED:,} more" * (len(paths) > _NAMED)
    return ", ".join(map(_quoted, paths[:_NAMED])) + more


def line_about(changes: Sequence[FileChange]) -> str:
    """It goes under a reply."""
    verbs = {"created": "Created", "modified": "Changed", "deleted": "Deleted"}
    paths = {verb: [each.path for each in changes if each.kind == kind] for kind, verb in verbs.items()}
    line = "".join(f"{verb} {some_of(own)}. " for verb, own in paths.items() if own)
    return line and f"{line}/undo takes that back."


def note_about(skills: Sequence[str]) -> str:
    """For the model, under the result of the call that wrote them."""
    return (
        f"\n[Not usable yet: {some_of(skills)}. A skill that you write or change loads once the owner has read it. "
        "When it is finished, ask them to send /skills show NAME.]"
    )


def report_of(undone: Undone, can_force: bool) -> str:
    lines = [f"Took back the changes to {some_of(undone.restored)}."] * bool(undone.restored)
    if undone.conflicts:
        way = "Send /undo force to take that back too; what it replaces is kept as an older version."
        lines.append(
            f"Left {some_of(undone.conflicts)} alone, because of a later edit. "
            + (way if can_force else "The owner can restore an older version.")
        )
    if undone.failed:
        lines.append(
            f"Could not take back {some_of(undone.failed)}: a version was too large or too old to keep, "
            "or the file cannot be written."
        )
    return "\n".join(lines) or "The files were already as they had been before that task."


def _quoted(path: str) -> str:
    """A model chose the name, so it must not pass for Wakeful's own words."""
    plain = "".join(each if each.isprintable() and each != "`" else "?" for each in path)
    return f"`{plain if len(plain) <= _NAME_LIMIT_CHARS else '…' + plain[-_NAME_LIMIT_CHARS:]}`"
