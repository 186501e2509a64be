"""Writes one scope to a folder."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from wakeful_cli.memory import export_format
from wakeful_cli.memory.api import MemoryApi
from wakeful_cli.memory.export_format import exported_name, mime_in
from wakeful_cli.memory.naming import counted
from wakeful_cli.screen import show
from wakeful_common.errors import InvalidError, NotFoundError
from wakeful_common.limits import MIB
from wakeful_protocol.references import digests_in
from wakeful_sdk import Recollection

_STEM_LIMIT_CHARS = 50  # of up to four bytes each
_PART_LIMIT_BYTES = 8 * MIB  # well below what import reads


async def export_to(api: MemoryApi, folder: Path) -> None:
    try:
        _require_empty(folder)
        memories = list({memory.id: memory async for memory in api.everything()}.values())
        _begin(folder)
        media_files = await _write_media(api, folder / export_format.MEDIA_FOLDER, memories)
        _write_memories(folder, memories, media_files)
    except OSError as error:
        raise InvalidError(f"The export to {str(folder)!r} cannot be written: {error.strerror}.") from None
    show(
        f"Exported {counted(len(memories), 'memory', 'memories')} "
        f"and {counted(len(media_files), 'media file')} to {folder}."
    )


def _require_empty(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise InvalidError(f"The folder {str(folder)!r} is not empty. Name a new or empty one.")


def _begin(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / export_format.MANIFEST).write_bytes(export_format.manifest())


async def _write_media(api: MemoryApi, folder: Path, memories: Iterable[Recollection]) -> dict[str, str]:
    names = {}
    for digest, text in {digest: each.text for each in memories for digest in digests_in(each.text)}.items():
        try:
            data = await api.media(digest)
        except NotFoundError:
            show(f"The media {digest} is mentioned, but is no longer stored.")
            continue
        names[digest] = exported_name(digest, mime_in(text, digest) or "")
        _write_file(folder / names[digest], data)
    return names


def _write_file(path: Path, data: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("xb") as file:
        file.write(data)


def _write_memories(folder: Path, memories: Iterable[Recollection], media_files: dict[str, str]) -> None:
    parts: defaultdict[str, list[bytearray]] = defaultdict(list)
    for memory in memories:
        title = memory.thread or (f"{memory.at:%Y-%m}" if memory.at else "undated")
        if not parts[title] or len(parts[title][-1]) > _PART_LIMIT_BYTES:
            parts[title].append(bytearray(export_format.header(title).encode()))
        parts[title][-1] += export_format.written(memory, media_files).encode()
    files = [(title, part) for title, own in parts.items() for part in own]
    # The number keeps like titles apart, and a long thread's parts in order.
    for number, (title, part) in enumerate(files, 1):
        stem = "-".join(re.findall(r"\w+", title))[:_STEM_LIMIT_CHARS] or "thread"
        _write_file(folder / f"{number:0{len(str(len(files)))}}-{stem}.md", bytes(part))
