"""What a plugin may ask of the rest of Wakeful."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

from wakeful_common.errors import ForbiddenError, InvalidError, TooLargeError, UnavailableError
from wakeful_common.logs import recent_lines
from wakeful_common.messages import DIAGNOSE, Address, Empty, Search, Storing, audience_of
from wakeful_common.scopes import readable_from
from wakeful_common.telemetry import span
from wakeful_kernel.assembly import Core
from wakeful_kernel.extensions.backends import KERNELS_JOBS
from wakeful_kernel.extensions.registry import PluginError
from wakeful_kernel.plugins.bridge.entries import require
from wakeful_kernel.plugins.bridge.injection import Injector, sender_of
from wakeful_kernel.plugins.runtime.instance import Instance
from wakeful_kernel.plugins.runtime.process import During, UnknownMethodError
from wakeful_kernel.state.frame import Noted
from wakeful_kernel.state.repair import repair
from wakeful_kernel.turn.model_call import ask_aside
from wakeful_protocol import wire
from wakeful_protocol.framing import Body, Loose, check_depth
from wakeful_sdk import Diagnosis, Document, Event, Media, Recollection, Sender

_Request = TypeVar("_Request")

EVENT_DATA_LIMIT_BYTES = 2048
_OPENING_WAITS_S = 20
_DIAGNOSIS_TIMEOUT_S = 90


_Answer = Callable[[Instance, Any, During | None], Awaitable[object]]


class _Method(NamedTuple):
    request: type
    answer: _Answer
    capability: str | None = None


def read_request(body: Body, kind: type[_Request]) -> _Request:
    try:
        check_depth(body.json)
        return body.read(kind)
    except ValueError as error:
        raise InvalidError(str(error)) from None


class Requests:
    def __init__(self, core: Core) -> None:
        self._core, self._parts, self._backends = core, core.parts, core.parts.backends
        injector = Injector(core)
        self._methods = {
            wire.INJECT: _Method(wire.Injection, injector.inject),
            wire.GET_STATUS: _Method(wire.StatusQuery, injector.status),
            wire.STOP: _Method(wire.StatusQuery, injector.stop),
            wire.GET_ACCOUNTS: _Method(wire.ChannelQuery, injector.accounts),
            wire.GET_MANDATE: _Method(wire.Nothing, injector.mandate),
            wire.GET_TIME_ZONE: _Method(wire.Nothing, self._time_zone),
            wire.EMIT: _Method(wire.Emission, self._emit),
            wire.GET_MEDIA: _Method(wire.MediaQuery, self._get_media),
            wire.REMEMBER: _Method(wire.Note, self._remember, "memory"),
            wire.SEARCH: _Method(wire.MemoryQuery, self._search, "memory"),
            wire.FORGET: _Method(wire.Forgetting, self._forget, "memory"),
            wire.DIAGNOSE: _Method(wire.Nothing, self._diagnose, "diagnostics"),
            wire.COMPLETE: _Method(wire.Completion, self._complete, "model"),
            wire.CALL_BACKEND: _Method(wire.BackendCall, self._call_backend, "backends"),
        }

    def add(self, name: str, request: type, answer: _Answer, capability: str) -> None:
        """For what is made after the plugin host, which needs this."""
        self._methods[name] = _Method(request, answer, capability)

    async def answer(self, instance: Instance, name: str, body: Body, during: During | None) -> object:
        if (method := self._methods.get(name)) is None:
            raise UnknownMethodError(f"there is no method {name[:70]!r}")
        if method.capability:
            require(method.capability, instance.release.code.manifest.capabilities)
        request: object = read_request(body, method.request)
        try:
            async with asyncio.timeout(_OPENING_WAITS_S):
                await self._core.is_open.wait()
        except TimeoutError:
            raise UnavailableError("Wakeful is starting or shutting down") from None
        caller = during.trace if during else {}
        # An input that nobody waits for has a trace of its own, or a chain of them would make one without end.
        parent, link = ({}, caller) if isinstance(request, wire.Injection) and not request.wait else (caller, None)
        with span(f"plugin {name}", {"wakeful.plugin": instance.release.name}, parent=parent, link=link):
            return await method.answer(instance, request, during)

    async def _time_zone(self, *_: object) -> str | None:
        return self._parts.local_time.zone_name

    async def _diagnose(self, *_: object) -> Diagnosis:
        diagnosis = await self._parts.bus.call(DIAGNOSE, Empty(), _DIAGNOSIS_TIMEOUT_S)
        diagnosis.log = diagnosis.log or list(recent_lines)
        return diagnosis

    async def _emit(self, instance: Instance, request: wire.Emission, _: During | None) -> None:
        if (size := len(Body.of([request.type, request.data]).json)) > EVENT_DATA_LIMIT_BYTES:
            raise TooLargeError(f"the event's data is {size:,} bytes, and the limit is {EVENT_DATA_LIMIT_BYTES:,}")
        event = Event(type=f"{instance.release.name}.{request.type}", text=request.text, data=request.data)
        self._parts.events.tell_plugins(event)

    async def _get_media(self, _: Instance, request: wire.MediaQuery, during: During | None) -> Media:
        return await self._parts.media.get(sender_of(request, during), request.reference)

    async def _remember(self, instance: Instance, request: wire.Note, during: During | None) -> str:
        sender = sender_of(request, during)
        text, source = instance.log.without_secrets(request.text), f"plugin {instance.release.name}"
        note = Document(id=request.id or self._parts.new_id(), text=text, source=source)
        await self._core.memories.remember(Storing(audience_of(sender), [note]))
        return note.id

    async def _search(self, instance: Instance, request: wire.MemoryQuery, during: During | None) -> list[Recollection]:
        scopes = readable_from(audience_of(sender_of(request, during)))
        found = await self._core.memories.search(
            Search(scopes, instance.log.without_secrets(request.query), request.limit)
        )
        if during and during.context and (task := self._core.agents.task(during.context.message_id)):
            self._parts.journal.sync(task.frame, Noted(frozenset(Address(each.scope, each.id) for each in found)))
        return found

    async def _forget(self, _: Instance, request: wire.Forgetting, during: During | None) -> None:
        await self._core.memories.forget(Address(audience_of(sender_of(request, during)), request.id))

    async def _complete(self, instance: Instance, request: wire.Completion, during: During | None) -> str:
        if not (said := repair(request.messages)):
            raise InvalidError("the prompt is empty")
        sender = during.context.sender if during and during.context else Sender()
        for message in said:
            message.text = self._masked(instance, sender, message.text)
        return await ask_aside(self._parts, self._masked(instance, sender, request.system), said)

    def _masked(self, instance: Instance, sender: Sender, text: str) -> str:
        return self._parts.secrets.masked(sender, instance.log.without_secrets(text))

    async def _call_backend(self, _: Instance, request: wire.BackendCall, during: During | None) -> Loose:
        if request.job in KERNELS_JOBS:
            raise ForbiddenError(f"only Wakeful itself calls the {request.job} back end")
        on, timeout_s = during.context if during else None, self._parts.settings.tool_timeout_s
        task = self._core.agents.task(on.message_id) if on else None
        agent = task.agent.charter.id if task and task.agent.charter else "main"
        try:
            async with asyncio.timeout(timeout_s):
                return await self._backends.call(request.job, agent, request.method, request.arguments, Loose, on)
        except TimeoutError:
            raise PluginError(f"the {request.job} back end took over {timeout_s:g} s") from None
