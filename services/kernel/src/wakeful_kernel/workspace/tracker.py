"""Looks at one workspace before and after each call that can reach it, and says whose each change is.

What changes while no call or job is watched is a person's. Nothing here touches the disk until such a call is made.
"""

import asyncio
import math
import subprocess
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from wakeful_common.errors import UnavailableError
from wakeful_common.limits import MIB
from wakeful_common.settings import Settings
from wakeful_common.store import Change, Store
from wakeful_common.tasks import in_daemon_thread
from wakeful_kernel.extensions.registry import Activity
from wakeful_kernel.state.journal_writer import JournalWriter
from wakeful_kernel.state.records import Records
from wakeful_kernel.workspace.copies import Copies
from wakeful_kernel.workspace.disk import Disk
from wakeful_kernel.workspace.edits import Author, Edits
from wakeful_kernel.workspace.index import Difference, Index
from wakeful_kernel.workspace.inotify import Opens
from wakeful_kernel.workspace.nodes import OWNERS, Node, shown
from wakeful_kernel.workspace.skills import Skills
from wakeful_kernel.workspace.watches import StoredWatch, Watch, likeliest
from wakeful_protocol.spawning import SHARED_FOLDER

_Result = TypeVar("_Result")

_POLL_S = 0.1
_SWEEP_EVERY_S = 3600
_FRESH_S = 0.05  # the look that decided whether to ask also serves as the one before the call
_DYING_S = 2  # how long a plugin may outlive the kernel


class Ledger(NamedTuple):
    """Where all trackers keep their records."""

    edits: Edits
    watches: Records[StoredWatch]
    store: Store
    writer: JournalWriter


class Tracker:
    """Keeps one workspace's index, edits and marks in step with the disk."""

    def __init__(
        self,
        workspace: str,
        ledger: Ledger,
        settings: Settings,
        clock: Callable[[], float],
        catch_up: Callable[[Watch], Awaitable[None]],  # adds what a call has read, in any workspace
    ) -> None:
        self.workspace, self._clock, self._catch_up = workspace, clock, catch_up
        self.edits, self._stored, self._store, self._writer = ledger
        self._limit_bytes, self._lifetime_s = int(settings.undo_limit_mib * MIB), settings.undo_days * 86_400
        self.disk = Disk(settings.workspace_path if workspace == OWNERS else settings.workspaces_path / workspace)
        self._versions = settings.home / "versions" / workspace
        self._alive = self._versions / "alive"  # touched while anything is watched
        self._start_empty()
        self.skills: Skills | None = None  # only the owner's workspace has any
        self.watches = [
            Watch(key, each.author, each.paths, phase="crashed", is_outside=each.may_be_exposed)
            for key, each in self._stored.items()
            if each.workspace == workspace
        ]
        self._checked: tuple[str, float] = "", 0
        self._lock, self._wake = asyncio.Lock(), asyncio.Event()
        self._running: set[asyncio.Task[Any]] = set()

    def _start_empty(self) -> None:
        self.copies, self._opens = Copies(self._versions / "copies"), Opens(self.disk.root)
        self.index, self._has_index = Index(self.disk, self.copies, self._limit_bytes, self.workspace), False
        self._read_by_jobs: dict[str, tuple[Callable[[], Activity], set[str]]] = {}  # by plugin

    async def run(self) -> None:
        """Ends the watches whose jobs have ended, and lets old versions go."""
        try:
            while True:
                with suppress(UnavailableError, OSError):  # a full disk, or no free descriptor
                    await self._tend()
                self._wake.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_S if self.watches else _SWEEP_EVERY_S):
                        await (asyncio.Event() if self.watches else self._wake).wait()
        finally:
            for task in self._running:
                task.cancel()
            self._opens.close()
            self.index.stillness.close()

    async def unkept(self, call_id: str, places: list[Path] | None) -> list[str]:
        """What a change to those places, or with None to any, could touch that has no copy."""

        async def work() -> list[str]:
            await self._look_before_call()
            paths = self._paths_of(places)
            return self.index.unkept_within([""] if paths is None else paths)

        paths = await self.alone(work)
        self._checked = call_id, time.monotonic()
        return [shown(path, self.workspace) or "." for path in paths]

    async def begin(self, watch: Watch, call_id: str, places: list[Path] | None) -> None:
        while other := await self.alone(partial(self._begin, watch, call_id, places)):
            await other.has_left.wait()

    async def end(self, watch: Watch) -> None:
        await self.alone(partial(self._end, watch))

    async def collect_reads(self) -> None:
        async def work() -> None:
            self._note_reads([each for each in self.watches if each.phase != "returned"], self._opens.take())

        if self.index.marked:
            await self.alone(work)

    async def disown(self, user: str) -> None:
        """Within `alone`."""
        for watch in self.watches:
            if watch.author and watch.author.sender.user == user:
                watch.author = None
                self._unstore(watch)
        self.edits.disown(user)
        await self.save()

    async def erase(self) -> None:
        """Within `alone`. For a guest's workspace, whose parent holds what plugins keep beside it."""
        self._opens.close()
        for watch in list(self.watches):
            self._finish(watch)
        await in_daemon_thread(partial(_delete, self.disk.root.parent, self._versions.parent))
        self._start_empty()
        rows = await self._store.scan(self.index.table)
        self.edits.expire(self.workspace, math.inf)
        changes = [Change(self.index.table, key, None) for key, _ in rows]
        await self._writer.write(changes + self.edits.take_unwritten())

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
        key = f"restoring {self.workspace}"
        await self._stored.put(key, StoredWatch(author, None, workspace=self.workspace))
        yield restored
        await self.look(restored, author)
        await self._stored.delete(key)

    async def look(self, restored: Mapping[str, Node | None] | None = None, author: Author | None = None) -> None:
        """Within `alone`. Record what has changed since the last look."""
        is_first = not self._has_index
        if is_first:
            await self.edits.load(self._store)
            rows = await self._store.scan(self.index.table)
            await in_daemon_thread(partial(self.index.load, [row for _, row in rows]))
            self._has_index = True
        self._promote_jobs()
        watches = [each for each in self.watches if each.phase != "returned"]
        over = [each for each in watches if each.is_over]
        self._note_reads(watches, self._opens.take())
        differences = await in_daemon_thread(self.index.refresh)
        if self.skills and (differences or is_first):
            await in_daemon_thread(self.skills.find)
        # These include the look's own, so they count only for a call that goes on.
        self._note_reads([each for each in watches if each.phase != "ending"], self._opens.take())
        self._record([each for each in differences if each.path not in (restored or ())], watches)
        for each in differences:
            if restored and each.path in restored:
                self.edits.add(self.workspace, each.path, each.before, each.after, author, self._clock())
                self.index.mark(each.path, bool((node := restored[each.path]) and node.is_outside))
        self._mark_written(watches)
        waiting = self.skills.note(is_by_person=not watches and restored is None) if self.skills else []
        for watch in watches:
            watch.skills.update(waiting)
        for watch in over:
            self._finish(watch)
        await self.save(is_tidied=bool(differences) or is_first)

    async def _look_before_call(self) -> None:
        self._promote_jobs()
        if self.index.is_current and all(each.phase == "returned" for each in self.watches):
            self._opens.take()  # a person's
        else:
            await self.look()

    async def _begin(self, watch: Watch, call_id: str, places: list[Path] | None) -> Watch | None:
        """Gives the call that it must wait for, if there is one."""
        if self._checked[0] != call_id or time.monotonic() > self._checked[1] + _FRESH_S:
            await self._look_before_call()
        watch.paths = self._paths_of(places)
        if other := next(filter(watch.must_wait_for, self.watches), None):
            return other
        self.watches.append(watch)
        self._wake.set()
        self._note_alive()
        if watch.paths != [] or self.workspace != SHARED_FOLDER:  # most calls leave that one alone
            await self._store_watch(watch)
        return None

    def _store_watch(self, watch: Watch) -> asyncio.Future[None]:
        """After a crash, nobody knows what it had read."""
        may_be_exposed = watch.is_exposed or watch.can_reach_marks or bool(self.index.marked)
        return self._stored.put(watch.key, StoredWatch(watch.author, watch.paths, may_be_exposed, self.workspace))

    def _unstore(self, watch: Watch) -> None:
        if watch.key in self._stored:
            self._stored.delete(watch.key)

    async def _end(self, watch: Watch) -> None:
        if watch not in self.watches:  # the workspace was erased meanwhile
            return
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
            self._unstore(watch)

    async def _tend(self) -> None:
        await self.edits.load(self._store)
        self._promote_jobs()
        oldest = next(iter(self.edits.by_workspace[self.workspace].values()), None)
        for watch in [each for each in self.watches if each.phase == "returned" and each.is_over]:
            self.watches.remove(watch)
        if over := [each for each in self.watches if each.is_over and each.phase != "returned"]:
            for watch in over:
                await self._catch_up(watch)
            await self.alone(self.look)
        elif self.watches:
            self._note_alive()
        elif oldest and oldest.at < self._clock() - self._lifetime_s:
            await self.alone(self.look)
            await self.alone(partial(self.save, is_tidied=True))

    def _promote_jobs(self) -> None:
        for watch in self.watches:
            if watch.phase in ("returned", "stopping") and watch.has_job:
                watch.phase = "job"
                self._store_watch(watch)

    def _finish(self, watch: Watch) -> None:
        self.watches.remove(watch)
        self._unstore(watch)

    def _paths_of(self, places: list[Path] | None) -> list[str] | None:
        if places is None:
            return None
        return sorted({path for place in places for path in self.disk.paths_meant_by(str(place))})

    def _note_reads(self, watches: Iterable[Watch], paths: set[str]) -> None:
        names = {shown(path, self.workspace) for path in paths}
        for watch in watches if names else ():
            watch.read |= names
            if watch.phase == "job":
                self._read_by_jobs.setdefault(watch.plugin, (watch.activity, set()))[1].update(names)

    def _record(self, differences: list[Difference], watches: list[Watch]) -> None:
        """A mark follows a file's content. A file that was only moved, or given another mode, is not newly written."""
        if not differences:
            return
        replaced = [each.before for each in differences if each.before]
        older = (edit.before for edit in self.edits.by_workspace[self.workspace].values())
        known = [*replaced, *map(self.index.nodes.get, self.index.marked), *older]
        outside = {node.content for node in known if node and node.is_outside and node.size_bytes}
        moved, now = {node.content for node in replaced}, self._clock()
        died_at = self._last_alive_at() + _DYING_S if any(each.phase == "crashed" for each in watches) else 0
        for path, before, after, changed_at, is_revealed in differences:
            suspects = [each for each in watches if each.phase != "crashed" or changed_at < died_at]
            chosen = likeliest(suspects, path) if suspects else None
            if not is_revealed:
                self.edits.add(self.workspace, path, before, after, chosen.author if chosen else None, now)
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
            self.edits.expire(self.workspace, self._clock() - self._lifetime_s)
        if changes := self.index.take_unwritten() + self.edits.take_unwritten():
            await self._writer.write(changes)
        if changes or is_tidied or self.index.marked:
            await in_daemon_thread(partial(self._tidy, is_tidied))

    def _tidy(self, is_tidied: bool) -> None:
        self._opens.watch({path: self.index.stamps[path] for path in self.index.marked})
        if is_tidied:
            present = {node.content for node in self.index.nodes.values()}
            self.copies.keep_only(present | self.edits.old_contents(self.workspace, present, self._limit_bytes))

    def _note_alive(self) -> None:
        with suppress(OSError):
            self._alive.touch()

    def _last_alive_at(self) -> float:
        try:
            return self._alive.stat().st_mtime
        except OSError:
            return -_DYING_S


def _delete(*folders: Path) -> None:
    """A command may have closed a folder, or nested folders deeper than Python can recurse. No link is followed."""
    for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
        subprocess.run([*command, *(folder.absolute() for folder in folders)], capture_output=True)
    if left := next(filter(Path.exists, folders), None):
        raise UnavailableError(f"{left} could not be deleted.")
