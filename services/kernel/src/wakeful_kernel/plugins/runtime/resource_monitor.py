"""Counts each plugin's processes and their resident memory, and ends those that have outlived their plugin.

A process tree is known by its private temporary folder. A process belongs to it by its session, by its parent, or by
the TMPDIR that it has inherited: so a daemon is found too, and so is one that an earlier kernel left behind.
"""

import asyncio
import os
import signal
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from wakeful_common.limits import MIB

PROCESS_LIMIT = 256
_COUNT_EVERY_S, _AT_REST_EVERY_S = 0.25, 5


@dataclass
class ProcessTree:
    """A plugin's process and its descendants, with their memory limit and the way to end them."""

    memory_limit_bytes: int
    leader: int | None = None
    kill: Callable[[str], None] = lambda _: None
    has_calls: Callable[[], bool] = lambda: True


class ResourceMonitor:
    """Polls the system's processes, and kills a tree that is over its limits or has lost its plugin.

    It looks less often while all are at rest: no call is open, and no tree has changed in size since the last look.
    """

    def __init__(self, temporary: Path) -> None:
        self._prefix = f"{temporary}{os.sep}"
        self._trees: dict[str, ProcessTree] = {}
        self._known: dict[int, str | None] = {}
        self._sizes: dict[str, tuple[int, int]] = {}  # by tree: its processes, and its MiB
        self._is_wanted = asyncio.Event()

    def add(self, folder: Path, tree: ProcessTree) -> None:
        self._trees[str(folder)] = tree
        self._is_wanted.set()

    def remove(self, folder: Path) -> None:
        self._trees.pop(str(folder), None)
        self._is_wanted.set()

    def wake(self) -> None:
        self._is_wanted.set()

    async def run(self) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            self._is_wanted.clear()
            sizes = self._sizes
            is_unsettled = await self._enforce()
            next_at = clock() + _COUNT_EVERY_S
            if not (is_unsettled or sizes != self._sizes or any(tree.has_calls() for tree in self._trees.values())):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._is_wanted.wait(), _AT_REST_EVERY_S if self._trees else None)
            await asyncio.sleep(next_at - clock())

    async def end_all(self) -> None:
        self._trees.clear()
        await self._enforce()

    async def _enforce(self) -> bool:
        """Whether to look again soon, as after a kill."""
        trees, has_killed = dict(self._trees), False
        try:
            found = await asyncio.to_thread(self._count, trees)
        except OSError:  # no descriptor is free to read /proc with, so it must look again
            return True
        for folder, (pids, excess) in found.items():
            if excess:
                trees[folder].kill(excess)
            if excess or folder not in self._trees:
                has_killed = True
                for pid in pids:
                    with suppress(ProcessLookupError, PermissionError):
                        os.kill(pid, signal.SIGKILL)
        return has_killed

    def _count(self, trees: dict[str, ProcessTree]) -> dict[str, tuple[list[int], str | None]]:
        leaders = {tree.leader: folder for folder, tree in trees.items()}
        members: dict[str, list[int]] = defaultdict(list)
        known: dict[int, str | None] = {}
        for pid in psutil.pids():
            with suppress(OSError):
                folder = leaders.get(os.getsid(pid)) or self._known.get(pid)
                known[pid] = folder or (None if pid in self._known else self._trace(pid, known))
                if folder := known[pid]:
                    members[folder].append(pid)
        self._known = known
        resident = {each: _memory_bytes(pids, is_exact=False) for each, pids in members.items()}
        self._sizes = {each: (len(pids), resident[each] // MIB) for each, pids in members.items()}
        return {
            each: (pids, _excess(pids, resident[each], trees[each]) if each in trees else None)
            for each, pids in members.items()
        }

    def _trace(self, pid: int, known: dict[int, str | None]) -> str | None:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            folder = known.get(process.ppid()) or process.environ().get("TMPDIR", "")
            if folder.startswith(self._prefix) and pid != os.getpid():
                return self._prefix + folder.removeprefix(self._prefix).partition(os.sep)[0]
        return None


def _excess(pids: list[int], resident_bytes: int, tree: ProcessTree) -> str | None:
    if len(pids) > PROCESS_LIMIT:
        return f"it ran over {PROCESS_LIMIT} processes"
    # Summing resident sizes counts shared pages many times. Shares of them are exact, but slow to read.
    if resident_bytes > tree.memory_limit_bytes and _memory_bytes(pids, is_exact=True) > tree.memory_limit_bytes:
        return f"it used over {tree.memory_limit_bytes // MIB:,} MiB of memory"
    return None


def _memory_bytes(pids: list[int], is_exact: bool) -> int:
    total = 0
    for pid in pids:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            resident = process.memory_info().rss
            with suppress(psutil.AccessDenied):
                resident = getattr(process.memory_full_info(), "pss", resident) if is_exact else resident
            total += resident
    return total
