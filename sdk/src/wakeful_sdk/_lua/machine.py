"""One Lua state, shared by all of a plugin's calls.

The state is only ever touched from one thread. A call is a Lua coroutine that runs there in steps: a step ends when the
call ends or uses an operation that waits. The waiting is done on the event loop, so other calls take their steps
meanwhile, and a stop is an ordinary cancellation. A step that is running looks for a stop every few instructions.
"""

import asyncio
import contextvars
import inspect
import itertools
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Any, NoReturn

from lupa import lua54

from wakeful_sdk._errors import NotConfiguredError, ToolError, UndeliverableError
from wakeful_sdk._lua import wire
from wakeful_sdk._lua.checks import Operations, bind

MAIN = wire.Function(1)
"""Runs the script's file, given the plugin's name."""

_Outcome = tuple[bytes, bytes]  # its kind, and packed values or a message
_RETURNED, _WAITING, _FAILED = b"returned", b"waiting", b"failed"
_VERDICTS: dict[bytes, type[Exception]] = {b"unconfigured": NotConfiguredError, b"undeliverable": UndeliverableError}


@dataclass
class _Call:
    id: int
    is_stopped: bool = False
    awaited: Callable[[], Awaitable[_Outcome]] | None = None


class Machine:
    """Runs a script's functions in one Lua state, and carries out the operations that they call."""

    def __init__(self) -> None:
        self.operations: Operations = {}
        self._thread = ThreadPoolExecutor(1, "lua")
        self._ids = itertools.count(1)
        self._running = _Call(0)
        self._lua = lua54.LuaRuntime(
            encoding=None,
            register_eval=False,
            register_builtins=False,
            unpack_returned_tuples=True,
            attribute_filter=_no_attributes,
        )
        # The host's own copy, so that a script which assigns to `type` or `next` harms only itself.
        self._globals = self._lua.table_from(self._lua.globals())
        codec = self._run_own("wire")
        calls, self._begin, self._advance, self._finish = self._run_own(
            "calls", codec, self._operate, lambda: self._running.is_stopped
        )
        self._run_own("api", codec, calls, self._run_own("stdlib", calls))

    async def call(self, function: wire.Function, *arguments: object) -> list[Any]:
        """Give all that the function returns. An error in Lua is a `ToolError`."""
        call = _Call(next(self._ids))
        try:
            kind, data = await self._step(call, self._begin, function.handle, wire.pack(arguments))
            while kind == _WAITING:
                assert call.awaited
                kind, data = await self._step(call, self._advance, *await call.awaited())
        finally:
            call.is_stopped = True
            self._submit(call, self._finish)
        if kind == _RETURNED:
            return wire.unpack(data)
        raise _VERDICTS.get(kind, ToolError)(data.decode(errors="replace"))

    async def _step(self, call: _Call, entry: Callable[..., _Outcome], *arguments: object) -> _Outcome:
        step = self._submit(call, entry, *arguments)
        try:
            return await asyncio.wrap_future(step)
        except asyncio.CancelledError:
            call.is_stopped = True
            if not step.cancel():  # the kernel must not hear that the call has ended while it still runs
                await asyncio.gather(asyncio.wrap_future(step), return_exceptions=True)
            raise
        except lua54.LuaError as error:
            raise ToolError(str(error).partition("\n")[0]) from None

    def _submit(self, call: _Call, entry: Callable[..., _Outcome], *arguments: object) -> Future[_Outcome]:
        def run() -> _Outcome:
            self._running = call
            return entry(call.id, *arguments)

        # The context says whose call this is, to the operations that ask something of the kernel.
        return self._thread.submit(contextvars.copy_context().run, run)

    def _operate(self, packed_name: bytes, arguments: bytes, can_wait: bool) -> _Outcome:
        """Called from Lua. It never raises, since lupa would hand the script the exception itself."""
        name = packed_name.decode()
        try:
            operation = self.operations[name]
            work = bind(operation, wire.unpack(arguments))
            if not inspect.iscoroutinefunction(operation):
                return _returned(work())
            if not can_wait:
                raise ValueError("nothing can wait inside a function that is given to one like gsub or sort")
        except Exception as error:
            return _failed(name, error)
        self._running.awaited = partial(_outcome_of, name, work)
        return _WAITING, b""

    def _run_own(self, name: str, *arguments: object) -> Any:
        source = files(__package__).joinpath(f"{name}.lua").read_bytes()
        return self._lua.execute(source, self._globals, *arguments, name=f"=wakeful/{name}")


async def _outcome_of(name: str, work: Callable[[], Awaitable[object]]) -> _Outcome:
    try:
        return _returned(await work())
    except Exception as error:
        return _failed(name, error)


def _returned(value: object) -> _Outcome:
    return _RETURNED, wire.pack([] if value is None else [value])


def _failed(name: str, error: Exception) -> _Outcome:
    for kind, verdict in _VERDICTS.items():
        if isinstance(error, verdict):
            return kind, str(error).encode(errors="replace")
    return _FAILED, f"{name}: {error}".encode(errors="replace")


def _no_attributes(*_: object) -> NoReturn:
    raise AttributeError("Python objects are closed to Lua")
