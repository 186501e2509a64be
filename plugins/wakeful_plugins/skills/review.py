"""A skill as the owner is shown it, before accepting it."""

import hashlib
import re

from wakeful_sdk import SavedText, SkillReview, ToolError, Workspace

SHOWN_LIMIT_CHARS = 50_000


def whole_text_of(workspace: Workspace, name: str, review: SkillReview) -> str:
    """The instructions come first. Each text is the one that the code stands for."""
    parts, unshown, room_chars = [], 0, SHOWN_LIMIT_CHARS
    for path in sorted(review.files, key=lambda each: (each.lower() != "skill.md", each)):
        text = _text_of(workspace, f"skills/{name}/{path}", review.files[path], room_chars)
        if len(part := _fenced(f"{path}\n\n{text or '(Not shown.)'}")) <= room_chars:
            parts.append(part)
        unshown += text is None or len(part) > room_chars
        room_chars = max(0, room_chars - len(part))
    if review.links:
        parts.append(_fenced("\n".join(f"{path} is a link to {to}" for path, to in review.links.items())[:5000]))
    if unshown:
        parts.append(f"Files that are too long to show, or not text: {unshown:,}. Open them in the workspace first.")
    ending = f"To let Wakeful follow exactly this, send /skills accept {name} {review.code}"
    return "\n\n".join([*parts, "This skill is accepted." if review.is_accepted else ending])


def _text_of(workspace: Workspace, path: str, digest: str, room_chars: int) -> str | None:
    try:
        data = workspace.read(path, limit_bytes=4 * room_chars)
        text = SavedText(data).text
    except (ToolError, ValueError):
        return None
    if hashlib.sha256(data).hexdigest() != digest:
        raise ToolError("The skill is being changed. Try again when that has ended.")
    return (text or "(Empty.)") if len(text) < room_chars else None


def _fenced(text: str) -> str:
    """Nothing in it can end the block, and what a person could not see is spelt out."""
    lines = text.replace("\r\n", "\n")
    plain = "".join(each if each.isprintable() or each in "\n\t\u3000" else ascii(each)[1:-1] for each in lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", plain))])
    return f"{fence}\n{plain.rstrip()}\n{fence}"
