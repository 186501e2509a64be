"""Looks at the workspace before and after each call that can reach it, and says whose each change is.

What changes while no call or job is watched is a person's. Nothing here touches the disk until such a call is made.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from wakeful_common.errors import UnavailableError
from wakeful_common.limits import MIB
from wakeful_common.messages import FileChange, Source
from wakeful_common.settings import Settings
from wakeful_common.store import Store
from wakeful_common.tasks import in_daemon_thread
from wakeful_kernel.extensions.registry import Activity, Tool
from wakeful_kernel.state.frame import Frame
from wakeful_kernel.state.journal_writer import JournalWriter
from wakeful_kernel.state.records import Records
from wakeful_kernel.workspace import edits, index
from wakeful_kernel.workspace.copies import Copies
from wakeful_kernel.workspace.disk import Disk
from wakeful_kernel.workspace.edits import Author, Edits, changes_in
from wakeful_kernel.workspace.index import Difference, Index
from wakeful_kernel.workspace.inotify import Opens
from wakeful_kernel.workspace.nodes import Node, shown
from wakeful_kernel.workspace.skills import SkillRecord, Skills
from wakeful_kernel.workspace.watches import StoredWatch, Watch, likeliest
from wakeful_kernel.workspace.wording import note_about, some_of
from wakeful_sdk import ToolCall, Untrusted

_Result = TypeVar("_Result")

_POLL_S = 0.1
_SWEEP_EVERY_S = 3600
_FRESH_S = 0.05  # the look that decided whether to ask also serves as the one before the call
_DYING_S = 2  # how long a plugin may outlive the kernel
_NAMED_SOURCES = 3


class Tracker:
    """Keeps the index, the edits, the marks and the skills in step with the disk."""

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
        self._stored, self._store, self._writer, self.clock = stored, store, writer, clock
        self.steady = steady  # for the order of tasks
        self._limit_bytes, self._lifetime_s = int(settings.undo_limit_mib * MIB), settings.undo_days * 86_400
        self.disk, self.copies = Disk(settings.workspace_path), Copies(settings.home / "versions" / "copies")
        self.index, self.edits = Index(self.disk, self.copies, self._limit_bytes), Edits()
        self.skills, self._opens = Skills(skills, self.index, self.disk), Opens(self.disk.root)
        self._alive = settings.home / "versions" / "alive"  # touched while anything is watched
        self._watches = [
            Watch(key, each.author, each.paths, phase="crashed", is_outside=each.may_be_exposed)
            for key, each in stored.items()
        ]
        self._read_by_jobs: dict[str, tuple[Callable[[], Activity], set[str]]] = {}  # by plugin
        self._has_edits = self._has_index = False
        self._checked: tuple[str, float] = "", 0
        self._lock, self._wake = asyncio.Lock(), asyncio.Event()
        self._running: set[asyncio.Task[Any]] = set()

    async def run(self) -> None:
        """Ends the watches whose jobs have ended, and lets old versions go."""
        try:
            while True:
                with suppress(UnavailableError, OSError):  # a full disk, or no free descriptor
                    await self._tend()
                self._wake.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_S if self._watches else _SWEEP_EVERY_S):
                        await (asyncio.Event() if self._watches else self._wake).wait()
        finally:
            for task in self._running:
                task.cancel()
            self._opens.close()
            self.index.stillness.close()

    async def reason_to_ask(self, tool: Tool, call: ToolCall) -> str | None:
        """For a call that counts on being undone, and could change something of which there is no copy."""
        if tool.activity is None or tool.offer.effect_of(call.arguments) != "undoable":
            return None

        async def unkept() -> list[str]:
            await self._look_before_call()
            paths = self._paths_of(tool, call)
            return self.index.unkept_within([""] if paths is None else paths)

        paths = await self.alone(unkept)
        self._checked = call.id, time.monotonic()
        if not paths:
            return None
        names = some_of([shown(path) or "." for path in paths])
        return f"A change to {names} could not be undone: no copy is kept of what is too large or cannot be read."

    async def watched(self, frame: Frame, tool: Tool, call: ToolCall, invoke: Callable[[], Awaitable[str]]) -> str:
        """Make the call. If it reads a marked file, its task is exposed before this returns."""
        if tool.activity is None:
            return await invoke()
        watch = Watch(
            f"{frame.key}.{call.id}", author_of(frame, self.steady()), None, tool.plugin, tool.activity, frame
        )
        watch.may_download = tool.offer.untrusted or tool.offer.effect_of(call.arguments) not in ("reads", "undoable")
        try:
            await self.alone(partial(self._begin, watch, tool, call))
            result = await invoke()
            watch.is_outside = tool.offer.untrusted or isinstance(result, Untrusted)
            await self.alone(partial(self._end, watch))
        finally:
            if watch.phase in ("calling", "ending"):
                watch.leave_call("stopping")
        for path in sorted(watch.read)[:_NAMED_SOURCES]:
            frame.expose(Source("file", shown(path)))
        return type(result)(result + note_about(sorted(watch.skills))) if watch.skills else result

    async def conclude(self, frame: Frame) -> list[FileChange]:
        """What a task that is ending has changed. For one that has made no watched call, this never waits."""
        own = [each for each in self._watches if each.author and each.author.message_id == frame.input.id]
        with suppress(UnavailableError):
            if any(each.phase != "returned" or each.has_job for each in own):
                await self.alone(self.look)
            elif frame.is_recovered and frame.started_tools:
                await self.load_edits()
        return self.changes_of(frame.input.id)

    def changes_of(self, message_id: str) -> list[FileChange]:
        return list(changes_in(self.edits.by_task.get(message_id, {}).values()).values())

    def was_undone(self, message_id: str) -> bool:
        """Wholly or in part."""
        return any(edit.tried_at for edit in islice(self.edits.by_task.get(message_id, {}).values(), 1))

    async def load_edits(self) -> None:
        if not self._has_edits:
            rows = await self._store.scan(edits.TABLE)
            if not self._has_edits:
                self.edits.load(row for _, row in rows)
                self._has_edits = True

    async def alone(self, work: Callable[[], Awaitable[_Result]]) -> _Result:
        """One piece of work at a time, and each to its end even if its caller is stopped."""

        async def locked() -> _Result:
            async with self._lock:
                return await work()

        self._running.add(task := asyncio.create_task(locked()))
        task.add_done_callback(self._running.discard)
        task.add_done_callback(lambda _: task.cancelled() or task.exception())  # its caller may have gone
        return await asyncio.shield(task)

    @asynccontextmanager
    async def restoring(self, author: Author | None) -> AsyncIterator[dict[str, Node | None]]:
        """Within `alone`. Note in the dictionary what was put back, and it gets the mark that it had."""
        restored: dict[str, Node | None] = {}
        await self._stored.put("restoring", StoredWatch(author, None))
        yield restored
        await self.look(restored, author)
        await self._stored.delete("restoring")

    async def look(self, restored: Mapping[str, Node | None] | None = None, author: Author | None = None) -> None:
        """Within `alone`. Record what has changed since the last look."""
        is_first = not self._has_index
        if is_first:
            await self.load_edits()
            rows = await self._store.scan(index.TABLE)
            await in_daemon_thread(partial(self.index.load, [row for _, row in rows]))
            self._has_index = True
        self._promote_jobs()
        watches = [each for each in self._watches if each.phase != "returned"]
        over = [each for each in watches if each.is_over]
        self._note_reads(watches, self._opens.take())
        differences = await in_daemon_thread(self.index.refresh)
        if differences or is_first:
            await in_daemon_thread(self.skills.find)
        # These include the look's own, so they count only for a call that goes on.
        self._note_reads([each for each in watches if each.phase != "ending"], self._opens.take())
        self._record([each for each in differences if each.path not in (restored or ())], watches)
        for each in differences:
            if restored and each.path in restored:
                self.edits.add(each.path, each.before, each.after, author, self.clock())
                self.index.mark(each.path, bool((node := restored[each.path]) and node.is_outside))
        self._mark_written(watches)
        waiting = self.skills.note(is_by_person=not watches and restored is None)
        for watch in watches:
            watch.skills.update(waiting)
        for watch in over:
            self._finish(watch)
        await self.save(is_tidied=bool(differences) or is_first)

    async def _look_before_call(self) -> None:
        self._promote_jobs()
        if self.index.is_current and all(each.phase == "returned" for each in self._watches):
            self._opens.take()  # a person's
        else:
            await self.look()

    async def _begin(self, watch: Watch, tool: Tool, call: ToolCall) -> None:
        if self._checked[0] != call.id or time.monotonic() > self._checked[1] + _FRESH_S:
            await self._look_before_call()
        watch.paths = self._paths_of(tool, call)
        self._watches.append(watch)
        self._wake.set()
        self._note_alive()
        await self._store_watch(watch)

    def _store_watch(self, watch: Watch) -> asyncio.Future[None]:
        """After a crash, nobody knows what it had read."""
        may_be_exposed = watch.is_exposed or bool(self.index.marked)
        return self._stored.put(watch.key, StoredWatch(watch.author, watch.paths, may_be_exposed))

    async def _end(self, watch: Watch) -> None:
        watch.phase = "ending"
        await self.look()
        activity, paths = self._read_by_jobs.get(watch.plugin, (Activity, set()))
        if activity().is_busy:  # this result may hold what a job has printed
            watch.read |= paths
        else:
            self._read_by_jobs.pop(watch.plugin, None)
        if watch.activity().is_stopping:  # as after a timeout
            watch.leave_call("stopping")
        else:
            watch.leave_call("returned")
            self._stored.delete(watch.key)

    async def _tend(self) -> None:
        await self.load_edits()
        self._promote_jobs()
        for watch in [each for each in self._watches if each.phase == "returned" and each.is_over]:
            self._watches.remove(watch)
        if any(each.is_over and each.phase != "returned" for each in self._watches):
            await self.alone(self.look)
        elif self._watches:
            self._note_alive()
        elif any(edit.at < self.clock() - self._lifetime_s for edit in islice(self.edits.all.values(), 1)):
            await self.alone(self.look)
            await self.alone(partial(self.save, is_tidied=True))

    def _promote_jobs(self) -> None:
        for watch in self._watches:
            if watch.phase in ("returned", "stopping") and watch.has_job:
                watch.phase = "job"
                self._store_watch(watch)

    def _finish(self, watch: Watch) -> None:
        self._watches.remove(watch)
        self._stored.delete(watch.key)

    def _paths_of(self, tool: Tool, call: ToolCall) -> list[str] | None:
        effect = tool.offer.effect_of(call.arguments)
        if effect != "undoable" or not tool.offer.destinations:
            return [] if effect == "reads" else None
        values = [call.arguments.get(name) for name in tool.offer.destinations]
        names = [each for value in values for each in (value if isinstance(value, list) else [value]) if each]
        return sorted({path for name in names for path in self.disk.paths_meant_by(str(name))}) if names else None

    def _note_reads(self, watches: Iterable[Watch], paths: set[str]) -> None:
        for watch in watches if paths else ():
            watch.read |= paths
            if watch.phase == "job":
                self._read_by_jobs.setdefault(watch.plugin, (watch.activity, set()))[1].update(paths)

    def _record(self, differences: list[Difference], watches: list[Watch]) -> None:
        """A mark follows a file's content. A file that was only moved, or given another mode, is not newly written."""
        if not differences:
            return
        replaced = [each.before for each in differences if each.before]
        known = [*replaced, *map(self.index.nodes.get, self.index.marked), *(e.before for e in self.edits.all.values())]
        outside = {node.content for node in known if node and node.is_outside and node.size_bytes}
        moved, now = {node.content for node in replaced}, self.clock()
        died_at = self._last_alive_at() + _DYING_S if any(each.phase == "crashed" for each in watches) else 0
        for path, before, after, changed_at, is_revealed in differences:
            suspects = [each for each in watches if each.phase != "crashed" or changed_at < died_at]
            chosen = likeliest(suspects, path) if suspects else None
            if not is_revealed:
                self.edits.add(path, before, after, chosen.author if chosen else None, now)
            if after and after.content in outside:
                self.index.mark(path)
            elif after and after.size_bytes and after.content not in moved:
                for watch in suspects:
                    if watch is chosen or watch.paths is None:
                        watch.written.add(path)

    def _mark_written(self, watches: list[Watch]) -> None:
        was_marked = set(self.index.marked)
        for watch in watches:
            for path in watch.written if watch.is_exposed else ():
                self.index.mark(path)
        # A call that overlapped may have read them before they were watched.
        self._note_reads([each for each in watches if not each.is_exposed], self.index.marked - was_marked)

    async def save(self, is_tidied: bool = False) -> None:
        """Within `alone`. A copy is deleted only once the journal no longer speaks of it."""
        if is_tidied:
            self.edits.expire(self.clock() - self._lifetime_s)
        if changes := self.index.take_unwritten() + self.edits.take_unwritten():
            await self._writer.write(changes)
        if changes or is_tidied or self.index.marked:
            await in_daemon_thread(partial(self._tidy, is_tidied))

    def _tidy(self, is_tidied: bool) -> None:
        self._opens.watch({path: self.index.stamps[path] for path in self.index.marked})
        if is_tidied:
            present = {node.content for node in self.index.nodes.values()}
            self.copies.keep_only(present | self.edits.old_contents(present, self._limit_bytes))

    def _note_alive(self) -> None:
        with suppress(OSError):
            self._alive.touch()

    def _last_alive_at(self) -> float:
        try:
            return self._alive.stat().st_mtime
        except OSError:
            return -_DYING_S


def author_of(frame: Frame, now: float) -> Author:
    return Author(frame.input.id, frame.input.sender, frame.input.resident, now)
