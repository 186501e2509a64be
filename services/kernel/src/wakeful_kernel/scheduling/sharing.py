"""Whose model request goes next. A pure state machine: a request comes or leaves, and those that may start come out.

1. At most `slots` requests are under way.
2. A guest holds at most half of the slots, so that one flood leaves room for everyone else.
3. Requests start in rounds. In a round, each person who waits starts one interrupt and one ordinary request. So nobody
   starves, whatever the others send.
4. Within a round, interrupts go first. Among interrupts, and among the rest, the owner's goes first, then the higher
   level, then the person who has waited longest.
"""

from collections import Counter, deque
from dataclasses import dataclass

_Line = tuple[str | None, bool]  # a person, and whether these are their interrupts


@dataclass(eq=False)
class Request:
    user: str | None  # None is the owner
    level: int

    @property
    def line(self) -> _Line:
        return self.user, self.level > 0


class Sharing:
    """Holds the requests that are under way, and a line of waiting ones for each person."""

    def __init__(self, slots: int) -> None:
        self._slots, self._guest_slots = slots, max(slots // 2, 1)
        self._started: set[Request] = set()
        self._held = Counter[str | None]()
        self._lines: dict[_Line, deque[Request]] = {}
        self._served: set[_Line] = set()  # in this round

    def come(self, request: Request) -> list[Request]:
        self._lines.setdefault(request.line, deque()).append(request)
        return self._start()

    def leave(self, request: Request) -> list[Request]:
        """It has ended, or has given up waiting."""
        if request in self._started:
            self._started.remove(request)
            self._held -= Counter([request.user])
        else:
            self._lift(request)
        return self._start()

    def _start(self) -> list[Request]:
        starting = []
        while len(self._started) < self._slots and (request := self._next()):
            self._lift(request)
            self._started.add(request)
            self._held[request.user] += 1
            self._served.add(request.line)
            starting.append(request)
        return starting

    def _next(self) -> Request | None:
        firsts = [line[0] for (user, _), line in self._lines.items() if user is None or self._has_room(user)]
        if all(each.line in self._served for each in firsts):
            self._served.clear()
        due = (each for each in firsts if each.line not in self._served)
        return max(due, key=lambda each: (each.level > 0, each.user is None, each.level), default=None)

    def _has_room(self, guest: str) -> bool:
        return self._held[guest] < self._guest_slots

    def _lift(self, request: Request) -> None:
        (line := self._lines[request.line]).remove(request)
        if not line:
            del self._lines[request.line]
