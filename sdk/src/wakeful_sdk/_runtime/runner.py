"""The main program of a Python or Lua plugin's process: `python -m wakeful_sdk._runtime.runner FILE`."""

import asyncio
import ctypes
import faulthandler
import logging
import os
import signal
import sys
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, NoReturn

from wakeful_protocol import wire
from wakeful_protocol.framing import Body, Fault, LineSplitter, Message, TooLargeError, parse
from wakeful_protocol.region import FIELD_COUNT, MAGIC, Region
from wakeful_sdk._api.host import CallContext, Host, loading
from wakeful_sdk._api.link import Link
from wakeful_sdk._errors import NotConfiguredError, ToolError, UndeliverableError
from wakeful_sdk._runtime.background import TaskRunner
from wakeful_sdk._runtime.calls import Call, CallThreads
from wakeful_sdk._runtime.children import track_children
from wakeful_sdk._runtime.loader import describe, load_plugin, print_own_frames
from wakeful_sdk._runtime.methods import Methods, Work
from wakeful_sdk._runtime.threads import carry_call_context_into_threads
from wakeful_sdk._runtime.workers import Job, WorkerPool

_THREAD_LIMIT = 32
_READ_BYTES = 64 * 1024


class _Runner:
    """Loads the plugin, then reads the kernel's calls and answers them until the process ends."""

    def __init__(self, path: Path, requests: int, output: BinaryIO) -> None:
        self._path, self._requests, self._link = path, requests, Link(output)
        self._describe = partial(describe, folder=path.parent)
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(CallThreads(_THREAD_LIMIT))
        self._calls: dict[int, Call] = {}
        self._lines = LineSplitter()
        while not (first := self._lines.feed(os.read(requests, _READ_BYTES) or _die())):
            pass
        self._opening = parse(first[0], ())
        self._greeting = self._opening.body.read(wire.Greeting)
        self._link.region = region = Region.attach(self._greeting.region_fd)
        os.close(self._greeting.region_fd)
        self._incoming = (region.down, region.stage)
        self._host = Host(self._link, self._greeting.settings)
        task_runner = TaskRunner(self._host, self._loop, self._describe)
        self._methods = Methods(self._host, region.ring, task_runner)

    def serve(self) -> None:
        # Reading starts before loading, so that a plugin which hangs as it loads still dies with the kernel.
        WorkerPool(self._requests, self._read_jobs, _THREAD_LIMIT).start()
        asyncio.set_event_loop(self._loop)
        try:
            self._link.write(Message(self._opening.id, body=Body.of(self._load())))
        except BaseException as error:
            self._fail(self._opening.id, error)
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)  # glibc would keep the memory that compiling the plugin has freed
        while True:
            with suppress(SystemExit):  # sys.exit() in a task reaches its awaiter too, and ends only that call
                self._loop.run_forever()

    def _load(self) -> wire.Welcome:
        host, needs = self._host, None
        loading.set(host)
        try:
            if self._path.suffix == ".lua":
                from wakeful_sdk._lua import load_script

                load_script(self._path, self._greeting.name)
            else:
                load_plugin(self._path, self._greeting.name)
        except NotConfiguredError as lack:
            needs = self._describe(lack) or "configuring"
        finally:
            loading.set(None)
        host.is_loaded = True
        return wire.Welcome(
            wire.MAJOR_VERSION,
            region=wire.RegionCheck(MAGIC.decode(), FIELD_COUNT),
            offers=[offered.offer for offered in host.offers.values()],
            hooks=[*host.hooks, *(["begin_tasks", "end_tasks"] if host.tasks else [])],
            keep_alive=host.keep_alive,
            needs=needs,
        )

    def _read_jobs(self) -> list[Job]:
        try:
            if data := os.read(self._requests, _READ_BYTES):
                return [job for line in self._lines.feed(data) if (job := self._job_for(parse(line, self._incoming)))]
        except BaseException:
            traceback.print_exc()
        return _die()

    def _job_for(self, message: Message) -> Job | None:
        if message.method is None:
            self._link.resolve(message)
        elif message.method == wire.CANCEL:
            if call := self._calls.get(message.body.read(wire.Cancellation).id):
                call.cancel()
        elif message.id is None:
            pass  # a notification from a newer kernel
        elif (prepare := self._methods.by_name.get(message.method)) is None:
            fault = Fault(wire.METHOD_NOT_FOUND, f"there is no method {message.method!r}")
            self._link.write(Message(message.id, error=fault))
        else:
            try:
                work = prepare(message.body)
            except (ValueError, ToolError) as error:
                self._fail(message.id, ToolError(str(error)))
                return None
            on_end = partial(self._answer, message.id, work)
            context = CallContext(message.id, work.sender, work.message_id)
            call = self._calls[message.id] = Call(work.run, on_end, self._loop, context)
            return call.run
        return None

    def _answer(self, call_id: int, work: Work, value: object, error: BaseException | None) -> None:
        del self._calls[call_id]
        if error is None:
            try:
                body = Body.of(work.to_result(value))
            except TooLargeError as excess:
                error = ToolError(f"the result cannot be sent: {excess}")
            except Exception as unsendable:
                error = unsendable
            else:
                self._link.write(Message(call_id, body=body))
                return
        self._fail(call_id, error)

    def _fail(self, call_id: int | None, error: BaseException) -> None:
        if isinstance(error, asyncio.CancelledError):
            fault = Fault(wire.CANCELLED, "the call was cancelled")
        else:
            if not isinstance(error, ToolError):
                print_own_frames(error)
            code = wire.UNDELIVERABLE if isinstance(error, UndeliverableError) else wire.FAILED
            fault = Fault(code, self._describe(error)[:10_000])
        self._link.write(Message(call_id, error=fault))


def _die() -> NoReturn:
    """The kernel is gone. It made this process a group leader, so the children go too."""
    if os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


def _take_stdio() -> tuple[int, BinaryIO]:
    """Keep the real stdin and stdout for the protocol. What the plugin prints, even from C, goes to its log."""
    requests, output = os.dup(0), os.fdopen(os.dup(1), "wb")
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return requests, output


if __name__ == "__main__":
    _streams = _take_stdio()
    faulthandler.enable(all_threads=False)
    track_children()
    carry_call_context_into_threads()
    logging.root.setLevel(logging.INFO)  # with no handler of ours, so that a plugin's own basicConfig still works
    logging.lastResort = logging.StreamHandler()
    _Runner(Path(sys.argv[1]), *_streams).serve()
