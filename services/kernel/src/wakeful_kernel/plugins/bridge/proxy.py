"""A plugin as the registry sees it: one thing to call, whichever version and process serve it now."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from typing import TypeVar, cast

from wakeful_common.errors import InvalidError
from wakeful_kernel.extensions.backends import Backends
from wakeful_kernel.extensions.registry import PluginError, Registry
from wakeful_kernel.plugins.bridge.entries import EntryMaker
from wakeful_kernel.plugins.bridge.registrations import Holdings
from wakeful_kernel.plugins.bridge.requests import Requests, read_request
from wakeful_kernel.plugins.runtime.instance import Instance
from wakeful_kernel.plugins.runtime.launch import Launcher, Release
from wakeful_kernel.plugins.runtime.lifecycle import Keeper
from wakeful_kernel.plugins.runtime.log import PluginLog
from wakeful_kernel.plugins.runtime.process import During
from wakeful_protocol import wire
from wakeful_protocol.framing import Body
from wakeful_protocol.offers import AnyOffer
from wakeful_protocol.rules import OFFER_LIMIT
from wakeful_sdk import Event, ToolContext

_Result = TypeVar("_Result")

_PROBLEM_LIMIT_CHARS = 1000
_PROBLEM_LIMIT = 16
_PAUSE_PER_WORK = 4


class Front:
    def __init__(
        self,
        name: str,
        registry: Registry,
        backends: Backends,
        maker: EntryMaker,
        launcher: Launcher,
        requests: Requests,
    ) -> None:
        self.name, self._registry, self._launcher, self._requests = name, registry, launcher, requests
        self._backends = backends
        self.log = PluginLog(name)
        self.holdings = Holdings(name, self, registry, maker)
        self.keeper: Keeper | None = None
        self._problems: dict[str, str] = {}  # by what each is about
        self.last_success_at: float | None = None
        self.restarts = 0
        self.on_welcome: Callable[[wire.Welcome], None] = lambda _: None
        self._registering = asyncio.Lock()

    async def call(self, method: str, params: object, result: type[_Result], on: ToolContext | None = None) -> _Result:
        if self.keeper is None:
            raise PluginError(f"the plugin {self.name} is down")
        answer = await self.keeper.call(method, params, result, on)
        if isinstance(answer, wire.ToolResult):
            answer.text = self.log.without_secrets(answer.text)
        return cast(_Result, self.log.without_secrets(answer)) if isinstance(answer, str) else answer

    def tell(self, event: Event) -> None:
        if self.keeper and self.keeper.instance and self.keeper.phase == "running":
            self.keeper.instance.tell(event)

    @property
    def problem(self) -> str | None:
        return "; ".join(self._problems.values()) or None

    def report(self, problem: str | None, about: str = "") -> None:
        if problem is None:
            self.last_success_at = time.time()
            self._problems.pop(about, None)
        elif (problem := self.log.masked(problem)[:_PROBLEM_LIMIT_CHARS]) != self._problems.get(about):
            self.log.note(problem, logging.WARNING)
            self._problems = dict([*self._problems.items(), (about, problem)][-_PROBLEM_LIMIT:])

    def hold_names(self, offers: Iterable[AnyOffer], capabilities: list[str]) -> None:
        """Until a version serves. Its guards deny meanwhile."""
        self.holdings.replace(offers, capabilities)
        self._registry.withdraw(self.name)

    def hand_to(self, keeper: Keeper | None) -> None:
        if self.keeper:
            self.keeper.retire()
        self.keeper, self._problems = keeper, {}
        if keeper is None:
            self._registry.withdraw(self.name)
            return
        offers = keeper.instance.offers.values() if keeper.instance else keeper.welcome.offers
        self.holdings.replace(offers, keeper.release.code.manifest.capabilities)

    def announce(self) -> None:
        tools = [entry.name for entry in self._registry.entries_of(self.name) if entry.offer.kind() == "tool"]
        self.log.note(f"it is loaded. Tools: {', '.join(tools) or 'none'}")
        for refusal in self.holdings.refusals:
            self.log.note(refusal, logging.WARNING)

    def clear(self) -> None:
        self.hand_to(None)
        self.holdings.replace([], [])

    async def load(self, release: Release) -> Instance:
        instance = Instance(release, self.log)
        await instance.load(self._launcher, self._answer)
        return instance

    def must_be_ready(self, welcome: wire.Welcome) -> bool:
        return self._backends.must_be_ready(welcome.offers)

    def on_loaded(self, keeper: Keeper, instance: Instance) -> None:
        if keeper is self.keeper:
            self.holdings.replace(instance.offers.values(), keeper.release.code.manifest.capabilities)
            self.on_welcome(instance.welcome)

    def on_down(self, keeper: Keeper, problem: str) -> None:
        if keeper is self.keeper:
            self.restarts += 1
            self._problems = {about: each for about, each in self._problems.items() if not about}
            self.report(problem)
            self._registry.withdraw(self.name)

    async def _answer(self, instance: Instance, method: str, body: Body, during: During | None) -> object:
        """The process that asks is who is asking, so no plugin can act as another."""
        if method in (wire.REGISTER, wire.UNREGISTER):
            async with self._registering:
                started_at = time.monotonic()
                try:
                    (self._register if method == wire.REGISTER else self._unregister)(instance, body)
                finally:  # each change has the registry indexed anew, so a loop of them is paced
                    await asyncio.sleep(_PAUSE_PER_WORK * (time.monotonic() - started_at))
        elif method == wire.REPORT_HEALTH:
            health = read_request(body, wire.HealthReport)
            self.report(health.problem, health.about)
        elif method == wire.SET_BUSY:
            instance.busy_count = max(0, instance.busy_count + (1 if read_request(body, wire.Busy).is_busy else -1))
        else:
            return await self._requests.answer(instance, method, body, during)
        return None

    def _register(self, instance: Instance, body: Body) -> None:
        offer: AnyOffer = read_request(body, AnyOffer)  # type: ignore[arg-type]
        if offer.key not in instance.offers and len(instance.offers) >= OFFER_LIMIT:
            raise InvalidError(f"a plugin may register {OFFER_LIMIT:,} things")
        take = self.holdings.add if self._is_serving(instance) else self.holdings.check
        take(offer, instance.release.code.manifest.capabilities)
        instance.offers[offer.key], instance.has_changed_offers = offer, True

    def _unregister(self, instance: Instance, body: Body) -> None:
        key = read_request(body, wire.OfferKey)
        instance.offers.pop((key.kind, key.name), None)
        instance.has_changed_offers = True
        if self._is_serving(instance):
            self.holdings.remove((key.kind, key.name))

    def _is_serving(self, instance: Instance) -> bool:
        return self.keeper is not None and self.keeper.instance is instance
