"""A temporary folder for each task, so that no task comes upon what another has left."""

import asyncio
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wakeful_sdk import Plugin

_Task = tuple[str | None, str]  # whose it is, and its message's id

_KEPT_S = 2 * 3600  # longer than a task waits for an approval


class TemporaryFolders:
    """Makes a task's folder, and deletes it once no command has used it for a while."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin = plugin
        self._folders: dict[_Task, Path] = {}
        self._users: Counter[_Task] = Counter()
        self._expiries: dict[_Task, asyncio.Task[None]] = {}

    @contextmanager
    def use(self, task: _Task) -> Iterator[Path]:
        if expiry := self._expiries.pop(task, None):
            expiry.cancel()
        if task not in self._folders:
            self._folders[task] = Path(tempfile.mkdtemp(prefix=""))
        self._users[task] += 1
        try:
            yield self._folders[task]
        finally:
            self._users -= Counter([task])
            if task not in self._users:
                self._expiries[task] = asyncio.create_task(self._expire(task))

    async def erase(self, user: str) -> None:
        for task in [each for each in self._expiries if each[0] == user]:
            if expiry := self._expiries.pop(task, None):
                expiry.cancel()
                await asyncio.to_thread(shutil.rmtree, self._folders.pop(task), ignore_errors=True)

    async def _expire(self, task: _Task) -> None:
        with suppress(OSError):
            if any(self._folders[task].iterdir()):
                with self._plugin.busy(is_working=False):  # an idle plugin is stopped, and its temporary files go
                    await asyncio.sleep(_KEPT_S)
        del self._expiries[task]
        await asyncio.to_thread(shutil.rmtree, self._folders.pop(task), ignore_errors=True)
