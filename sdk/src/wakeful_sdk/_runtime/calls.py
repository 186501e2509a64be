"""One running tool or handler inside a plugin's process, and how it is stopped."""

import asyncio
import contextvars
import ctypes
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import ParamSpec, TypeVar

from wakeful_sdk._api.host import CallContext, call_context
from wakeful_sdk._runtime.children import Children, children_of_call, kill_trees, trees_of

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_current_call: "contextvars.ContextVar[Call]" = contextvars.ContextVar("current_call")


class Call:
    """Runs `work` in the thread that calls `run`, and what it returns on the loop if that is awaitable.

    `on_end` gets the value or the exception exactly once, and only when the work has really ended: that is how the
    kernel tells a call that obeyed a stop from one whose process must be killed.
    """

    def __init__(
        self,
        work: Callable[[], object],
        on_end: Callable[[object, BaseException | None], None],
        loop: asyncio.AbstractEventLoop,
        context: CallContext | None = None,
    ) -> None:
        self._work, self._on_end, self._loop = work, on_end, loop
        self._children: Children = []
        self._context = context or CallContext()
        self._lock = threading.Lock()
        self._cancelled = self.has_ended = False
        self._thread_ids: set[int] = set()
        self._task: asyncio.Task[None] | None = None

    def cancel(self) -> None:
        # First, since the work may kill a child as it unwinds, and that child's own are then lost.
        descendants = trees_of(self._children)
        with self._lock:
            self._cancelled = True
            for thread_id in self._thread_ids:
                # Raised at the thread's next Python instruction: a sleep runs on, but nothing after it does.
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread_id), ctypes.py_object(asyncio.CancelledError)
                )
        self._loop.call_soon_threadsafe(lambda: self._task and self._task.cancel())
        kill_trees(self._children, descendants)

    def run_in_this_thread(self, work: Callable[[], _Result]) -> _Result:
        try:
            with self._lock:
                if self._cancelled:
                    raise asyncio.CancelledError
                self._thread_ids.add(threading.get_ident())
            return contextvars.Context().run(self._within, work)
        finally:
            with self._lock:
                self._thread_ids.discard(threading.get_ident())

    def _within(self, work: Callable[[], _Result]) -> _Result:
        """The call keeps no context, since that cycle would leave its media for the garbage collector to free."""
        children_of_call.set(self._children)
        _current_call.set(self)
        call_context.set(self._context)
        return work()

    def run(self) -> None:
        try:
            value = self.run_in_this_thread(self._work)
        except BaseException as error:  # sys.exit() in a tool ends only that call
            self._end(None, error)
            return
        if inspect.isawaitable(value):
            start = partial(self._loop.create_task, self._run_on_loop(value))
            self._loop.call_soon_threadsafe(self._within, start, context=contextvars.Context())
        else:
            self._end(value, None)

    async def _run_on_loop(self, awaitable: Awaitable[object]) -> None:
        self._task = asyncio.current_task()
        try:
            if self._cancelled:
                raise asyncio.CancelledError
            value = await awaitable
        except BaseException as error:
            while self._cancelled and self._thread_ids:  # cancelling `to_thread` does not wait for its thread
                with suppress(asyncio.CancelledError):
                    await asyncio.sleep(0.01)
            self._end(None, error)
        else:
            self._end(value, None)

    def _end(self, value: object, error: BaseException | None) -> None:
        self.has_ended = True
        if self._cancelled:
            kill_trees(self._children)  # one may have been starting as the stop came
        self._on_end(value, error)


class CallThreads(ThreadPoolExecutor):
    """As the loop's executor, makes the threads that an async call uses part of that call, for as long as it lasts."""

    def submit(
        self, function: Callable[_Arguments, _Result], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Future[_Result]:
        work, call = partial(function, *args, **kwargs), _current_call.get(None)
        return super().submit(call.run_in_this_thread, work) if call and not call.has_ended else super().submit(work)
