"""A plugin as the registry sees it: one thing to call, whichever version and process serve it now."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar, cast

from wakeful_common.errors import ForbiddenError, InvalidError
from wakeful_kernel.extensions.backends import Backends
from wakeful_kernel.extensions.registry import Activity, PluginError, Registry
from wakeful_kernel.plugins.bridge.entries import EntryMaker
from wakeful_kernel.plugins.bridge.registrations import Registrations
from wakeful_kernel.plugins.bridge.requests import RequestHandler, read_request
from wakeful_kernel.plugins.runtime.instance import Instance
from wakeful_kernel.plugins.runtime.launch import Launcher, Release
from wakeful_kernel.plugins.runtime.lifecycle import Lifecycle
from wakeful_kernel.plugins.runtime.log import PluginLog
from wakeful_kernel.plugins.runtime.process import EnclosingCall
from wakeful_kernel.plugins.runtime.snapshot import Snapshot
from wakeful_protocol import wire
from wakeful_protocol.conversations import CONVERSATIONS, sees_conversations
from wakeful_protocol.framing import Body
from wakeful_protocol.offers import AnyOffer
from wakeful_protocol.rules import OFFER_LIMIT
from wakeful_sdk import Event, ToolContext

_Result = TypeVar("_Result")

_TASK_LIMIT = 1000
_PROBLEM_LIMIT_CHARS = 1000
_PROBLEM_LIMIT = 16
_PAUSE_PER_WORK = 4


@dataclass(eq=False)
class PluginProxy:
    """Passes calls to the version that serves now, and keeps the plugin's log and problems across versions."""

    name: str
    registry: Registry
    backends: Backends
    maker: EntryMaker
    launcher: Launcher
    requests: RequestHandler

    def __post_init__(self) -> None:
        self.log = PluginLog(self.name)
        self.registrations = Registrations(self.name, self, self.registry, self.maker)
        self.lifecycle: Lifecycle | None = None
        self._problems: dict[str, str] = {}  # by what each is about
        self.last_success_at: float | None = None
        self.restarts = 0
        self._jobs_begun: dict[str | None, int] = {}  # by task, for the latest
        self.on_welcome: Callable[[wire.Welcome], None] = lambda _: None
        self.on_proof: Callable[[], None] = lambda: None
        self.on_failure: Callable[[Lifecycle, str], None] = lambda _lifecycle, _problem: None
        self.ask_to_see: Callable[[Snapshot], bool] = lambda _: False  # whether that version may see conversations
        self._registering = asyncio.Lock()

    async def call(self, method: str, params: object, result: type[_Result], on: ToolContext | None = None) -> _Result:
        if self.lifecycle is None:
            raise PluginError(f"the plugin {self.name} is down")
        answer = await self.lifecycle.call(method, params, result, on)
        if isinstance(answer, wire.ToolResult):
            answer.text = self.log.without_secrets(answer.text)
        return cast(_Result, self.log.without_secrets(answer)) if isinstance(answer, str) else answer

    def tell(self, event: Event) -> None:
        if self.lifecycle and self.lifecycle.instance and self.lifecycle.phase == "running":
            self.lifecycle.instance.tell(event)

    def activity(self, message_id: str) -> Activity:
        """A job that names no task may be any task's."""
        instance = self.lifecycle.instance if self.lifecycle and self.lifecycle.phase == "running" else None
        jobs_begun = self._jobs_begun.get(message_id, 0) + self._jobs_begun.get(None, 0)
        if instance is None:
            return Activity(jobs_begun)
        is_working = message_id in instance.jobs or None in instance.jobs
        return Activity(jobs_begun, is_working, instance.busy_count > 0, not instance.process.is_settled)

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
        self.registrations.replace(offers, capabilities)
        self.registry.withdraw(self.name)

    def hand_to(self, lifecycle: Lifecycle | None) -> None:
        if self.lifecycle:
            self.lifecycle.retire()
        self.lifecycle, self._problems = lifecycle, {}
        if lifecycle is None:
            self.registry.withdraw(self.name)
            return
        offers = lifecycle.instance.offers.values() if lifecycle.instance else lifecycle.welcome.offers
        self.registrations.replace(offers, lifecycle.release.code.manifest.capabilities)

    def announce(self) -> None:
        tools = [entry.name for entry in self.registry.entries_of(self.name) if entry.offer.kind() == "tool"]
        self.log.note(f"it is loaded. Tools: {', '.join(tools) or 'none'}")
        for refusal in self.registrations.refusals:
            self.log.note(refusal, logging.WARNING)

    def clear(self) -> None:
        self.hand_to(None)
        self.registrations.replace([], [])

    async def load(self, release: Release) -> Instance:
        instance = Instance(release, self.log)
        await instance.load(self.launcher, self._answer)
        return instance

    def must_be_ready(self, welcome: wire.Welcome) -> bool:
        return self.backends.must_be_ready(welcome.offers)

    def on_loaded(self, lifecycle: Lifecycle, instance: Instance) -> None:
        sees = any(map(sees_conversations, instance.offers.values()))  # it may offer more than at its last start
        if lifecycle is self.lifecycle and (not sees or self.ask_to_see(lifecycle.release.code)):
            self.registrations.replace(instance.offers.values(), lifecycle.release.code.manifest.capabilities)
            self.on_welcome(instance.welcome)

    def on_steady(self, lifecycle: Lifecycle) -> None:
        if lifecycle is self.lifecycle:
            self.on_proof()

    def on_down(self, lifecycle: Lifecycle, problem: str) -> None:
        if lifecycle is self.lifecycle:
            self.restarts += 1
            self._problems = {about: each for about, each in self._problems.items() if not about}
            self.report(problem)
            self.registry.withdraw(self.name)
            self.on_failure(lifecycle, problem)

    async def _answer(self, instance: Instance, method: str, body: Body, during: EnclosingCall | None) -> object:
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
            step = 1 if (busy := read_request(body, wire.Busy)).is_busy else -1
            instance.busy_count = max(0, instance.busy_count + step)
            instance.jobs += Counter({busy.message_id: step * busy.is_working})
            if busy.is_busy and busy.is_working:
                self._jobs_begun[busy.message_id] = self._jobs_begun.pop(busy.message_id, 0) + 1
                self._jobs_begun = dict([*self._jobs_begun.items()][-_TASK_LIMIT:])
        else:
            if method == wire.GET_STATUS or (method == wire.INJECT and read_request(body, wire.Injection).wait):
                # It may give an input in anyone's name, and the reply draws on that person's conversation.
                self._require_conversations(instance)
            return await self.requests.answer(instance, method, body, during)
        return None

    def _register(self, instance: Instance, body: Body) -> None:
        offer: AnyOffer = read_request(body, AnyOffer)  # type: ignore[arg-type]
        if offer.key not in instance.offers and len(instance.offers) >= OFFER_LIMIT:
            raise InvalidError(f"a plugin may register {OFFER_LIMIT:,} things")
        if sees_conversations(offer):
            self._require_conversations(instance)
        take = self.registrations.add if self._is_serving(instance) else self.registrations.check
        take(offer, instance.release.code.manifest.capabilities)
        instance.offers[offer.key], instance.has_changed_offers = offer, True

    def _unregister(self, instance: Instance, body: Body) -> None:
        key = read_request(body, wire.OfferKey)
        instance.offers.pop((key.kind, key.name), None)
        instance.has_changed_offers = True
        if self._is_serving(instance):
            self.registrations.remove((key.kind, key.name))

    def _require_conversations(self, instance: Instance) -> None:
        if not self.ask_to_see(instance.release.code):
            raise ForbiddenError(f"this needs the owner's grant of {CONVERSATIONS}, and the plugin now waits for that")

    def _is_serving(self, instance: Instance) -> bool:
        return self.lifecycle is not None and self.lifecycle.instance is instance
