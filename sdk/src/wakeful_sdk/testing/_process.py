"""Wakeful's end of the pipes and the shared region, with threads in place of the kernel's event loop."""

import itertools
import os
import queue
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from wakeful_protocol import wire
from wakeful_protocol.framing import Body, Fault, Message, frame, parse
from wakeful_protocol.region import ProtocolError, Region, plan
from wakeful_protocol.spawning import exit_cause, kill_group
from wakeful_protocol.types import Sender
from wakeful_sdk._errors import ToolError, UndeliverableError
from wakeful_sdk._runtime.children import kill_trees
from wakeful_sdk.testing._launch import Launch
from wakeful_sdk.testing._log import LogFile, PluginFailure

_Result = TypeVar("_Result")

_GRACE_S = 2
_FAULT_CODES: dict[type[Exception], int] = {
    PermissionError: wire.FORBIDDEN,
    ValueError: wire.INVALID,
    NotImplementedError: wire.METHOD_NOT_FOUND,
    Exception: wire.FAILED,
}


class ServedCall(NamedTuple):
    """A call that the plugin is serving."""

    method: str
    sender: Sender | None = None
    is_exclusive: bool = False


Serve = Callable[[str, Body, ServedCall | None], object]


class ThreadedProcess:
    """Starts the plugin's process, and makes blocking calls to it."""

    def __init__(self, launch: Launch, log: LogFile, serve: Serve, timeout_s: float) -> None:
        self._log, self._serve, self._timeout_s = log, serve, timeout_s
        self.region, self.region_fd = Region.create(plan())
        try:
            with log.path.open("ab") as stderr:
                self._child = subprocess.Popen(
                    launch.command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                    cwd=launch.data_dir,
                    env=launch.environment,
                    pass_fds=[self.region_fd],
                    start_new_session=True,
                )
        except OSError as error:
            self.region.close()
            raise PluginFailure(f"the plugin's process could not start: {error}") from None
        finally:
            os.close(self.region_fd)
        self.shares_memory = False
        self.has_told_ending = False
        self._ids = itertools.count(1)
        self._calls: dict[int | None, tuple[Future[Message | None], ServedCall]] = {}
        self._unsent: queue.SimpleQueue[Message | None] = queue.SimpleQueue()  # so a full pipe cannot hang the test
        self._ending: str | None = None
        self._threads = [threading.Thread(target=job, daemon=True) for job in (self._read, self._write, self._reap)]
        for thread in self._threads:
            thread.start()

    def call(
        self, what: str, on: ServedCall, params: object, result: type[_Result], limit_s: float | None = None
    ) -> _Result:
        """Raises ToolError if the plugin answers with an error, and TimeoutError after the call's own `limit_s`."""
        request, answer = Message(next(self._ids), on.method, Body.of(params)), Future[Message | None]()
        self._calls[request.id] = answer, on
        try:
            self.check()
            self._unsent.put(request)
            if limit_s is not None and limit_s < self._timeout_s:
                self._cancel_after(limit_s, request, answer, what)
            response = self._await(answer, self._timeout_s, what)
        finally:
            del self._calls[request.id]
        if fault := response.error:
            raise (UndeliverableError if fault.code == wire.UNDELIVERABLE else ToolError)(fault.message)
        try:
            return response.body.read(result)
        except ValueError as error:
            raise self._log.failure(f"{what} gave a wrong result: {error}") from None

    def check(self) -> None:
        try:
            os.kill(self._child.pid, 0)
        except ProcessLookupError:
            self._threads[0].join(_GRACE_S)  # the reader is about to find the cause
        if self._ending is not None:
            raise self._told(f"the plugin has ended: {self._ending}")

    def close(self) -> None:
        self.has_told_ending = True
        self._end("the harness was closed")
        self._unsent.put(None)
        for thread in self._threads:
            thread.join(_GRACE_S)
        self.region.close()

    def _cancel_after(self, limit_s: float, request: Message, answer: Future[Any], what: str) -> None:
        try:
            answer.result(limit_s)
        except TimeoutError:
            self._unsent.put(Message(method=wire.CANCEL, body=Body.of({"id": request.id})))
            self._await(answer, _GRACE_S, f"{what}, cancelled after {limit_s:g} s,")
            raise

    def _await(self, answer: Future[Message | None], timeout_s: float, what: str) -> Message:
        try:
            response = answer.result(timeout_s)
        except TimeoutError:
            self._end(cause := f"{what} did not finish within {timeout_s:g} s")
            raise self._told(cause) from None
        if response is None:
            raise self._told(f"the plugin ended during {what}: {self._ending}")
        return response

    def _told(self, ending: str) -> PluginFailure:
        self.has_told_ending = True
        return self._log.failure(ending)

    def _end(self, cause: str) -> None:
        self._ending = self._ending or cause
        kill_trees([self._child])

    def _reap(self) -> None:
        self._child.wait()
        kill_group(self._child.pid)  # its orphans, which may hold its pipes open

    def _write(self) -> None:
        assert self._child.stdin
        with suppress(BrokenPipeError), self._child.stdin as pipe:
            for message in iter(self._unsent.get, None):
                area = self.region.stage if message.method == wire.RUN_STAGE else self.region.down
                pipe.write(frame(message, area if self.shares_memory else None))
                pipe.flush()

    def _read(self) -> None:
        assert self._child.stdout
        try:
            with self._child.stdout as pipe:
                for line in filter(bytes.strip, pipe):
                    self.region.check()
                    self._receive(parse(line, [self.region.up]))
            self._end(exit_cause(self._child.wait(_GRACE_S)))
        except ProtocolError as error:
            self._end(str(error))
        except subprocess.TimeoutExpired:
            self._end("it closed its output")
        for answer, _ in list(self._calls.values()):
            if not answer.done():
                answer.set_result(None)

    def _receive(self, message: Message) -> None:
        if message.method is None:
            if (asked := self._calls.get(message.id)) and not asked[0].done():
                asked[0].set_result(message)
        elif message.id is not None:  # every request is answered at once, so there is never one to cancel
            during = self._calls.get(message.during)
            try:
                body = Body.of(self._serve(message.method, message.body, during[1] if during else None))
                self._unsent.put(Message(message.id, body=body))
            except Exception as error:
                code = next(code for kind, code in _FAULT_CODES.items() if isinstance(error, kind))
                self._unsent.put(Message(message.id, error=Fault(code, str(error))))
