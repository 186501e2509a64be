"""The files that a task changed, as they are listed under its reply."""

from wakeful_cli.screen import one_line
from wakeful_common.messages import MessageState

_LISTED_LIMIT = 20


def changes_in(state: MessageState) -> str:
    """Whole lines, or nothing."""
    if not state.changes:
        return ""
    lines = [f"  {change.kind:8}  {one_line(change.path)}\n" for change in state.changes[:_LISTED_LIMIT]]
    if (rest := len(state.changes) - len(lines)) > 0:
        lines.append(f"  and {rest:,} more\n")
    return "".join(["Changed files (/undo takes them back):\n", *lines])
