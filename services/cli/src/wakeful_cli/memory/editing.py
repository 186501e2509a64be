"""Searching, and changing one memory at a time."""

import uuid
from datetime import UTC, datetime
from pathlib import Path

from wakeful_cli.memory.api import MemoryApi
from wakeful_cli.memory.naming import FileOrigin, counted, prefix_of
from wakeful_cli.screen import show
from wakeful_common.errors import InvalidError, NotFoundError
from wakeful_common.scopes import HOUSEHOLD
from wakeful_sdk import Document, encodable

_PREVIEW_CHARS = 1000


async def show_matches(api: MemoryApi, query: str, limit: int, pictures: bool) -> None:
    if not (matches := await api.search(query, limit, pictures)):
        show("Nothing matches.")
    for memory in matches:
        date = f"{memory.at:%Y-%m-%d}" if memory.at else "undated"
        about = [memory.id, memory.tier, date, memory.source, "(shared)" * (memory.scope == HOUSEHOLD)]
        text = f"{memory.speaker}: {memory.text}" if memory.speaker else memory.text
        preview = text[:_PREVIEW_CHARS] + "…" * (len(text) > _PREVIEW_CHARS)
        show("  ".join(filter(None, about)), *(f"    {line}" for line in preview.expandtabs().splitlines() if line))


async def remember_note(api: MemoryApi, text: str) -> None:
    if not text.strip():
        raise InvalidError("The text is blank.")
    note = Document(id=f"note-{uuid.uuid4().hex[:12]}", text=encodable(text), at=datetime.now(UTC), source="a note")
    await api.store([note])
    show(note.id)


async def correct_memory(api: MemoryApi, id: str, text: str) -> None:
    await api.correct(id, text)
    show(f"Corrected {id}.")


async def forget_memories(api: MemoryApi, ids: list[str], files: list[Path]) -> None:
    """All are looked up first, so that a mistyped one forgets nothing."""
    if not ids and not files:
        raise InvalidError("Give the ids to forget, or --source FILE.")
    found = {(await api.read(id)).id for id in ids}
    stored = [memory.id async for memory in api.everything()] if files else []
    for file in files:
        prefix = FileOrigin(file).prefix
        if not (own := {id for id in stored if prefix_of(id) == prefix}):
            raise NotFoundError(f"Nothing in this memory was imported from {str(file)!r}.")
        found |= own
    await api.forget(sorted(found))
    show(f"Forgot {counted(len(found), 'memory', 'memories')}.")
