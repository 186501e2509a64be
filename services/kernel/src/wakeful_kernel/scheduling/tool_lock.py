"""Lets an exclusive tool run alone: it waits for other conversations' tools, and no tool starts until it has ended."""

import asyncio
from dataclasses import dataclass, field


@dataclass(eq=False)
class ToolRun:
    conversation: str
    is_exclusive: bool
    may_start: asyncio.Event = field(default_factory=asyncio.Event)


class ToolLock:
    """A readers-writer lock, first come first served.

    A conversation never waits behind others while a tool of its own runs, since that tool may be waiting for it.
    """

    def __init__(self) -> None:
        self._running: list[ToolRun] = []
        self._waiting: list[ToolRun] = []

    async def acquire(self, conversation: str, is_exclusive: bool) -> ToolRun:
        self._waiting.append(run := ToolRun(conversation, is_exclusive))
        self._start()
        try:
            await run.may_start.wait()
        except asyncio.CancelledError:
            self.release(run)
            raise
        return run

    def release(self, run: ToolRun) -> None:
        (self._running if run.may_start.is_set() else self._waiting).remove(run)
        self._start()

    def _start(self) -> None:
        for run in self._waiting.copy():
            busy = {each.conversation for each in self._running}
            is_due = run is self._waiting[0] or run.conversation in busy
            is_blocked = any(each.is_exclusive for each in self._running)
            if is_due and not is_blocked and (not run.is_exclusive or busy <= {run.conversation}):
                self._waiting.remove(run)
                self._running.append(run)
                run.may_start.set()
