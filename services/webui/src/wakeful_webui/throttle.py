"""Slows down whoever guesses at the sign-in."""

import time
from collections import deque

FAILURE_LIMIT, WINDOW_S = 10, 60
_ADDRESS_LIMIT = 10_000


class Throttle:
    """Tracks failed sign-ins, and tells how long the next attempt must wait."""

    def __init__(self) -> None:
        self._failures: dict[str, deque[float]] = {}

    def wait_s(self, address: str) -> float:
        times = self._failures.get(address, deque())
        return max(times[0] + WINDOW_S - time.monotonic(), 0) if len(times) == FAILURE_LIMIT else 0

    def note_failure(self, address: str) -> None:
        self._failures[address] = times = self._failures.pop(address, deque(maxlen=FAILURE_LIMIT))
        times.append(time.monotonic())
        if len(self._failures) > _ADDRESS_LIMIT:
            del self._failures[next(iter(self._failures))]
