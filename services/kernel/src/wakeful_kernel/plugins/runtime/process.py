"""JSON-RPC with one plugin process, both ways, for as long as it lives."""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar, cast

from msgspec import Struct

from wakeful_common.errors import (
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    QueueFullError,
    TooLargeError,
    WakefulError,
)
from wakeful_common.telemetry import TraceContext, continuing, current_trace
from wakeful_kernel.extensions.registry import PluginError
from wakeful_kernel.plugins.runtime.log import PluginLog
from wakeful_protocol import wire
from wakeful_protocol.framing import LINE_LIMIT_BYTES, Body, Fault, LineSplitter, Message, check_depth, frame, parse
from wakeful_protocol.region import ProtocolError, Region
from wakeful_protocol.spawning import exit_cause, kill_group
from wakeful_sdk import ToolContext

_log = logging.getLogger(__name__)

_Result = TypeVar("_Result")

CANCEL_GRACE_S = 2
REQUEST_LIMIT = 1024
_UNASKED_LIMIT, _UNASKED_WINDOW_S = 200, 0.1
_UNREAD_LIMIT_BYTES = 2 * LINE_LIMIT_BYTES
_CODES = {ForbiddenError.code: wire.FORBIDDEN, QueueFullError.code: wire.QUEUE_FULL} | dict.fromkeys(
    (InvalidError.code, NotFoundError.code, TooLargeError.code, ConflictError.code), wire.INVALID
)


class ProcessExit(NamedTuple):
    cause: str
    is_crash: bool


class EnclosingCall(Struct, frozen=True, gc=False):
    """The kernel's call within which a plugin asks for something."""

    method: str
    context: ToolContext | None
    trace: TraceContext  # empty for hooks and events, which belong to no one input


def _can_be_cancelled(request: Message) -> bool:
    """What has been paid for counts, even if the call that bought it is stopped."""
    return request.method != wire.RECORD_SPENDING


class FaultError(PluginError):
    """The plugin has answered with an error."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault_code = fault.code


class UnknownMethodError(WakefulError):
    pass


Serve = Callable[[str, Body, EnclosingCall | None], Awaitable[object]]


class _Call(Struct):
    answer: asyncio.Future[Message | ProcessExit]
    during: EnclosingCall


class PluginProcess(asyncio.SubprocessProtocol):
    """Tracks the open calls to and from a process. It ends with the process, since a child may hold the pipes open."""

    def __init__(self, name: str, region: Region, log: PluginLog, serve: Serve) -> None:
        self._name, self._region, self._log, self._serve = name, region, log, serve
        self._loop = asyncio.get_running_loop()
        self._ids = itertools.count(1)
        self._calls: dict[int, _Call] = {}
        self._cancelled: dict[int, asyncio.Future[None]] = {}  # each is done once its call has really ended
        self._requests: dict[asyncio.Task[None], Message] = {}
        self._lines = LineSplitter()
        self._unasked, self._window_ends_at = 0, 0.0
        self._paused: set[int] = set()
        self._killed_for: ProcessExit | None = None
        self.shares_memory = False
        self.on_call: Callable[[], None] = lambda: None
        self.ended: asyncio.Future[ProcessExit] = self._loop.create_future()

    @property
    def is_alive(self) -> bool:
        return self._killed_for is None and not self.ended.done()

    @property
    def is_settled(self) -> bool:
        return not self._cancelled

    def has_calls(self) -> bool:
        return bool(self._calls)

    async def call(self, method: str, params: object, result: type[_Result], on: ToolContext | None = None) -> _Result:
        """Cancelling this cancels the call, and kills the process if the call goes on."""
        return self.read(await self.call_raw(method, params, on), result)

    async def call_raw(self, method: str, params: object, on: ToolContext | None = None) -> Body:
        try:
            request = Message(call_id := next(self._ids), method, Body.of(params))
        except (ValueError, RecursionError) as error:
            raise PluginError(f"the call cannot be sent to the plugin {self._name}: {error}") from None
        during = EnclosingCall(method, on, current_trace() if on else {})
        call = self._calls[call_id] = _Call(self._loop.create_future(), during)
        if self.ended.done():
            self._resolve(call_id, self.ended.result())
        self._send(request)
        self.on_call()
        try:
            response = await call.answer
        except asyncio.CancelledError:
            self._cancel(call_id)
            raise
        if isinstance(response, ProcessExit):
            raise PluginError(f"the plugin {self._name} ended during the call: {response.cause}")
        if fault := response.error:
            raise FaultError(Fault(fault.code, self._log.without_secrets(fault.message)[:10_000]))
        return response.body

    def read(self, body: Body, result: type[_Result]) -> _Result:
        try:
            if result not in (wire.ToolResult, str):  # which hold nothing nested, and may be large
                check_depth(body.json)
            return body.read(result)
        except ValueError as error:
            raise PluginError(f"the plugin {self._name} gave a wrong result: {error}") from None

    async def settled(self) -> None:
        """Wait until no cancelled call is left that could get this process killed."""
        while self._cancelled:
            await asyncio.wait(self._cancelled.values())

    def kill(self, cause: str, *, is_crash: bool = True) -> None:
        if self.is_alive:
            self._killed_for = ProcessExit(cause, is_crash)
            kill_group(self._transport.get_pid())

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd == 2:
            with continuing(self._trace_of_only_call()):
                self._log.write(data)
            self._count_unasked(fd)
            return
        try:
            for line in self._lines.feed(data) if self.is_alive else ():
                message = parse(line, (self._region.up,))
                self._region.check()
                self._receive(message)
        except ProtocolError as error:
            self.kill(self._log.without_secrets(str(error)))

    def process_exited(self) -> None:
        kill_group(self._transport.get_pid())
        # Its last answer, and its last words, may still be in the pipes.
        self._loop.call_later(0 if self._killed_for else 0.02, self._end)
        self._loop.call_later(0.2, self._transport.close)

    def _trace_of_only_call(self) -> TraceContext:
        """With several open, there is no telling which of them printed."""
        return next(iter(self._calls.values())).during.trace if len(self._calls) == 1 else {}

    def _end(self) -> None:
        exited = self._killed_for or ProcessExit(exit_cause(self._transport.get_returncode() or 0), is_crash=True)
        self.ended.set_result(exited)
        for call_id in list(self._calls):
            self._resolve(call_id, exited)
        for request in self._requests:
            request.cancel()

    def _receive(self, message: Message) -> None:
        if message.method is None and message.id in self._calls:
            self._resolve(message.id, message)
            return
        self._count_unasked(1)
        if message.method == wire.CANCEL:
            with suppress(ValueError):
                doomed = message.body.read(wire.Cancellation).id
                self._cancel_requests(lambda request: request.id == doomed)
        elif message.method is not None and len(self._requests) >= REQUEST_LIMIT:
            self._refuse(message, wire.FAILED, f"the plugin has {REQUEST_LIMIT:,} requests open already")
        elif message.method is not None:
            call = self._calls.get(message.during or 0)
            task = self._loop.create_task(self._answer(message.method, message, call.during if call else None))
            self._requests[task] = message
            task.add_done_callback(self._forget_request)
            if message.during in self._cancelled and _can_be_cancelled(message):
                task.cancel()

    def _count_unasked(self, fd: int) -> None:
        """A flood is slowed by not reading it, so that it costs the plugin time and not the kernel."""
        if (now := self._loop.time()) >= self._window_ends_at:
            self._unasked, self._window_ends_at = 0, now + _UNASKED_WINDOW_S
        self._unasked += 1
        pipe = cast(asyncio.ReadTransport, self._transport.get_pipe_transport(fd))
        if self._unasked > _UNASKED_LIMIT and not pipe.is_closing() and fd not in self._paused:
            pipe.pause_reading()
            self._paused.add(fd)
            self._loop.call_later(_UNASKED_WINDOW_S, self._resume, fd, pipe)

    def _resume(self, fd: int, pipe: asyncio.ReadTransport) -> None:
        self._paused.discard(fd)
        if not pipe.is_closing():
            pipe.resume_reading()

    async def _answer(self, method: str, request: Message, during: EnclosingCall | None) -> None:
        try:
            body = Body.of(await self._serve(method, request.body, during))
        except UnknownMethodError as error:
            self._refuse(request, wire.METHOD_NOT_FOUND, str(error))
        except WakefulError as error:
            self._refuse(request, _CODES.get(error.code, wire.FAILED), str(error))
        except Exception:
            _log.exception("%s of the plugin %s hit a bug", method, self._name)
            self._refuse(request, wire.FAILED, "the kernel hit a bug, and its log has details")
        else:
            if request.id is not None:
                self._send(Message(request.id, body=body))

    def _forget_request(self, task: asyncio.Task[None]) -> None:
        request = self._requests.pop(task)
        if task.cancelled():
            self._refuse(request, wire.CANCELLED, "the request was cancelled")

    def _cancel_requests(self, is_doomed: Callable[[Message], bool]) -> None:
        for task, request in self._requests.items():
            if is_doomed(request) and _can_be_cancelled(request):
                task.cancel()

    def _refuse(self, request: Message, code: int, reason: str) -> None:
        if request.id is not None:
            self._send(Message(request.id, error=Fault(code, reason)))

    def _resolve(self, call_id: int, response: Message | ProcessExit) -> None:
        answer = self._calls.pop(call_id).answer
        if not answer.done():
            answer.set_result(response)
        if has_ended := self._cancelled.pop(call_id, None):
            has_ended.set_result(None)

    def _cancel(self, call_id: int) -> None:
        if call_id in self._calls:
            self._send(Message(method=wire.CANCEL, body=Body.of(wire.Cancellation(call_id))))
            self._cancel_requests(lambda request: request.during == call_id)
            cause = "it was restarted to end a cancelled call"
            timer = self._loop.call_later(CANCEL_GRACE_S, lambda: self.kill(cause, is_crash=False))
            self._cancelled[call_id] = self._loop.create_future()
            self._cancelled[call_id].add_done_callback(lambda _: timer.cancel())

    def _send(self, message: Message) -> None:
        if self.is_alive and not self._stdin.is_closing():
            area = self._region.stage if message.method == wire.RUN_STAGE else self._region.down
            self._stdin.write(frame(message, area if self.shares_memory else None))
            if self._stdin.get_write_buffer_size() > _UNREAD_LIMIT_BYTES:
                self.kill("it has stopped reading its input")
