"""Owning background work: tasks that end with their block, and blocking calls kept off the event loop."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

_Result = TypeVar("_Result")


class Background:
    """A group of tasks that are cancelled together when their block ends."""

    def __init__(self, group: asyncio.TaskGroup) -> None:
        self._group = group
        self._tasks: set[asyncio.Task[Any]] = set()
        self._has_ended = False

    def spawn(self, work: Coroutine[Any, Any, _Result]) -> asyncio.Task[_Result]:
        """Work that comes as the block is ending is cancelled before it starts."""
        if self._has_ended:
            late = asyncio.create_task(work)
            late.cancel()
            return late
        task = self._group.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        self._has_ended |= not task.cancelled() and task.exception() is not None

    def cancel(self) -> None:
        self._has_ended = True
        for task in self._tasks:
            task.cancel()


@asynccontextmanager
async def background() -> AsyncIterator[Background]:
    """Tasks that are cancelled when the block ends. If one fails, the block ends with that error."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = Background(group)
            try:
                yield tasks
            finally:
                tasks.cancel()
    except BaseExceptionGroup as failures:
        first = failures.exceptions[0]
        raise first from first.__cause__


class Worker:
    """One thread that runs blocking calls in the order given, for libraries that want a single caller.

    Every journal write passes here, and an executor's second future and its locks would add a twentieth to a turn.
    """

    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[tuple[asyncio.Future[Any], Callable[[], object]] | None] = SimpleQueue()
        self._is_closed = False
        threading.Thread(target=self._work, name=name, daemon=True).start()

    async def run(self, function: Callable[..., _Result], *arguments: object) -> _Result:
        """A call that is cancelled before its turn does not run."""
        if self._is_closed:
            raise RuntimeError("the worker is closed")
        answer: asyncio.Future[_Result] = asyncio.get_running_loop().create_future()
        self._jobs.put((answer, partial(function, *arguments)))
        return await answer

    def close(self) -> None:
        self._is_closed = True
        self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            _carry_out(*job)
            del job  # or a large value would stay until the next call


def _carry_out(answer: asyncio.Future[Any], work: Callable[[], object]) -> None:
    if answer.cancelled():
        return
    try:
        settle = partial(answer.set_result, work())
    except BaseException as error:
        settle = partial(answer.set_exception, error)
    with suppress(RuntimeError):  # the loop has closed
        answer.get_loop().call_soon_threadsafe(lambda: answer.done() or settle())


async def in_daemon_thread(work: Callable[[], _Result]) -> _Result:
    """For work that may hang, such as a download or a read of a dead disk, and must not hold up the process's exit."""
    outcome: Future[_Result] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
