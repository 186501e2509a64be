"""A temporary folder for each task, so that no task comes upon what another has left."""

import asyncio
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wakeful_sdk import Plugin

_KEPT_S = 2 * 3600  # longer than a task waits for an approval


class TemporaryFolders:
    """Makes a task's folder, and deletes it once no command has used it for a while."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin = plugin
        self._folders: dict[str, Path] = {}
        self._users: Counter[str] = Counter()
        self._expiries: dict[str, asyncio.Task[None]] = {}

    @contextmanager
    def use(self, task: str) -> Iterator[Path]:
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

    async def _expire(self, task: str) -> None:
        with suppress(OSError):
            if any(self._folders[task].iterdir()):
                with self._plugin.busy(is_working=False):  # an idle plugin is stopped, and its temporary files go
                    await asyncio.sleep(_KEPT_S)
        del self._expiries[task]
        await asyncio.to_thread(shutil.rmtree, self._folders.pop(task), ignore_errors=True)
