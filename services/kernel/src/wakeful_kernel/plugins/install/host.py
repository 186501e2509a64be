"""Keeps a supervisor for each plugin in the folders."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from wakeful_common.errors import NotFoundError
from wakeful_common.watching.following import follow
from wakeful_kernel.plugins.bridge.proxy import PluginProxy
from wakeful_kernel.plugins.install.discovery import discover, find_bundled
from wakeful_kernel.plugins.install.supervisor import Supervisor, SupervisorContext
from wakeful_kernel.plugins.runtime.snapshot import keep_only
from wakeful_protocol.manifest import UNWATCHED

_log = logging.getLogger(__name__)

_SCAN_EVERY_S = 0.25
_GONE_AFTER_S = 0.7
_READY_WAITS_S = 5
_BUNDLED_WAIT_S = 30  # a first start loads them all at once
_STOP_WAITS_S = 4


class PluginHost:
    """Watches the plugin folders, and tells each plugin's supervisor when its files change."""

    def __init__(self, shared: SupervisorContext, make_proxy: Callable[[str], PluginProxy]) -> None:
        self._shared, self._make_proxy, self._tasks = shared, make_proxy, shared.tasks
        self._supervisors: dict[str, Supervisor] = {}
        self._bundled = find_bundled(shared.folders.bundled, shared.settings.bundled_plugins)
        self._missed_at: dict[str, float] = {}
        self._scan_error: str | None = None
        self.folders_lock = asyncio.Lock()  # held for a scan, and by whoever moves a plugin's files

    def present(self) -> list[Supervisor]:
        return [supervisor for _, supervisor in sorted(self._supervisors.items()) if supervisor.source]

    def named(self, name: str) -> Supervisor:
        if (supervisor := self._supervisors.get(name)) is None or supervisor.source is None:
            raise NotFoundError(f"There is no plugin named {name[:70]!r}.")
        return supervisor

    async def start(self) -> None:
        """Returns once each plugin is known, has failed to load, or has kept the others waiting too long."""
        await self.scan()
        if not self._scan_error:  # a kill may have cut a removal short
            await self._shared.files.run(keep_only, self._shared.folders.caches, set(self._supervisors))
        bundled = [each for each in self.present() if each.is_bundled]
        await asyncio.gather(_until_ready(self.present()), _until_ready(bundled, _BUNDLED_WAIT_S))
        self._watching = self._tasks.spawn(self._watch())

    async def start_chosen_backends(self) -> None:
        """Start the back ends that must now be ready. Those that no longer must are stopped once they are idle."""
        lifecycles = {each: lifecycle for each in self.present() if (lifecycle := each.proxy.lifecycle)}
        for lifecycle in lifecycles.values():
            lifecycle.wake_if_wanted()
        await _until_ready(
            each for each, lifecycle in lifecycles.items() if each.proxy.must_be_ready(lifecycle.welcome)
        )

    async def stop(self) -> None:
        """Give their stop handlers a moment."""
        self._watching.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(_STOP_WAITS_S):
                await asyncio.gather(*(supervisor.shut_down() for supervisor in self._supervisors.values()))

    async def scan(self, removed: str | None = None) -> None:
        """Files that vanish count as gone only after a moment, unless `removed` names them: a save may be under way."""
        try:
            async with self.folders_lock:
                sources = await asyncio.to_thread(discover, self._shared.folders.watched, self._bundled)
        except OSError as error:
            if str(error) != self._scan_error:
                _log.warning("Plugins cannot be listed: %s. Let Wakeful's user read them (chmod -R a+rX).", error)
            self._scan_error = str(error)
            return
        self._scan_error = None
        now, present = time.monotonic(), {name for name, each in self._supervisors.items() if each.source}
        self._missed_at = {name: self._missed_at.get(name, now) for name in present - sources.keys() - {removed}}
        lingering = {name for name, since in self._missed_at.items() if now - since < _GONE_AFTER_S}
        for name in self._shared.records.keys() - sources.keys() - lingering:
            self._shared.records.delete(name)
        self._shared.configurations.revoke_all_but(sources.keys() | lingering)
        for name in sources.keys() - self._supervisors.keys():
            self._supervisors[name] = Supervisor(self._make_proxy(name), self._shared)
            self._tasks.spawn(self._supervise(name))
        for name, supervisor in self._supervisors.items():
            if name not in lingering:
                supervisor.notice(sources.get(name))

    async def _watch(self) -> None:
        async def look() -> bool:
            await self.scan()
            return bool(self._missed_at)

        await follow(list(self._shared.folders.watched.values()), look, _SCAN_EVERY_S, UNWATCHED)

    async def _supervise(self, name: str) -> None:
        while self._supervisors[name].source:  # it may be back already
            await self._supervisors[name].run()
        del self._supervisors[name]


async def _until_ready(supervisors: Iterable[Supervisor], timeout_s: float = _READY_WAITS_S) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout_s):
            for supervisor in list(supervisors):
                await supervisor.ready()
