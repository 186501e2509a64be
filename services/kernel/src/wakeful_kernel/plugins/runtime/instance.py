"""One process of a plugin, from its handshake to its stop."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from wakeful_kernel.extensions.registry import PluginError
from wakeful_kernel.plugins.runtime.launch import Launcher, Release
from wakeful_kernel.plugins.runtime.log import PluginLog
from wakeful_kernel.plugins.runtime.process import EnclosingCall, FaultError, PluginProcess
from wakeful_protocol import wire
from wakeful_protocol.framing import Body
from wakeful_protocol.offers import AnyOffer, Kind
from wakeful_protocol.region import FIELD_COUNT, MAGIC
from wakeful_protocol.rules import OFFER_LIMIT, fitted
from wakeful_sdk import Event

LOAD_TIMEOUT_S = 30
_WELCOME_LIMIT_BYTES = 4 * 1024 * 1024
_HOOK_TIMEOUT_S: dict[wire.Hook, float] = {
    "start": 30,
    "begin_tasks": 5,
    "end_tasks": 2,
    "stop": 2,
    "uninstall": 30,
}

Serve = Callable[["Instance", str, Body, EnclosingCall | None], Awaitable[object]]


class Instance:
    """A started plugin: its process, what it has offered, and the events that it has yet to read."""

    process: PluginProcess
    welcome: wire.Welcome

    def __init__(self, release: Release, log: PluginLog) -> None:
        self.release, self.log = release, log
        self.offers: dict[tuple[Kind, str], AnyOffer] = {}
        self.has_changed_offers = False  # which a new process would not have
        self.busy_count = 0
        self.jobs: Counter[str | None] = Counter()  # by task
        self._is_started = False
        self._told = 0  # the last event that it has been asked to read
        self._telling: asyncio.Task[None] | None = None

    async def load(self, launcher: Launcher, serve: Serve) -> None:
        """Raises PluginError, and leaves no process, unless the handshake succeeds."""
        name = self.release.name
        self.process, self._region, region_fd = await launcher.launch(
            self.release, lambda region: PluginProcess(name, region, self.log, partial(serve, self))
        )
        greeting = wire.Greeting(
            protocol=wire.MAJOR_VERSION, name=name, region_fd=region_fd, settings=self.release.settings
        )
        lines_before = self.log.lines[-1].number if self.log.lines else 0
        try:
            async with asyncio.timeout(LOAD_TIMEOUT_S):
                self._accept(await self.process.call_raw(wire.INITIALIZE, greeting))
        except BaseException as error:
            self.process.kill("it failed to load")
            if isinstance(error, TimeoutError):
                raise PluginError(f"it was still loading after {LOAD_TIMEOUT_S} s") from None
            if isinstance(error, PluginError) and self.process.ended.done():
                words = [line.text for line in self.log.lines if line.number > lines_before][-1:]
                raise PluginError(", after it printed: ".join([self.process.ended.result().cause, *words])) from None
            raise

    def _accept(self, answer: Body) -> None:
        if (version := self.process.read(answer, wire.Version).protocol) != wire.MAJOR_VERSION:
            raise PluginError(f"it speaks protocol {version}, and this Wakeful speaks {wire.MAJOR_VERSION}")
        self.welcome = self.process.read(answer, wire.Welcome)
        if (region := self.welcome.region) and (region.magic != MAGIC.decode() or not 0 < region.fields <= FIELD_COUNT):
            raise PluginError(
                f"it expects a shared region {region.magic[:20]!r} with {region.fields} fields, "
                f"and this one is {MAGIC.decode()!r} with {FIELD_COUNT}"
            )
        if len(self.welcome.offers) > OFFER_LIMIT or len(answer.json) > _WELCOME_LIMIT_BYTES:
            raise PluginError(f"it offers over {OFFER_LIMIT:,} things, or {_WELCOME_LIMIT_BYTES:,} bytes of them")
        self.process.shares_memory = region is not None
        self.offers = {offer.key: offer for offer in self.welcome.offers} | self.offers

    async def start(self) -> None:
        """Raises PluginError, and leaves no process, unless its start handlers succeed."""
        try:
            if not self._is_started:
                await self.run_hook("start")
            self._is_started = True
        except BaseException:
            self.process.kill("it failed to start")
            raise

    async def stop(self) -> None:
        try:
            if self._is_started:
                await self.try_hook("stop")
        finally:
            self.process.kill("it was stopped", is_crash=False)

    async def run_hook(self, hook: wire.Hook) -> None:
        if hook in self.welcome.hooks:
            try:
                async with asyncio.timeout(_HOOK_TIMEOUT_S[hook]):
                    await self.process.call_raw(wire.RUN_HOOK, wire.HookRequest(hook))
            except (PluginError, TimeoutError) as error:
                cause = str(error) or f"it took over {_HOOK_TIMEOUT_S[hook]} s"
                raise PluginError(f"its {hook} handler failed: {cause}") from None

    async def try_hook(self, hook: wire.Hook) -> None:
        try:
            if self.process.is_alive:
                await self.run_hook(hook)
        except PluginError as error:
            self.log.note(str(error))

    def tell(self, event: Event) -> None:
        if self.process.is_alive and self.process.shares_memory:
            self._region.ring.write(fitted(event, self._region.ring.record_limit_bytes))
            if self._telling is None or self._telling.done():
                self._telling = asyncio.create_task(self._notify())

    async def _notify(self) -> None:
        """One call is open at a time, so a plugin that never reads costs nothing more."""
        with suppress(PluginError):
            while self._told < self._region.ring.last:
                due = wire.EventRange(self._told + 1, self._region.ring.last)
                self._told = due.last
                with suppress(FaultError):
                    await self.process.call_raw(wire.READ_EVENTS, due)
