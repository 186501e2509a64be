"""What plugins offer. This is all that the turn knows of them.

Where two want one name, the better rank holds it, and the other takes over once that one has gone.
"""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeVar

from wakeful_common.errors import WakefulError
from wakeful_common.messages import audience_of
from wakeful_kernel.extensions.schema import Schema
from wakeful_protocol.contexts import Stage
from wakeful_protocol.offers import OUTPUT_TOOL_PREFIX, BackendOffer, HandlerOffer, Offer, ToolOffer
from wakeful_protocol.rules import spec_of
from wakeful_sdk import Event, Sender, StageContext, ToolContext

KERNEL = "_kernel"  # discovery skips names with an underscore, so no plugin can pass for it
_TURN_S = 0.001

Reach = Literal["main", "resident", "triage"]  # which kind of agent is calling

_Offer = TypeVar("_Offer", bound=Offer)
_Result = TypeVar("_Result")


class PluginError(WakefulError):
    """A call into a plugin gave no result."""


class Activity(NamedTuple):
    """What a plugin is doing outside its calls."""

    jobs_begun: int = 0  # for the task in question
    is_working: bool = False  # on a job of that task, which is work that has outlasted its call
    is_busy: bool = False  # on a job, or holding what one has left
    is_stopping: bool = False  # a cancelled call has yet to end


class Callee(Protocol):
    """A plugin, whichever process serves it now."""

    async def call(self, method: str, params: object, result: type[_Result], on: ToolContext | None = None) -> _Result:
        """`on` is the input on whose behalf it is called. Raises PluginError."""

    def tell(self, event: Event) -> None:
        """Never waits."""

    def report(self, problem: str | None) -> None:
        """None is a success."""

    def activity(self, message_id: str) -> Activity: ...


class Precedence(IntEnum):
    BUILT_IN = 0
    ALLOWED_OVERRIDE = 1
    ORDINARY = 2
    FORBIDDEN_OVERRIDE = 3


@dataclass(eq=False)
class Entry(Generic[_Offer]):
    """One thing that a plugin offers, and its rank among those that want the same name."""

    plugin: str
    offer: _Offer
    rank: tuple[Precedence, float] = field(default=(Precedence.BUILT_IN, 0), kw_only=True)  # and when it first asked
    is_bundled: bool = field(default=False, kw_only=True)

    @property
    def name(self) -> str:
        return self.offer.name

    @cached_property
    def claim(self) -> str:
        """What no two plugins can have at once."""
        kind, name = self.offer.key
        if kind.endswith("_channel") or (kind == "tool" and name.startswith(OUTPUT_TOOL_PREFIX)):
            return f"channel {name.removeprefix(OUTPUT_TOOL_PREFIX) if kind == 'tool' else name}"
        if isinstance(self.offer, BackendOffer):
            return f"backend {self.offer.job} {name}"
        return f"{kind} {name}" if kind in ("tool", "command", "skill", "cleaner") else f"{self.plugin}'s {kind} {name}"


@dataclass(eq=False)
class Served(Entry[_Offer]):
    """Anything but a tool or a handler."""

    callee: Callee


@dataclass(eq=False)
class Handler(Entry[HandlerOffer]):
    """A stage handler, and the ways to call it and to report its failure."""

    invoke: Callable[[StageContext], Awaitable[StageContext]]
    report: Callable[[str], None]


@dataclass(eq=False)
class Tool(Entry[ToolOffer]):
    """A tool, and the way to call it. Raises ValueError if its parameters are no schema."""

    invoke: Callable[[dict[str, Any], ToolContext], Awaitable[str]]
    is_for_residents: bool = True
    is_aid: bool = False  # it only leads to other tools and their output, so it needs no right of its own
    activity: Callable[[str], Activity] | None = None  # its plugin's, if that can reach a workspace
    uses_callers_workspace: bool = False  # and the shared one. Otherwise it is the owner's

    def __post_init__(self) -> None:
        self._schema = Schema(self.offer.parameters)
        self.spec = spec_of(self.offer)

    def is_open_to(self, sender: Sender, reach: Reach, allowed: list[str] | None, is_granted: bool) -> bool:
        if self.is_aid:
            return True
        flags = self.offer
        if reach == "resident" and not self.is_for_residents:
            return False
        if reach == "triage" and (flags.sensitive or flags.exclusive or not (flags.read_only or flags.quick)):
            return False
        return (flags.guests or is_granted or sender.is_owner) and (allowed is None or self.name in allowed)

    def as_meant(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return self._schema.as_meant(arguments)

    def problems_with(self, arguments: dict[str, Any]) -> list[str]:
        return self._schema.problems_with(arguments, "arguments")


class Registry:
    """Holds every plugin's entries, and decides which of them has each name."""

    def __init__(self) -> None:
        self._entries: dict[str, Sequence[Entry[Any]]] = {}
        self._down: set[str] = set()
        self._last_turn = 0.0
        self._holders: dict[str, Entry[Any]] = {}
        self._by_kind: dict[type[Offer], list[Any]] | None = None  # worked out when it is next read
        self._tools: dict[str, Tool] = {}
        self._watchers: list[Callable[[], None]] = []
        self.is_in_household: Callable[[str], bool] = lambda _: True  # by conversation
        self.objection_to: Callable[[Entry[Any]], str | None] = lambda _: None  # keeps an entry from holding its name
        self.granted_to: Callable[[str], Sequence[str]] = lambda _: ()  # the tools that the owner has given a guest

    def replace(self, plugin: str, entries: Sequence[Entry[Any]]) -> None:
        """Swap all that `plugin` offers, in one step."""
        self._down.discard(plugin)
        self._entries[plugin] = entries
        self._last_turn = max([self._last_turn, *(entry.rank[1] for entry in entries)])
        self.reconsider()

    def withdraw(self, plugin: str) -> None:
        """Until its next `replace`. Its names stay its own, and its guards stay, so that they fail closed."""
        self._down.add(plugin)
        self.reconsider()

    def reconsider(self) -> None:
        """Call this when a rank has changed."""
        self._by_kind = None
        for watcher in self._watchers:
            watcher()

    def watch(self, watcher: Callable[[], None]) -> None:
        self._watchers.append(watcher)

    def next_turn(self) -> float:
        """For an entry that asks for its name now: after all others, even if the clock has been set back."""
        self._last_turn = max(self._last_turn + _TURN_S, time.time())
        return self._last_turn

    def rival_of(self, entry: Entry[Any]) -> Entry[Any] | None:
        """The other plugin's entry that keeps this one out."""
        self._index()
        holder = self._holders.get(entry.claim, entry)
        return holder if holder.plugin != entry.plugin and _order(holder) < _order(entry) else None

    def entries_of(self, plugin: str) -> list[Entry[Any]]:
        """Those that can be used now."""
        entries = () if plugin in self._down else self._entries.get(plugin, ())
        return [entry for entry in entries if not (self.rival_of(entry) or self.objection_to(entry))]

    def all(self, kind: type[_Offer]) -> list[Served[_Offer]]:
        return [entry for entry in self._index().get(kind, ()) if entry.plugin not in self._down]

    def held(self, kind: type[_Offer]) -> list[Served[_Offer]]:
        """Also those whose plugin is down."""
        return self._index().get(kind, [])

    def find(self, kind: type[_Offer], name: str) -> Served[_Offer] | None:
        """Also while its plugin is down, so that a call says so."""
        return next((entry for entry in self.held(kind) if entry.name == name), None)

    def tool(self, name: str) -> Tool | None:
        self._index()
        tool = self._tools.get(name)
        return tool if tool and tool.plugin not in self._down else None

    def tools(self) -> list[Tool]:
        return [tool for tool in self._index().get(ToolOffer, ()) if tool.plugin not in self._down]

    def is_open(self, tool: Tool, sender: Sender, reach: Reach, allowed: list[str] | None) -> bool:
        if tool.offer.household and not self.is_in_household(audience_of(sender)):
            return False
        is_granted = sender.user is not None and tool.name in self.granted_to(sender.user)
        return tool.is_open_to(sender, reach, allowed, is_granted)

    def handlers(self, stage: Stage) -> list[Handler]:
        return [
            handler
            for handler in self._index().get(HandlerOffer, ())
            if handler.offer.stage == stage and (handler.offer.guard or handler.plugin not in self._down)
        ]

    def is_guarded(self, *stages: Stage) -> bool:
        return any(each.offer.guard and each.offer.stage in stages for each in self._index().get(HandlerOffer, ()))

    def _index(self) -> dict[type[Offer], list[Any]]:
        if self._by_kind is None:
            eligible = [each for own in self._entries.values() for each in own if not self.objection_to(each)]
            claims = [(each.claim, each) for each in eligible]
            self._holders = dict(sorted(claims, key=lambda pair: _order(pair[1]), reverse=True))
            self._by_kind = {}
            for claim, entry in claims:
                if self._holders[claim].plugin == entry.plugin:
                    self._by_kind.setdefault(type(entry.offer), []).append(entry)
            for entries in self._by_kind.values():  # so that no list depends on which plugin started first
                entries.sort(key=lambda e: (e.offer.priority, e.plugin) if isinstance(e, Handler) else e.name)
            self._tools = {tool.name: tool for tool in self._by_kind.get(ToolOffer, ())}
        return self._by_kind


def _order(entry: Entry[Any]) -> tuple[Precedence, float, str]:
    return *entry.rank, entry.plugin
