"""The time by which the kernel orders and ages what it stores. People are shown the wall clock instead."""

import asyncio
from collections.abc import Callable


class SteadyClock:
    """Follows the wall clock forwards. While that has been set back, it runs on by itself from where it was."""

    def __init__(self, wall: Callable[[], float], not_before: float) -> None:
        self._wall, self._elapsed = wall, asyncio.get_running_loop().time
        self._offset = not_before - self._elapsed()

    def __call__(self) -> float:
        elapsed = self._elapsed()
        self._offset = max(self._offset, self._wall() - elapsed)
        return self._offset + elapsed
