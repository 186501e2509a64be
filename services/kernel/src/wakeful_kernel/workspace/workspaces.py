"""Every person's workspace and the shared one, and which of them a call can reach.

Each has a tracker with a lock of its own, so that a look at one person's files holds up nobody else.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from wakeful_common.errors import UnavailableError
from wakeful_common.limits import MIB
from wakeful_common.messages import FileChange, Source
from wakeful_common.settings import Settings
from wakeful_common.store import Store
from wakeful_common.tasks import background, in_daemon_thread
from wakeful_kernel.extensions.registry import Tool
from wakeful_kernel.state.frame import Frame
from wakeful_kernel.state.journal_writer import JournalWriter
from wakeful_kernel.state.records import Records
from wakeful_kernel.workspace.edits import Author, Edits, changes_in, in_each_workspace
from wakeful_kernel.workspace.nodes import OWNERS, shown, workspace_of
from wakeful_kernel.workspace.skills import SkillRecord, Skills
from wakeful_kernel.workspace.tracker import Ledger, Tracker
from wakeful_kernel.workspace.watches import StoredWatch, Watch
from wakeful_kernel.workspace.wording import OWNERS_ONLY, note_about, some_of
from wakeful_protocol.spawning import SHARED_FOLDER, located
from wakeful_sdk import Sender, ToolCall, Untrusted

_NAMED_SOURCES = 3
_NOTED_LIMIT = 200_000
_RETRY_S = 1


class Workspaces:
    """Watches each call in the workspaces that it can reach, and exports and erases a guest's."""

    def __init__(
        self,
        stored: Records[StoredWatch],
        skills: Records[SkillRecord],
        store: Store,
        writer: JournalWriter,
        settings: Settings,
        clock: Callable[[], float],
        steady: Callable[[], float],
    ) -> None:
        self.edits, self.steady, self._store = Edits(), steady, store  # `steady` is for the order of tasks
        ledger = Ledger(self.edits, stored, store, writer)
        self._new = partial(Tracker, ledger=ledger, settings=settings, clock=clock, catch_up=self._catch_up)
        self._trackers: dict[str, Tracker] = {}
        self._unstarted: asyncio.Queue[Tracker] = asyncio.Queue()
        self.owners, self._shared = self.tracker(OWNERS), self.tracker(SHARED_FOLDER)
        self.skills = self.owners.skills = Skills(skills, self.owners.index, self.owners.disk)
        for watch in stored.values():
            self.tracker(watch.workspace)

    async def run(self) -> None:
        async with background() as tasks:
            tasks.spawn(self._track_those_with_versions())
            while True:
                tasks.spawn((await self._unstarted.get()).run())

    def tracker(self, workspace: str) -> Tracker:
        if workspace not in self._trackers:
            self._trackers[workspace] = self._new(workspace)
            self._unstarted.put_nowait(self._trackers[workspace])
        return self._trackers[workspace]

    def held_by(self, sender: Sender) -> list[Tracker]:
        return [self.tracker(workspace_of(sender.user)), self._shared]

    def locate(self, name: str, own: Tracker) -> Path:
        return located(name, own.disk.root, self._shared.disk.root)

    async def reason_to_ask(self, sender: Sender, tool: Tool, call: ToolCall) -> str | None:
        """For a call that counts on being undone, and could change something of which there is no copy."""
        if not (trackers := self._reached_by(sender, tool)) or tool.offer.effect_of(call.arguments) != "undoable":
            return None
        places = self._places_of(tool, call, trackers[0])
        if not (names := [name for tracker in trackers for name in await tracker.unkept(call.id, places)]):
            return None
        return (
            f"A change to {some_of(names)} could not be undone: no copy is kept of what is too large or cannot be read."
        )

    async def watched(self, frame: Frame, tool: Tool, call: ToolCall, invoke: Callable[[], Awaitable[str]]) -> str:
        """Make the call. If it reads a marked file, its task is exposed before this returns."""
        if not (trackers := self._reached_by(frame.input.sender, tool)):
            # The bundled plugins know of guests, and refuse for themselves where they must.
            return OWNERS_ONLY.format(tool.name) if tool.activity and not tool.is_bundled else await invoke()
        watches, places = self._watches_for(frame, tool, call, trackers), self._places_of(tool, call, trackers[0])
        own = watches[trackers[0]]
        try:
            for tracker, watch in watches.items():
                watch.can_reach_marks = any(each.index.marked for each in trackers)
                await tracker.begin(watch, call.id, places)
            result = await invoke()
            for tracker in trackers[1:]:  # what it read there marks what it wrote in the first
                await tracker.collect_reads()
            for tracker, watch in watches.items():
                watch.is_outside = tool.offer.untrusted or isinstance(result, Untrusted)
                await tracker.end(watch)
        finally:
            for watch in watches.values():
                if watch.phase in ("calling", "ending"):
                    watch.leave_call("stopping")
        for name in sorted(own.read)[:_NAMED_SOURCES]:
            frame.expose(Source("file", name))
        return type(result)(result + note_about(sorted(own.skills))) if own.skills else result

    def note_changes(self, plugin: str, message_id: str, paths: list[str]) -> None:
        """The first note is for the call that is running. The later ones are also for the job that it has left."""
        for tracker, watch in self._watches_of(message_id):
            if watch.plugin == plugin and (watch.phase == "calling" or watch.noted is not None):
                watch.noted, root = watch.noted or {}, f"{tracker.disk.root}/"
                inside = (path.removeprefix(root) for path in paths if path.startswith(root))
                watch.noted |= dict.fromkeys(islice(inside, _NOTED_LIMIT - len(watch.noted)), time.monotonic())

    async def conclude(self, frame: Frame) -> list[FileChange]:
        """What a task that is ending has changed. For one that has made no watched call, this never waits."""
        own = self._watches_of(frame.input.id)
        with suppress(UnavailableError):
            if unsettled := {tracker: each for tracker, each in own if each.phase != "returned" or each.has_job}:
                for tracker, watch in unsettled.items():
                    await self._catch_up(watch)
                    await tracker.alone(tracker.look)
            elif frame.is_recovered and frame.started_tools:
                await self.load_edits()
        return self.changes_of(frame.input.id)

    def changes_of(self, message_id: str) -> list[FileChange]:
        grouped = in_each_workspace(self.edits.by_task.get(message_id, {}).values())
        return [change for edits in grouped.values() for change in changes_in(edits).values()]

    def was_undone(self, message_id: str) -> bool:
        """Wholly or in part."""
        return any(edit.tried_at for edit in islice(self.edits.by_task.get(message_id, {}).values(), 1))

    async def load_edits(self) -> None:
        await self.edits.load(self._store)

    async def export(self, user: str) -> AsyncIterator[tuple[str, bytes]]:
        """A guest's files and older versions, by name. A large one comes in several pieces."""
        tracker = self.tracker(workspace_of(user))

        async def sources() -> dict[str, Callable[[], BinaryIO]]:
            await tracker.look()
            files = sorted(path for path, node in tracker.index.nodes.items() if node.kind == "file")
            return {f"workspace/{shown(path)}": partial(tracker.disk.open, path) for path in files} | {
                f"older-versions/{edit.id}/{shown(edit.path)}": partial(tracker.copies.open, edit.before.content)
                for edit in self.edits.by_workspace[tracker.workspace].values()
                if edit.before and edit.before.kind == "file" and edit.before.content in tracker.copies
            }

        for name, open_it in (await tracker.alone(sources)).items():
            try:
                with await in_daemon_thread(open_it) as file:
                    yield name, b""
                    while piece := await in_daemon_thread(partial(file.read, MIB)):
                        yield name, piece
            except FileNotFoundError:  # it was deleted meanwhile
                continue
            except OSError as error:
                raise UnavailableError(f"{name} cannot be exported: {error.strerror}.") from None

    async def erase(self, user: str) -> None:
        """Delete a guest's files and older versions. What they put in the shared workspace stays, with no author."""
        await self.load_edits()
        for tracker in (self.owners, self._shared):
            await tracker.alone(partial(tracker.disown, user))
        tracker = self.tracker(workspace_of(user))
        await tracker.alone(tracker.erase)

    async def _track_those_with_versions(self) -> None:
        """So that their versions age out, even if nobody works there again."""
        while True:
            try:
                await self.load_edits()
                break
            except UnavailableError:
                await asyncio.sleep(_RETRY_S)
        for workspace in list(self.edits.by_workspace):
            self.tracker(workspace)

    def _reached_by(self, sender: Sender, tool: Tool) -> list[Tracker]:
        """A plugin that has only the owner's workspace may offer it to guests, but a grant to a guest does not."""
        if tool.uses_callers_workspace:
            return self.held_by(sender)
        return [self.owners] if tool.activity and (sender.is_owner or tool.offer.guests) else []

    def _places_of(self, tool: Tool, call: ToolCall, own: Tracker) -> list[Path] | None:
        """What the call says that it changes. None is anything."""
        effect = tool.offer.effect_of(call.arguments)
        if effect != "undoable" or not tool.offer.destinations:
            return [] if effect == "reads" else None
        values = [call.arguments.get(name) for name in tool.offer.destinations]
        names = [each for value in values for each in (value if isinstance(value, list) else [value]) if each]
        return [self.locate(str(name), own) for name in names] or None

    def _watches_for(self, frame: Frame, tool: Tool, call: ToolCall, trackers: list[Tracker]) -> dict[Tracker, Watch]:
        assert tool.activity
        author, activity, read = author_of(frame, self.steady()), partial(tool.activity, frame.input.id), set[str]()
        may_download = tool.offer.untrusted or tool.offer.effect_of(call.arguments) not in ("reads", "undoable")
        new = partial(Watch, author=author, paths=None, plugin=tool.plugin, activity=activity, frame=frame, read=read)
        return {each: new(f"{frame.key}.{call.id} {each.workspace}", may_download=may_download) for each in trackers}

    def _watches_of(self, message_id: str) -> list[tuple[Tracker, Watch]]:
        watches = ((tracker, watch) for tracker in self._trackers.values() for watch in tracker.watches)
        return [
            (tracker, watch) for tracker, watch in watches if watch.author and watch.author.message_id == message_id
        ]

    async def _catch_up(self, watch: Watch) -> None:
        for tracker, _ in self._watches_of(watch.author.message_id) if watch.author else ():
            await tracker.collect_reads()


def author_of(frame: Frame, now: float) -> Author:
    return Author(frame.input.id, frame.input.sender, frame.input.resident, now, frame.input.topic)
