"""Turns each request of the kernel's into a call of the plugin's own function, and what that returns into a result."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from wakeful_protocol import wire
from wakeful_protocol.contexts import CONTEXT_TYPES
from wakeful_protocol.framing import Body, Loose
from wakeful_protocol.media import Media
from wakeful_protocol.offers import HandlerOffer, Kind, SubscriptionOffer
from wakeful_protocol.ring import Ring
from wakeful_protocol.signature import Signature, leading
from wakeful_protocol.types import Event, Sender
from wakeful_sdk._api.host import Host, Offered
from wakeful_sdk._errors import ToolError
from wakeful_sdk._runtime import results
from wakeful_sdk._runtime.background import TaskRunner


class Work(msgspec.Struct):
    run: Callable[[], object]  # may return an awaitable
    to_result: Callable[[Any], object] = lambda _: None
    sender: Sender | None = None
    message_id: str | None = None


class Methods:
    """Finds the plugin's function for each of the kernel's requests, and keeps the instances of its back ends."""

    def __init__(self, host: Host, ring: Ring, task_runner: TaskRunner) -> None:
        self._host, self._ring, self._task_runner = host, ring, task_runner
        self._backends: dict[tuple[object, str], object] = {}
        self._making_backend = threading.Lock()
        self._missed = 0
        self.by_name: dict[str, Callable[[Body], Work]] = {
            wire.CALL_TOOL: self._tool,
            wire.RUN_STAGE: self._stage,
            wire.RUN_HOOK: self._hook,
            wire.READ_EVENTS: self._events,
            wire.WRITE_AUDIT: self._audit,
            wire.SEND: self._send,
            wire.RUN_COMMAND: self._command,
            wire.READ_SKILL: self._skill,
            wire.RUN_CLEANER: self._cleaner,
            wire.SERVE_ROUTE: self._route,
            wire.SERVE_BACKEND: self._backend,
            wire.RUN_PERSON_HOOK: self._person_hook,
        }

    def _offered(self, kind: Kind, name: str) -> Offered:
        if offered := self._host.offers.get((kind, name)):
            return offered
        raise ToolError(f"the plugin no longer has a {kind} named {name!r}")

    def _tool(self, body: Body) -> Work:
        request = body.read(wire.ToolRequest)
        signature: Signature = self._offered("tool", request.name).serve
        run, context = partial(self._call_tool, signature, request), request.context
        return Work(run, results.tool_result, context.sender, context.message_id)

    def _call_tool(self, signature: Signature, request: wire.ToolRequest) -> object:
        try:
            arguments = signature.bind(request.arguments, request.context, self._fetch_media)
        except msgspec.ValidationError as error:
            raise ToolError(str(error)) from None
        return signature.function(**arguments)

    def _fetch_media(self, reference: str) -> Media:
        return self._host.get_media(reference).result()

    def _stage(self, body: Body) -> Work:
        request = body.read(wire.StageRequest)
        offer, function = self._offered("handler", request.name)
        assert isinstance(offer, HandlerOffer)
        context = msgspec.json.decode(request.context, type=CONTEXT_TYPES[offer.stage])
        return Work(partial(function, context), partial(results.changed_context, context), context.sender)

    def _hook(self, body: Body) -> Work:
        hook = body.read(wire.HookRequest).name

        async def run() -> None:
            for function in self._host.hooks.get(hook, ()):
                await _run(function)

        return Work({"begin_tasks": self._task_runner.begin, "end_tasks": self._task_runner.end}.get(hook, run))

    def _events(self, body: Body) -> Work:
        due = body.read(wire.EventRange)

        async def run() -> None:
            first = max(due.first, due.last - self._ring.slots + 1)
            self._missed += first - due.first
            for number in range(first, due.last + 1):
                if (record := self._ring.read(number)) is None:
                    self._missed += 1
                else:
                    event, missed, self._missed = msgspec.json.decode(record, type=Event), self._missed, 0
                    await self._tell(msgspec.structs.replace(event, missed=missed))

        return Work(run)

    async def _tell(self, event: Event) -> None:
        for offer, function in list(self._host.offers.values()):
            if isinstance(offer, SubscriptionOffer) and event.type in offer.types:
                try:
                    await _run(function, event)
                except (Exception, SystemExit) as error:
                    self._task_runner.report(f"the subscriber {offer.name} failed", error)

    def _audit(self, body: Body) -> Work:
        batch = body.read(wire.AuditBatch)
        return Work(partial(self._offered("auditor", batch.name).serve, batch.entries))

    def _person_hook(self, body: Body) -> Work:
        request = body.read(wire.PersonRequest)
        to_result = results.tool_result if request.name == "export" else lambda _: wire.ToolResult()
        return Work(partial(self._offered("person_hook", request.name).serve, request.user), to_result)

    def _send(self, body: Body) -> Work:
        request = body.read(wire.SendRequest)
        return Work(partial(self._offered("output_channel", request.name).serve, request.message), results.delivered)

    def _command(self, body: Body) -> Work:
        request = body.read(wire.CommandRequest)
        function = self._offered("command", request.name).serve
        return Work(
            partial(function, *leading(function, request.argument, request.context)),
            results.as_text,
            request.context.sender,
        )

    def _skill(self, body: Body) -> Work:
        return Work(self._offered("skill", body.read(wire.TextRequest).name).serve, results.as_text)

    def _cleaner(self, body: Body) -> Work:
        request = body.read(wire.TextRequest)
        return Work(partial(self._offered("cleaner", request.name).serve, request.text), lambda text: text)

    def _route(self, body: Body) -> Work:
        request = body.read(wire.RouteRequest)
        return Work(partial(self._offered("route", request.name).serve, request.request), results.route_result)

    def _backend(self, body: Body) -> Work:
        request = body.read(wire.BackendRequest)
        factory = self._offered("backend", request.name).serve

        def run() -> object:
            with self._making_backend:
                if (key := (factory, request.agent)) not in self._backends:
                    self._backends[key] = factory()
            method = None if request.method.startswith("_") else getattr(self._backends[key], request.method, None)
            if not callable(method):
                raise ToolError(f"the back end {request.name} has no method {request.method!r}")
            arguments = {name: loose.value for name, loose in request.arguments.items()}
            return method(**Signature(method).bind(arguments, None))

        return Work(run, Loose)


async def _run(function: Callable[..., object], *arguments: object) -> None:
    value = await asyncio.to_thread(function, *arguments)
    if inspect.isawaitable(value):
        await value
