"""Which of a conversation's tasks has the floor. A pure state machine: an event goes in, effects come out.

A task is in one of four places:

    waiting    in the queue of its level       Arrived
    running    it has the floor                rules 2 to 4
    suspended  on the stack                    rules 3 and 7
    parked     until the owner answers         Parked

1. At most one task runs.
2. Within a level, tasks start in the order that they arrived. Across levels, the highest goes first.
3. A strictly higher level pre-empts the running task, which goes on the stack. An equal level waits.
4. When a suspended and a waiting task tie, the suspended one wins.
5. While the running task holds a critical section, nothing pre-empts it.
6. A task that is pre-empted three times without finishing a step counts as level 3 until it finishes one. So nothing
   starves, and level 4 still wins. Pre-emption during a tool costs the task nothing, and is not counted.
7. A parked task holds nothing back. Unparked, it goes to the bottom of the stack.
8. A task that triage has claimed keeps its place. If its turn comes meanwhile it takes the floor, so that nothing has
   overtaken it should triage give it back.
9. A stop names a task, or all of them, or else means the sender's running task or their newest suspended one. Only the
   owner stops other people's. A stopped task that was running keeps the floor until it has finished, so that its last
   write lands before the next task reads.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

LEVELS = range(5)  # 0 is the queue, 1 to 3 are interrupts, and 4 is the kernel's
PREEMPTIONS_BEFORE_RAISE = 3
RAISED_LEVEL = 3


@dataclass(frozen=True)
class _AboutTask:
    id: str


@dataclass(frozen=True)
class Arrived(_AboutTask):
    level: int
    user: str | None  # None is the owner


class Stepped(_AboutTask):
    """A model request or a tool call has finished."""


class ToolStarted(_AboutTask):
    """A tool is running, and will go on whoever has the floor."""


class ToolEnded(_AboutTask):
    """It has returned."""


class Held(_AboutTask):
    """The running task has entered a critical section."""


class Released(_AboutTask):
    """It has left one."""


class Parked(_AboutTask):
    """The task waits for an approval."""


class Unparked(_AboutTask):
    """It has its answer."""


class Claimed(_AboutTask):
    """Triage has taken a waiting task."""


class Returned(_AboutTask):
    """Triage has given it back."""


class Finished(_AboutTask):
    """The task's final status is in the journal, or it has moved to another lane."""


@dataclass(frozen=True)
class StopAsked:
    user: str | None
    id: str | None = None
    all: bool = False


class Run(_AboutTask):
    """Start the task, or resume it."""


class Suspend(_AboutTask):
    """Have it pause at its next safe point."""


class Halt(_AboutTask):
    """End it as stopped, then report it Finished."""


_Progress = Stepped | ToolStarted | ToolEnded | Held | Released
Event = Arrived | _Progress | Parked | Unparked | Claimed | Returned | Finished | StopAsked
Effect = Run | Suspend | Halt


@dataclass(eq=False)
class _Task:
    """What the scheduler knows of one task."""

    id: str
    level: int
    user: str | None
    holds: int = 0
    tools: int = 0
    preemptions: int = 0  # since its last finished step

    @property
    def rank(self) -> int:
        return max(self.level, RAISED_LEVEL) if self.preemptions >= PREEMPTIONS_BEFORE_RAISE else self.level


class Scheduler:
    """Holds one conversation's queues and its stack of suspended tasks."""

    def __init__(self) -> None:
        self._tasks: dict[str, _Task] = {}  # all but the halted
        self._running: _Task | None = None
        self._stack: list[_Task] = []
        self._waiting: list[deque[_Task]] = [deque() for _ in LEVELS]
        self._parked: list[_Task] = []
        self._claimed: _Task | None = None

    @property
    def running(self) -> str | None:
        return self._running.id if self._running else None

    @property
    def is_held(self) -> bool:
        return bool(self._running and self._running.holds)

    def waiting(self) -> Iterator[str]:
        """In the order that they would run."""
        return (task.id for queue in reversed(self._waiting) for task in queue)

    def started(self) -> list[str]:
        """The running task first, then the others from the newest."""
        tasks = [self._running, self._claimed, *reversed(self._stack), *reversed(self._parked)]
        return [*dict.fromkeys(task.id for task in tasks if task and task.id in self._tasks)]

    def handle(self, event: Event) -> list[Effect]:
        effects: list[Effect] = []
        if isinstance(event, Arrived):
            task = self._tasks[event.id] = _Task(event.id, event.level, event.user)
            self._waiting[event.level].append(task)
        elif isinstance(event, StopAsked):
            effects += self._stop(event)
        elif isinstance(event, Finished):
            self._forget([event.id])
            if event.id == self.running:
                self._running = None
        elif event.id in self._tasks:  # a halted task's last words change nothing
            effects += self._note(event, self._tasks[event.id])
        return effects + self._give_floor()

    def _note(self, event: Event, task: _Task) -> list[Effect]:
        match event:
            case Stepped():
                task.preemptions = 0
            case ToolStarted() | ToolEnded():
                task.tools += 1 if isinstance(event, ToolStarted) else -1
            case Held() | Released():
                task.holds += 1 if isinstance(event, Held) else -1
            case Claimed():
                self._claimed = task
            case Returned():
                self._claimed = None
            case Parked():
                self._lift(task)
                self._parked.append(task)
                self._running = None if self._running is task else self._running
                return [Suspend(task.id)]
            case Unparked():
                self._parked.remove(task)
                self._stack.insert(0, task)
        return []

    def _give_floor(self) -> list[Effect]:
        first_waiting = [queue[0] for queue in self._waiting if queue][-1:]
        contenders = [*reversed(self._stack), *first_waiting]  # max() takes the first of equals: rule 4
        effects: list[Effect] = []
        if running := self._running:
            # By level, not rank: a raise shields a task, and is no claim to interrupt another.
            contenders = [task for task in contenders if task.level > running.rank]
            if not contenders or running.holds or running.id not in self._tasks:
                return []
            if not running.tools:
                running.preemptions += 1
            self._stack.append(running)
            effects.append(Suspend(running.id))
        if contenders:
            winner = max(contenders, key=lambda task: task.rank)
            self._lift(winner)
            self._running = winner
            effects.append(Run(winner.id))
        return effects

    def _stop(self, stop: StopAsked) -> list[Effect]:
        def in_reach(ids: Iterable[str]) -> list[str]:
            return [each for each in ids if each in self._tasks and stop.user in (None, self._tasks[each].user)]

        if stop.all:
            victims = in_reach(dict.fromkeys([*self.started(), *self.waiting()]))
        elif stop.id is not None:
            victims = in_reach([stop.id])
        else:
            started = in_reach(self.started())
            victims = ([each for each in started if self._tasks[each].user == stop.user] or started)[:1]
        self._forget(victims)
        return [Halt(each) for each in victims]

    def _forget(self, ids: list[str]) -> None:
        for each in ids:
            if task := self._tasks.pop(each, None):
                self._lift(task)

    def _lift(self, task: _Task) -> None:
        """Take it out of its queue, off the stack, or from among the parked."""
        if task is not self._running:
            next(each for each in (self._stack, self._parked, self._waiting[task.level]) if task in each).remove(task)
