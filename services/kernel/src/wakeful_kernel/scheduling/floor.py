"""How the scheduler's decisions reach a task's coroutine."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import TypeVar

from wakeful_common.telemetry import span
from wakeful_kernel.scheduling.scheduler import Event, Held, Parked, Released, Stepped, ToolEnded, ToolStarted, Unparked

_Result = TypeVar("_Result")


class CancelScope:
    """A block that another task can cut short, without ending the task that is in it."""

    def __init__(self) -> None:
        self._task: asyncio.Task[object] | None = None
        self._is_cancelled = False

    def cancel(self) -> None:
        if self._task and not self._is_cancelled:
            self._is_cancelled = True
            self._task.cancel()

    def __enter__(self) -> None:
        self._task, self._is_cancelled = asyncio.current_task(), False

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> bool:
        task, self._task = self._task, None
        assert task
        # A count left over is a cancellation from further out, which must go on.
        return self._is_cancelled and task.uncancel() == 0 and isinstance(error, asyncio.CancelledError)


class Floor:
    """A task's right to go on. Suspension takes effect at the next safe point, or at once in repeatable work."""

    def __init__(self, task_id: str, tell_scheduler: Callable[[Event], None]) -> None:
        self._task_id, self._tell_scheduler = task_id, tell_scheduler
        self._granted = asyncio.Event()
        self._repeatable = CancelScope()
        self._approvals_awaited = 0

    def grant(self) -> None:
        self._granted.set()

    def withdraw(self) -> None:
        self._granted.clear()
        self._repeatable.cancel()

    async def safe_point(self) -> None:
        while not self._granted.is_set():  # it may be withdrawn again before this task wakes
            with span("suspended"):
                await self._granted.wait()

    async def repeatable(self, work: Callable[[], Awaitable[_Result]]) -> _Result:
        """Work with no side effects: pre-emption cancels it, and it starts over on resume."""
        while True:
            await self.safe_point()
            with self._repeatable:
                return await work()

    async def hold(self) -> None:
        """Enter a critical section. It ends with `release`, or with the task."""
        await self.safe_point()
        self._tell_scheduler(Held(self._task_id))

    def release(self) -> None:
        self._tell_scheduler(Released(self._task_id))

    @contextmanager
    def in_tool(self) -> Iterator[None]:
        self._tell_scheduler(ToolStarted(self._task_id))
        yield  # only the end of the task gets past this without a result
        self._tell_scheduler(ToolEnded(self._task_id))

    def stepped(self) -> None:
        self._tell_scheduler(Stepped(self._task_id))

    def park(self) -> None:
        """Give the floor up until `unpark`. Parallel calls may each do so."""
        self._approvals_awaited += 1
        if self._approvals_awaited == 1:
            self._tell_scheduler(Parked(self._task_id))

    def unpark(self) -> None:
        self._approvals_awaited -= 1
        if self._approvals_awaited == 0:
            self._tell_scheduler(Unparked(self._task_id))
