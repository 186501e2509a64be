"""What a plugin may ask of the rest of Wakeful."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from wakeful_common.bus import Bus
from wakeful_common.errors import ForbiddenError, InvalidError, TooLargeError, UnavailableError
from wakeful_common.messages import DIAGNOSE, Address, Empty, Search, Source, StoreRequest, audience_of
from wakeful_common.telemetry import span
from wakeful_common.telemetry.logs import recent_lines
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.conversation.media import MediaCache
from wakeful_kernel.extensions.backends import KERNELS_JOBS, Backends
from wakeful_kernel.extensions.events import Events
from wakeful_kernel.extensions.registry import PluginError
from wakeful_kernel.household.local_time import LocalTime
from wakeful_kernel.household.secret_filter import SecretFilter
from wakeful_kernel.memory.memories import Memories
from wakeful_kernel.plugins.bridge.injection import Injector
from wakeful_kernel.plugins.bridge.refusals import as_refusal
from wakeful_kernel.plugins.bridge.spending import payer_of
from wakeful_kernel.plugins.runtime.instance import Instance
from wakeful_kernel.plugins.runtime.process import EnclosingCall, UnknownMethodError
from wakeful_kernel.recall.outside import as_written_in, expose_to
from wakeful_kernel.state.frame import Noted
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.state.repair import repair
from wakeful_kernel.turn.gateway import Gateway
from wakeful_protocol import wire
from wakeful_protocol.framing import Body, Loose, check_depth
from wakeful_protocol.rules import check_capability
from wakeful_sdk import Diagnosis, Document, Event, Media, Recollection, Sender

_Request = TypeVar("_Request")

EVENT_DATA_LIMIT_BYTES = 2048
_OPENING_WAITS_S = 20
_DIAGNOSIS_TIMEOUT_S = 90

_Answer = Callable[[Instance, Any, EnclosingCall | None], Awaitable[object]]


def read_request(body: Body, kind: type[_Request]) -> _Request:
    try:
        check_depth(body.json)
        return body.read(kind)
    except ValueError as error:
        raise InvalidError(str(error)) from None


@dataclass(eq=False)
class RequestHandler:
    """Checks each request from a plugin against its capabilities, and answers it."""

    injector: Injector
    agents: Agents
    memories: Memories
    backends: Backends
    bus: Bus
    events: Events
    journal: Journal
    local_time: LocalTime
    media: MediaCache
    secrets: SecretFilter
    gateway: Gateway
    new_id: Callable[[], str]
    is_open: asyncio.Event
    timeout_s: float

    def __post_init__(self) -> None:
        self._methods: dict[str, tuple[type, _Answer]] = {
            wire.INJECT: (wire.Injection, self.injector.inject),
            wire.GET_STATUS: (wire.StatusQuery, self.injector.status),
            wire.STOP: (wire.StatusQuery, self.injector.stop),
            wire.GET_ACCOUNTS: (wire.ChannelQuery, self.injector.accounts),
            wire.GET_MANDATE: (wire.Nothing, self.injector.mandate),
            wire.GET_TIME_ZONE: (wire.Nothing, self._time_zone),
            wire.EMIT: (wire.Emission, self._emit),
            wire.GET_MEDIA: (wire.MediaQuery, self._get_media),
            wire.REMEMBER: (wire.Note, self._remember),
            wire.SEARCH: (wire.MemoryQuery, self._search),
            wire.FORGET: (wire.Forgetting, self._forget),
            wire.DIAGNOSE: (wire.Nothing, self._diagnose),
            wire.COMPLETE: (wire.Completion, self._complete),
            wire.CALL_BACKEND: (wire.BackendCall, self._call_backend),
        }

    def add(self, name: str, request: type, answer: _Answer) -> None:
        """For what is made after the plugin host, which needs this."""
        self._methods[name] = request, answer

    async def answer(self, instance: Instance, name: str, body: Body, during: EnclosingCall | None) -> object:
        if name not in self._methods:
            raise UnknownMethodError(f"there is no method {name[:70]!r}")
        with as_refusal():
            check_capability(name, instance.release.code.manifest.capabilities)
        kind, answer = self._methods[name]
        request: object = read_request(body, kind)
        try:
            async with asyncio.timeout(_OPENING_WAITS_S):
                await self.is_open.wait()
        except TimeoutError:
            raise UnavailableError("Wakeful is starting or shutting down") from None
        caller = during.trace if during else {}
        # An input that nobody waits for has a trace of its own, or a chain of them would make one without end.
        parent, link = ({}, caller) if isinstance(request, wire.Injection) and not request.wait else (caller, None)
        with span(f"plugin {name}", {"wakeful.plugin": instance.release.name}, parent=parent, link=link):
            return await answer(instance, request, during)

    async def _time_zone(self, *_: object) -> str | None:
        return self.local_time.zone_name

    async def _diagnose(self, *_: object) -> Diagnosis:
        diagnosis = await self.bus.call(DIAGNOSE, Empty(), _DIAGNOSIS_TIMEOUT_S)
        diagnosis.log = diagnosis.log or list(recent_lines)
        return diagnosis

    async def _emit(self, instance: Instance, request: wire.Emission, _: EnclosingCall | None) -> None:
        if (size := len(Body.of([request.type, request.data]).json)) > EVENT_DATA_LIMIT_BYTES:
            raise TooLargeError(f"the event's data is {size:,} bytes, and the limit is {EVENT_DATA_LIMIT_BYTES:,}")
        event = Event(type=f"{instance.release.name}.{request.type}", text=request.text, data=request.data)
        self.events.tell_plugins(event)

    async def _get_media(self, _: Instance, request: wire.MediaQuery, during: EnclosingCall | None) -> Media:
        media = await self.media.get(self.injector.on_behalf(request, during), request.reference)
        if task := self.injector.caller(during):
            task.frame.expose(Source("attachment"))
        return media

    async def _remember(self, instance: Instance, request: wire.Note, during: EnclosingCall | None) -> str:
        sender = self.injector.on_behalf(request, during)
        text, source = instance.log.without_secrets(request.text), f"plugin {instance.release.name}"
        note = Document(id=request.id or self.new_id(), text=text, source=source)
        if task := self.injector.caller(during):
            note = as_written_in(task.frame, note)
        await self.memories.remember(StoreRequest(audience_of(sender), [note]))
        return note.id

    async def _search(
        self, instance: Instance, request: wire.MemoryQuery, during: EnclosingCall | None
    ) -> list[Recollection]:
        scopes = self.memories.long_term.readable_from(audience_of(self.injector.on_behalf(request, during)))
        found = await self.memories.search(Search(scopes, instance.log.without_secrets(request.query), request.limit))
        if task := self.injector.caller(during):
            expose_to(task.frame, found, self.injector.registry)
            self.journal.sync(task.frame, Noted(frozenset(Address(each.scope, each.id) for each in found)))
        return found

    async def _forget(self, _: Instance, request: wire.Forgetting, during: EnclosingCall | None) -> None:
        await self.memories.forget(Address(audience_of(self.injector.on_behalf(request, during)), request.id))

    async def _complete(self, instance: Instance, request: wire.Completion, during: EnclosingCall | None) -> str:
        if not (said := repair(request.messages)):
            raise InvalidError("the prompt is empty")
        payer, task = payer_of(wire.OnBehalf(), during), self.injector.caller(during)
        for message in said:
            message.text = self._masked(instance, payer.sender, message.text)
        system = self._masked(instance, payer.sender, request.system)
        return await self.gateway.ask_aside(system, said, payer=payer, frame=task.frame if task else None)

    def _masked(self, instance: Instance, sender: Sender, text: str) -> str:
        return self.secrets.masked(sender, instance.log.without_secrets(text))

    async def _call_backend(self, _: Instance, request: wire.BackendCall, during: EnclosingCall | None) -> Loose:
        if request.job in KERNELS_JOBS:
            raise ForbiddenError(f"only Wakeful itself calls the {request.job} back end")
        on = during.context if during else None
        task = self.agents.task(on.message_id) if on else None
        agent = task.resident.id if task and task.resident else "main"
        try:
            async with asyncio.timeout(self.timeout_s):
                return await self.backends.call(request.job, agent, request.method, request.arguments, Loose, on)
        except TimeoutError:
            raise PluginError(f"the {request.job} back end took over {self.timeout_s:g} s") from None
