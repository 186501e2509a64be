"""An event loop on which time passes only when there is nothing to do, and then at once."""

import asyncio
import itertools


class _NumberedTask(asyncio.Task):
    """Sets of tasks, such as a task group's, are walked in hash order. By address, that would differ in each run."""

    def __init__(self, number, work, **options):
        self._number = number
        super().__init__(work, **options)

    def __hash__(self):
        return self._number


class SimulatedLoop(asyncio.BaseEventLoop):
    def __init__(self):
        super().__init__()
        self._now, self._selector = 0.0, self
        numbers = itertools.count()
        self.set_task_factory(lambda loop, work, **options: _NumberedTask(next(numbers), work, loop=loop, **options))

    def time(self):
        return self._now

    def run_in_executor(self, _, work, *arguments):
        """A thread would finish at another moment in each run."""
        done = self.create_future()
        try:
            done.set_result(work(*arguments))
        except Exception as error:
            done.set_exception(error)
        return done

    def select(self, timeout_s):
        assert timeout_s is not None, "deadlock: every task waits, and no timer is set"
        self._now += timeout_s
        return []

    def _process_events(self, _):
        pass

    def _write_to_self(self):
        pass
