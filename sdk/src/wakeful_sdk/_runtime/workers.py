"""Threads that take turns at reading. The one that reads a call runs it: waking another would double its cost."""

import select
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager

Job = Callable[[], None]

_SPARE_THREADS = 2


def _read_lock_for(descriptor: int) -> AbstractContextManager[object]:
    if sys.platform != "linux":
        return threading.Lock()

    class ReadLock:
        """A lock that passes on only when there is something to read, so that letting go of it wakes nobody."""

        def __init__(self) -> None:
            self._poll = select.epoll()
            self._poll.register(descriptor, select.EPOLLIN | select.EPOLLONESHOT)

        def __enter__(self) -> None:
            self._poll.poll(-1, 1)

        def __exit__(self, *_: object) -> None:
            self._poll.modify(descriptor, select.EPOLLIN | select.EPOLLONESHOT)

    return ReadLock()


class WorkerPool:
    """Runs at most `limit` jobs at once in threads, and always leaves one more thread to read."""

    def __init__(self, descriptor: int, read_jobs: Callable[[], list[Job]], limit: int) -> None:
        self._read_lock, self._read_jobs, self._limit = _read_lock_for(descriptor), read_jobs, limit
        self._counting = threading.Lock()
        self._busy = self._readers = 0
        self._backlog: deque[Job] = deque()

    def start(self) -> None:
        self._start_thread(None)

    def _start_thread(self, job: Job | None) -> None:
        self._readers += job is None
        threading.Thread(target=self._work, args=[job], daemon=True).start()

    def _work(self, job: Job | None) -> None:
        while True:
            (job or self._claim())()
            with self._counting:
                if (job := self._backlog.popleft() if self._backlog else None) is None:
                    self._busy -= 1
                    if self._readers >= _SPARE_THREADS:
                        return
                    self._readers += 1

    def _claim(self) -> Job:
        while True:
            with self._read_lock:
                jobs = self._read_jobs()
            with self._counting:
                room = self._limit - self._busy
                self._backlog += jobs[room:]
                if started := jobs[:room]:
                    self._busy, self._readers = self._busy + len(started), self._readers - 1
                    for job in started[1:]:
                        self._start_thread(job)
                    if not self._readers:
                        self._start_thread(None)
                    return started[0]
