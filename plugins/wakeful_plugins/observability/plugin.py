"""Writes the audit trail down, and shows it."""

import threading
from datetime import datetime, tzinfo
from itertools import islice
from typing import Annotated

from msgspec import Meta, Struct, structs

from wakeful_sdk import AuditEntry, Plugin, Sender, ToolContext, ToolError, Untrusted

from .log_files import LogFiles

plugin = Plugin("observability")

_ANSWERS = {
    "once": "approved once",
    "task": "approved for the task",
    "always": "approved always",
    "deny": "denied",
    "expired": "denied, unanswered",
}


class Settings(Struct):
    keep_months: Annotated[int, Meta(ge=0, description="Besides this one. 0 keeps them all")] = 12
    arguments: Annotated[bool, Meta(description="Whether the start of each call's arguments is kept")] = True


settings = plugin.settings(Settings)
log_files = LogFiles(plugin.data_dir, settings.keep_months)
_writing = threading.Lock()


@plugin.on_audit
def record(entries: list[AuditEntry]) -> None:
    with _writing:
        log_files.append([_as_kept(entry) for entry in entries])


@plugin.on_person_removed
def erase(user: str) -> None:
    with _writing:
        log_files.erase(user)


@plugin.on_person_export
def export(user: str) -> str:
    """A guest is not shown a call's arguments anywhere else."""
    zone, theirs = plugin.time_zone().result(), [each for each in log_files.newest_first() if each.sender.user == user]
    return "\n".join(_line_of(_without_arguments(entry), zone) for entry in reversed(theirs))


@plugin.tool(title="Search the audit log", read_only=True, no_memory=True)
def audit_search(
    context: ToolContext,
    text: Annotated[str, Meta(max_length=200, description="A tool, a person, an outcome or a date as 2025-03-01")] = "",
    limit: Annotated[int, Meta(ge=1, le=200)] = 20,
) -> str:
    """Search the audit log, newest first: which tools ran, for whom and when, and what was approved or denied."""
    if context.sender != Sender():
        raise ToolError("the audit log is shown only in the owner's own conversation")
    zone, words = plugin.time_zone().result(), text.casefold().split()
    lines = (_line_of(entry, zone) for entry in log_files.newest_first())
    found = (line[:400] for line in lines if all(word in line.casefold() for word in words))
    shown = "\n".join(islice(found, limit))
    return Untrusted(shown) if shown else "The audit log has no such entry."  # arguments may repeat outside text


@plugin.command("audit")
def audit(text: str, context: ToolContext) -> str:
    """Show the newest entries of the audit log that have these words."""
    return audit_search(context, text)


def _as_kept(entry: AuditEntry) -> AuditEntry:
    """What was told to memory must not outlast forgetting."""
    if settings.arguments and not entry.details.get("tool", "").startswith("memory_"):
        return entry
    return _without_arguments(entry)


def _without_arguments(entry: AuditEntry) -> AuditEntry:
    return structs.replace(entry, details={name: value for name, value in entry.details.items() if name != "arguments"})


def _line_of(entry: AuditEntry, zone: tzinfo) -> str:
    who = (entry.sender.user or "owner") + (f" in {entry.sender.group}" if entry.sender.group else "")
    shown = ("tool", "status", "outcome", "answer", "channel", "reason", "arguments")
    details = entry.details | {"answer": _ANSWERS.get(entry.details.get("answer", ""))}
    facts = " ".join(str(details[name]) for name in shown if details.get(name))
    return " ".join(f"{datetime.fromtimestamp(entry.at, zone):%Y-%m-%d %H:%M:%S} {who} {entry.type} {facts}".split())
