"""A plugin's tasks: each is run again after a failure, for ever."""

import asyncio
import queue
import random
import threading
import time
from collections.abc import Callable

from wakeful_protocol import wire
from wakeful_sdk._api.host import BackgroundTask, Host, nothing
from wakeful_sdk._errors import ToolError
from wakeful_sdk._runtime.calls import Call
from wakeful_sdk._runtime.loader import print_own_frames

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 60


class TaskRunner:
    """Runs each of a plugin's background tasks in a thread, and reports its failures."""

    def __init__(self, host: Host, loop: asyncio.AbstractEventLoop, describe: Callable[[BaseException], str]) -> None:
        self._host, self._loop, self._describe = host, loop, describe
        self._threads: list[threading.Thread] = []
        self._calls: dict[BackgroundTask, Call] = {}
        self._is_ending = threading.Event()

    def begin(self) -> None:
        self._threads = [threading.Thread(target=self._keep, args=[task], daemon=True) for task in self._host.tasks]
        for thread in self._threads:
            thread.start()

    def end(self, timeout_s: float = 1) -> None:
        """A task that is asleep is not waited for: it ends as it wakes, before it does anything more."""
        self._is_ending.set()
        for call in list(self._calls.values()):
            call.cancel()
        deadline = time.monotonic() + timeout_s
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def report(self, what: str, error: BaseException, is_news: bool = True) -> None:
        if is_news and not isinstance(error, ToolError):
            print_own_frames(error)
        self._host.request(wire.REPORT_HEALTH, wire.HealthReport(f"{what}: {self._describe(error)}"), nothing)

    def _keep(self, task: BackgroundTask) -> None:
        pause_s, has_failed = _FIRST_PAUSE_S, False
        while True:
            successes, reports, started_at = self._host.successes, self._host.reports, time.monotonic()
            error = self._run(task)
            if self._is_ending.is_set():
                return
            if not error or self._host.successes != successes or time.monotonic() - started_at > _LONGEST_PAUSE_S:
                pause_s = _FIRST_PAUSE_S
            if error:
                what = f"the task {getattr(task.function, '__name__', '')} failed, and will be run again"
                self.report(what, error, is_news=pause_s == _FIRST_PAUSE_S)
                wait_s, pause_s = pause_s * random.uniform(0.75, 1), min(2 * pause_s, _LONGEST_PAUSE_S)
            elif has_failed and self._host.reports == reports:  # or else what the plugin has said itself stands
                self._host.request(wire.REPORT_HEALTH, wire.HealthReport(), nothing)
            has_failed = error is not None
            if not error:
                if task.every_s is None:
                    return
                wait_s = task.every_s
            if self._is_ending.wait(wait_s):
                return

    def _run(self, task: BackgroundTask) -> BaseException | None:
        outcome: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
        call = self._calls[task] = Call(task.function, lambda _, error: outcome.put(error), self._loop)
        if self._is_ending.is_set():
            call.cancel()
        call.run()
        return outcome.get()
