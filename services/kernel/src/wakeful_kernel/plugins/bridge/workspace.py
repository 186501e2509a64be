"""What plugins that can reach the workspace bring with them: the tools for older versions, and the review of skills."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Annotated

from msgspec import Meta

from wakeful_common.errors import ForbiddenError
from wakeful_common.messages import RestoreRequest, VersionQuery
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.api.core_tools import as_tool
from wakeful_kernel.extensions.registry import Registry
from wakeful_kernel.household.local_time import LocalTime
from wakeful_kernel.plugins.runtime.instance import Instance
from wakeful_kernel.plugins.runtime.process import EnclosingCall
from wakeful_kernel.workspace.undo import Undo
from wakeful_kernel.workspace.workspaces import author_of
from wakeful_protocol import wire
from wakeful_protocol.offers import MemoryPolicy
from wakeful_protocol.types import SkillReview
from wakeful_sdk import ToolContext

_OWNER = "_versions"
_LISTED = 50


@dataclass(frozen=True)
class WorkspaceBridge:
    """The model reads the docstrings of the two tools."""

    undo: Undo
    registry: Registry
    agents: Agents
    local_time: LocalTime

    async def offer_tools(self) -> None:
        """They come with the first tool that can reach the workspace."""
        open_to_all = partial(as_tool, guests=True, memory=MemoryPolicy(no_memory=True))
        tools = [
            open_to_all(self.file_versions, title="List older versions of files", read_only=True),
            open_to_all(self.file_restore, title="Restore an older version of a file", effect="undoable"),
        ]
        changed = asyncio.Event()
        self.registry.watch(changed.set)
        while not any(tool.activity for tool in self.registry.tools()):
            changed.clear()
            await changed.wait()
        self.registry.replace(_OWNER, tools)

    async def file_versions(
        self, context: ToolContext, path: Annotated[str, Meta(description="A file or a folder")] = ""
    ) -> str:
        """List the earlier versions of workspace files that were overwritten, edited or deleted, to get one back."""
        versions, zone = await self.undo.versions(VersionQuery(path, context.sender)), self.local_time.now().tzinfo
        lines = [
            f"version {each.id}: {each.path}, {each.size_bytes:,} bytes, "
            f"as it was until {datetime.fromtimestamp(each.replaced_at, zone):%Y-%m-%d %H:%M:%S}, "
            f"when {'a task' if each.message_id else 'a person or an undo'} replaced it"
            for each in versions[:_LISTED]
        ]
        more = ["[There are older ones. Narrow it with path.]"] * (len(versions) > _LISTED)
        return "\n".join([*lines, *more]) or "No older version is kept there."

    async def file_restore(
        self, version: Annotated[int, Meta(description="From file_versions")], context: ToolContext
    ) -> str:
        """Put an earlier version of a file back, or recover a deleted file. What it replaces is kept."""
        author = author_of(self.agents.caller(context).frame, self.undo.workspaces.steady())
        restored = await self.undo.restore(RestoreRequest(str(version), context.sender), author)
        return f"Restored {restored.path}."

    async def note_changes(self, instance: Instance, request: wire.ChangedPaths, _: EnclosingCall | None) -> None:
        self.undo.workspaces.note_changes(instance.release.name, request.message_id, request.paths)

    async def review_skills(self, *_: object) -> dict[str, SkillReview]:
        tracker = self.undo.workspaces.owners

        async def reviews() -> dict[str, SkillReview]:
            await tracker.look()
            return self.undo.workspaces.skills.reviews()

        return await tracker.alone(reviews)

    async def accept_skill(self, _: Instance, request: wire.SkillAcceptance, during: EnclosingCall | None) -> None:
        """No model can send a command."""
        if not (during and during.method == wire.RUN_COMMAND and during.context and during.context.sender.is_owner):
            raise ForbiddenError("a skill is accepted only within a command of the owner's")
        tracker = self.undo.workspaces.owners

        async def accept() -> None:
            await tracker.look()
            await self.undo.workspaces.skills.accept(request.folder, request.code)

        await tracker.alone(accept)
