"""The plugin's end of the pipes: it writes messages, and matches the kernel's answers to what the plugin asked."""

import asyncio
import itertools
import queue
import sys
import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO, Generic, TypeVar

from wakeful_protocol import wire
from wakeful_protocol.framing import Body, Message, frame
from wakeful_protocol.region import Region
from wakeful_sdk._errors import KernelError, QueueFullError

_Result = TypeVar("_Result")

_ERRORS: dict[int, type[Exception]] = {
    wire.FORBIDDEN: PermissionError,
    wire.INVALID: ValueError,
    wire.QUEUE_FULL: QueueFullError,
}


class Pending(Generic[_Result]):
    """A request to Wakeful, which is already on its way. `await` it in async code, or call `.result()` in sync code.

    A failure that nobody looks at goes to the plugin's log.
    """

    # Not a Future itself, whose callbacks would run on the thread that reads the pipe, and could block it.
    def __init__(self) -> None:
        self._future: Future[_Result] = Future()
        self._is_seen = False

    def __await__(self) -> Generator[Any, None, _Result]:
        self._is_seen = True
        return asyncio.wrap_future(self._future).__await__()

    def result(self, timeout: float | None = None) -> _Result:
        """Wait for the answer, for at most `timeout` seconds if that is given."""
        self._is_seen = True
        return self._future.result(timeout)

    def cancel(self) -> None:
        """Give the request up. An input that has been accepted stays."""
        self._future.cancel()

    def __del__(self) -> None:
        future = self._future
        if not self._is_seen and future.done() and not future.cancelled() and (error := future.exception()):
            print(f"A request to Wakeful failed, and nothing waited for it: {error}", file=sys.stderr)


class Link:
    """Writes a plugin's messages to the kernel, and keeps each request until its answer comes."""

    def __init__(self, output: BinaryIO) -> None:
        self._output, self._lock = output, threading.Lock()
        self.region: Region | None = None
        self._ids = itertools.count(1)
        self._asked: dict[int, tuple[Pending[Any], Callable[[Body], object]]] = {}
        # A stop raises an exception inside the plugin's threads, which must not cut a line short. So they do not write.
        self._unsent: queue.SimpleQueue[Message] = queue.SimpleQueue()
        threading.Thread(target=self._send_for_ever, daemon=True).start()

    def write(self, message: Message) -> None:
        with self._lock:
            self._output.write(frame(message, self.region.up if self.region else None))
            self._output.flush()

    def request(
        self, method: str, params: object, read: Callable[[Body], _Result], during: int | None
    ) -> Pending[_Result]:
        message, pending = Message(next(self._ids), method, Body.of(params), during=during), Pending[_Result]()
        assert message.id
        self._asked[message.id] = pending, read
        pending._future.add_done_callback(partial(self._pass_on_cancel, message.id))
        self._unsent.put(message)
        return pending

    def resolve(self, response: Message) -> None:
        if (asked := self._asked.pop(response.id or 0, None)) is None:
            return
        pending, read = asked[0]._future, asked[1]
        with suppress(InvalidStateError):  # it was cancelled meanwhile
            if response.error:
                pending.set_exception(_ERRORS.get(response.error.code, KernelError)(response.error.message))
                return
            try:
                pending.set_result(read(response.body))
            except ValueError as error:
                pending.set_exception(KernelError(f"the answer cannot be read: {error}"))

    def _pass_on_cancel(self, request_id: int, pending: Future[Any]) -> None:
        if pending.cancelled():
            self._unsent.put(Message(method=wire.CANCEL, body=Body.of(wire.Cancellation(request_id))))

    def _send_for_ever(self) -> None:
        while True:
            self.write(self._unsent.get())
