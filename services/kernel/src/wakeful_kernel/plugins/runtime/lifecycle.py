"""Keeps one version of a plugin serving: starts it on demand, stops it when idle, and restarts it after a crash."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol, TypeVar

from wakeful_common.messages import Phase
from wakeful_common.telemetry.metrics import count_plugin_restart
from wakeful_kernel.extensions.registry import PluginError
from wakeful_kernel.plugins.runtime.instance import Instance
from wakeful_kernel.plugins.runtime.launch import Release
from wakeful_protocol.offers import AnyOffer, HandlerOffer
from wakeful_protocol.wire import Welcome
from wakeful_sdk import ToolContext, encodable

_log = logging.getLogger(__name__)

_Result = TypeVar("_Result")

BACK_OFF_S = (0, 0.5, 1, 2, 4)  # one crash more parks it
PARKED_S = 900
_STEADY_AFTER_S = 30


class LifecycleOwner(Protocol):
    """Starts a lifecycle's processes, and hears when one has loaded, proved itself or gone down."""

    async def load(self, release: Release) -> Instance: ...

    def must_be_ready(self, welcome: Welcome) -> bool: ...

    def on_loaded(self, lifecycle: "Lifecycle", instance: Instance) -> None: ...

    def on_steady(self, lifecycle: "Lifecycle") -> None: ...

    def on_down(self, lifecycle: "Lifecycle", problem: str) -> None: ...


def cause_of(error: Exception) -> str:
    """Whatever a plugin's files or answers set off in the kernel, it fails that plugin alone."""
    if not isinstance(error, PluginError):
        _log.error("Running a plugin hit a bug", exc_info=error)
    return encodable(str(error) if isinstance(error, PluginError) else f"{type(error).__name__}: {error}")


def stays_up(welcome: Welcome) -> bool:
    has_work = "start" in welcome.hooks or "begin_tasks" in welcome.hooks
    return welcome.keep_alive or has_work or any(map(_is_always_wanted, welcome.offers))


def _is_always_wanted(offer: AnyOffer) -> bool:
    if isinstance(offer, HandlerOffer):
        return offer.guard or not offer.is_choosy
    return offer.kind() in ("subscription", "input_channel")


class Lifecycle:
    """The state machine of one version of a plugin, with its current process and its count of crashes."""

    def __init__(
        self, owner: LifecycleOwner, release: Release, welcome: Welcome, loaded: Instance | None, idle_s: float
    ) -> None:
        self._owner, self.release, self.welcome, self._idle_s = owner, release, welcome, idle_s
        self.instance = loaded
        self.phase: Phase = "starting" if loaded or self._stays_up else "idle"
        self.tasks_have_ended = asyncio.Event()
        self._users, self._used_at = 0, time.monotonic()
        self.crashes = 0  # since it last answered a call, or ran for a while
        self.has_run = self._has_been_steady = self._is_retired = False
        self._changed = asyncio.Event()

    @property
    def _stays_up(self) -> bool:
        return stays_up(self.welcome) or self._owner.must_be_ready(self.welcome)

    def wake_if_wanted(self) -> None:
        if self.phase == "idle" and self._stays_up:
            self._enter("starting")

    async def call(self, method: str, params: object, result: type[_Result], on: ToolContext | None) -> _Result:
        self._users += 1
        try:
            answer = await (await self._serving()).process.call(method, params, result, on)
        finally:
            self._let_go()
        self._note_steady()
        return answer

    def _note_steady(self) -> None:
        self.crashes = 0
        if not self._has_been_steady:
            self._has_been_steady = True
            self._owner.on_steady(self)

    async def uninstall(self) -> None:
        if "uninstall" in self.welcome.hooks:
            self._users += 1
            try:
                await (await self._serving()).run_hook("uninstall")
            finally:
                self._let_go()

    def _let_go(self) -> None:
        self._users, self._used_at = self._users - 1, time.monotonic()
        if self._is_retired:
            self._announce()

    async def has_tried(self) -> None:
        await self._until(lambda: self.phase != "starting" or self._is_retired)

    def retire(self) -> None:
        """`run` returns once the calls in flight have ended."""
        self._is_retired = True
        self._announce()

    async def run(self, predecessor_done: asyncio.Event | None) -> None:
        """Its tasks begin after its predecessor's have ended: two that poll one service get in each other's way."""
        try:
            while True:
                await self._until(lambda: self.phase != "idle" or self._is_retired)
                if self._is_retired and not self._users:
                    return
                try:
                    await self._live(predecessor_done)
                except Exception as error:
                    await self._back_off(cause_of(error))
        finally:
            self.tasks_have_ended.set()
            if self.instance:
                self.instance.process.kill("it was shut down", is_crash=False)

    async def _serving(self) -> Instance:
        while True:
            if self.instance:
                await self.instance.process.settled()  # a call that started beside a stopped one would die with it
            if self.phase in ("restarting", "failed"):
                raise PluginError(f"the plugin {self.release.name} is down")
            if self.phase == "running" and self.instance and self.instance.process.is_alive:
                return self.instance
            if self.phase == "idle":
                self._enter("starting")
            await self._changed.wait()

    async def _live(self, predecessor_done: asyncio.Event | None) -> None:
        """One process's life. Raises PluginError if it ends badly."""
        is_new = self.instance is None
        if self.instance is None:
            self.instance = await self._owner.load(self.release)
            if needs := self.instance.welcome.needs:
                await self.instance.stop()
                raise PluginError(f"it now needs {needs}")
            self.welcome = self.instance.welcome
            self._enter("starting")
        instance = self.instance
        instance.process.ended.add_done_callback(lambda _: self._announce())
        await instance.start()
        if is_new:  # only now, so that the last process's guards deny until a start handler has registered its own
            self._owner.on_loaded(self, instance)
        self._used_at = time.monotonic()
        self._enter("running")
        self.has_run = True
        steadying = asyncio.get_running_loop().call_later(_STEADY_AFTER_S, self._note_steady)
        instance.process.ended.add_done_callback(lambda _: steadying.cancel())
        if predecessor_done:
            await predecessor_done.wait()
        await instance.try_hook("begin_tasks")
        await self._serve(instance)
        exited = await asyncio.shield(instance.process.ended)
        if exited.is_crash:
            raise PluginError(f"it crashed: {exited.cause}")
        self.instance = None
        self._enter("starting" if self._users or self._stays_up else "idle")

    async def _serve(self, instance: Instance) -> None:
        """Until it ends, is retired, or has been idle."""

        def has_ended() -> bool:
            return instance.process.ended.done()

        while not (has_ended() or self._is_retired):
            is_wanted = self._users or instance.busy_count or instance.has_changed_offers or self._stays_up
            if (left_s := self._idle_s - (0 if is_wanted else time.monotonic() - self._used_at)) <= 0:
                break
            await self._until(lambda: has_ended() or self._is_retired, left_s)
        if self._is_retired:
            await instance.try_hook("end_tasks")
            self.tasks_have_ended.set()
            await self._until(lambda: has_ended() or not self._users)
        if not has_ended():
            self._enter("starting" if self._users else "idle")
            await instance.stop()

    async def _back_off(self, problem: str) -> None:
        if self.instance:
            self.instance.process.kill("it failed")
        self.instance, is_parked = None, self.crashes >= len(BACK_OFF_S)
        self._enter("failed" if is_parked else "restarting")
        if is_parked:
            problem += f". That is {self.crashes + 1} failures in a row, so it is parked for {PARKED_S // 60} minutes"
        self._owner.on_down(self, problem)
        await self._until(lambda: self._is_retired, PARKED_S if is_parked else BACK_OFF_S[self.crashes])
        self.crashes += 1
        if not self._is_retired:
            count_plugin_restart(self.release.name)
        await asyncio.sleep(0)  # so that waiting calls see that it is down

    def _enter(self, phase: Phase) -> None:
        self.phase = phase
        self._announce()

    def _announce(self) -> None:
        self._changed.set()
        self._changed.clear()

    async def _until(self, condition: Callable[[], object], timeout_s: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while not condition():
                    await self._changed.wait()
