"""A transcript as a person reads it in a file."""

from wakeful_common.messages import HistoryEntry

_AUTHORS = {
    "reminder": "Reminder",
    "prompt": "Started by a plugin",
    "report": "Report of handed-over work",
    "told": "Passed on",
}


def as_markdown(entry: HistoryEntry) -> str:
    author = _AUTHORS.get(entry.kind) or entry.user or "The owner"
    where = [f"in {name}" for name in (entry.group, entry.topic) if name]
    blocks = [f"## {', '.join([author, *where, f'{entry.at:%Y-%m-%d %H:%M} UTC'])}", entry.text]
    blocks += [f"*Attached: {each.name or each.reference}*" for each in entry.attachments]
    blocks.append(f"### {entry.resident or 'Wakeful'}{', while busy' * entry.while_busy}")
    for part in entry.parts:
        if part.call is not None:
            call = entry.tools[part.call]
            blocks.append(f"*Tool `{call.name}`: {call.outcome.replace('_', ' ')}*")
        else:
            blocks.append(f"*Notice:* {part.text}" if part.kind == "notice" else part.text)
    blocks.append(entry.reply or entry.preview)
    blocks += [f"*File: {each.name or each.reference}*" for each in entry.files]
    if entry.status != "done":
        blocks.append(f"*{entry.status.capitalize()}.* {entry.error or ''}".rstrip())
    return "".join(f"{block}\n\n" for block in blocks if block)
