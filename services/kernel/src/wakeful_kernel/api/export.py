"""All that is kept of one guest, as the files of their export."""

import mimetypes
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from wakeful_common.errors import NotFoundError
from wakeful_common.limits import MIB
from wakeful_common.messages import Address, Empty, ExportPiece, audience_of
from wakeful_common.scopes import audience_in, scope_in
from wakeful_kernel.extensions.person_hooks import PersonHooks
from wakeful_kernel.household.people import Directory
from wakeful_kernel.memory.memories import Memories
from wakeful_kernel.transcript.transcript import Transcript
from wakeful_kernel.trust.approvals import Approvals
from wakeful_kernel.workspace.workspaces import Workspaces
from wakeful_protocol.references import digests_in
from wakeful_sdk import Sender

_PAGE = 200
_PIECE_BYTES = MIB

_lines = msgspec.json.Encoder().encode_lines
_Parts = AsyncIterator[tuple[str, bytes]]


@dataclass(frozen=True)
class Exporter:
    """Streams a guest's data. If any part cannot be read, the export fails, since a removal may follow it."""

    people: Directory
    approvals: Approvals
    transcript: Transcript
    memories: Memories
    hooks: PersonHooks
    workspaces: Workspaces

    async def export(self, typed: str, send: Callable[[ExportPiece], Awaitable[None]]) -> Empty:
        user = self.people.spelled(self.people.known(typed))
        async for path, data in self._parts(user):
            for start in range(0, len(data) or 1, _PIECE_BYTES):
                await send(ExportPiece(path, data[start : start + _PIECE_BYTES]))
        return Empty()

    async def _parts(self, user: str) -> _Parts:
        """Plugins and memory are asked before anything is sent, so that their outage is still a clear error."""
        given, audience = await self.hooks.tell("export", user), audience_of(Sender(user))
        digests = set(self.memories.media_cache.digests_of(audience))
        async for lines in self._memory(audience):
            digests.update(digests_in(lines.decode()))
            yield "memory.jsonl", lines
        entries = await self.transcript.export_person(user)
        for start in range(0, len(entries) or 1, _PAGE):
            digests.update(digests_in((lines := _lines(entries[start : start + _PAGE])).decode()))
            yield "transcript.jsonl", lines
        standing = (await self.approvals.listing(Sender(user))).standing
        person = msgspec.structs.asdict(self.people.describe(user)) | {"approvals": standing}
        yield "person.json", msgspec.json.format(msgspec.json.encode(person))
        for digest in sorted(digests):
            with suppress(NotFoundError):  # a text may name a file that has expired
                found = await self.memories.media(Address(audience, digest))
                yield f"attachments/{digest[:12]}-{_file_name(found.name, found.mime)}", found.data
        async for path, piece in self.workspaces.export(user):
            yield re.sub(r'[\x00-\x1f\\:*?"<>|]', "_", path), piece
        for plugin, result in given.items():
            if result.text:
                yield f"plugins/{plugin}.txt", result.text.encode()
            for number, media in enumerate(result.media, 1):
                yield f"plugins/{plugin}/{number}-{_file_name(media.name, media.mime)}", media.data

    async def _memory(self, audience: str) -> AsyncIterator[bytes]:
        """Their own, and what residents keep of them."""
        scopes = {scope_in(name) for name in self.memories.conversations.index if audience_in(name) == audience}
        for scope in sorted({audience, *scopes}):
            async for page in self.memories.pages(scope):
                yield _lines(page)


def _file_name(name: str | None, mime: str) -> str:
    """One that any system can unpack, and that leads to no other folder."""
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name)[-60:] if name else f"file{mimetypes.guess_extension(mime) or ''}"
