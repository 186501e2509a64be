"""Which tools this household uses most, so that the model need not search for them.

Each change to that list voids the providers' caches, so a tool takes another's place only when it is far ahead.
"""

from collections.abc import Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wakeful_kernel.extensions.registry import Registry
from wakeful_kernel.state.records import Records
from wakeful_kernel.tools import selection

PLACES = 4
LEAST_TASKS = 5
_LEAD = 2
_HALVE_AT_TASKS = 100  # so that old habits fade
_TOOL_LIMIT_BYTES = 2000


class Uses(Struct, frozen=True):
    tasks: int = 0
    is_declared: bool = False


class ToolUsage:
    """Counts the tasks in which each tool has run."""

    def __init__(self, uses: Records[Uses], registry: Registry) -> None:
        self._uses, self._registry = uses, registry

    @property
    def most_used(self) -> frozenset[str]:
        return frozenset(name for name, uses in self._uses.items() if uses.is_declared)

    def count(self, tools_of_task: Iterable[str]) -> None:
        for name in sorted(set(tools_of_task)):
            uses = self._uses.get(name, Uses())
            self._uses.put(name, uses := replace(uses, tasks=uses.tasks + 1))
            if not uses.is_declared and uses.tasks >= LEAST_TASKS:
                self._consider(name)
            if uses.tasks >= _HALVE_AT_TASKS:
                self._halve()

    def _consider(self, name: str) -> None:
        unsent = {tool.name: tool for tool in selection.unsent(self._registry)}
        if name not in unsent or len(msgspec.json.encode(unsent[name])) > _TOOL_LIMIT_BYTES:
            return
        if len(declared := self.most_used) >= PLACES:
            tasks, least_used = min((self._uses[each].tasks * (each in unsent), each) for each in declared)
            if self._uses[name].tasks < _LEAD * tasks:
                return
            self._uses.put(least_used, replace(self._uses[least_used], is_declared=False))
        self._uses.put(name, replace(self._uses[name], is_declared=True))

    def _halve(self) -> None:
        for name, uses in list(self._uses.items()):
            if uses.tasks > 1:
                self._uses.put(name, replace(uses, tasks=uses.tasks // 2))
            else:
                self._uses.delete(name)
