"""The kernel's own tools. They go through the registry and the dispatcher like any plugin's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from wakeful_common.errors import ConflictError, InvalidError, NotFoundError
from wakeful_common.messages import (
    Assignment,
    Empty,
    NewResident,
    ReclaimRequest,
    ResidentQuery,
    StopRequest,
    Submission,
    Throwaway,
)
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.agents.reports import as_parent
from wakeful_kernel.api.intake import Admission, Intake
from wakeful_kernel.api.residents import Residents
from wakeful_kernel.api.telling import Teller
from wakeful_kernel.conversation import prompt
from wakeful_kernel.extensions.registry import KERNEL, Registry, Tool
from wakeful_kernel.memory.tools import MemoryTools
from wakeful_kernel.state.frame import narrowest
from wakeful_kernel.tools import search
from wakeful_kernel.tools.meanings import ToolMeanings
from wakeful_kernel.tools.selection import PAGER, SEARCH, WRAPPER
from wakeful_kernel.turn.outputs import LongOutputs
from wakeful_protocol.offers import MemoryPolicy
from wakeful_protocol.signature import Signature
from wakeful_sdk import ToolContext

JOB_LIMIT = 20  # open at once, for each person
REPORTS_IN_A_ROW_LIMIT = 5
_AIDS = (SEARCH, WRAPPER, PAGER)


@dataclass(frozen=True)
class CoreTools:
    """The tools for finding tools, and for tasks and residents. The model reads each method's docstring."""

    registry: Registry
    agents: Agents
    residents: Residents
    intake: Intake
    outputs: LongOutputs
    meanings: ToolMeanings
    result_limit_chars: int
    new_id: Callable[[], str]

    def register(self, memory: MemoryTools, teller: Teller) -> None:
        self.registry.replace(KERNEL, list(_declared(self, memory, teller)))

    async def tool_search(self, query: str, context: ToolContext) -> str:
        """Get the schemas of more tools, by name or purpose, to run with tool_call."""
        task = self.agents.caller(context)
        rights = (context.sender, task.reach, task.frame.allowed_tools)
        tools = [
            tool.spec for tool in self.registry.tools() if self.registry.is_open(tool, *rights) and not tool.is_aid
        ]
        return await search.answer(query, tools, self.meanings, self.result_limit_chars)

    async def tool_call(self, name: str, arguments: dict[str, Any]) -> str:
        """Run a tool that tool_search found."""
        raise InvalidError("give the name of a tool")  # a call that names one was unwrapped, and does not get here

    async def tool_output(
        self, id: str, context: ToolContext, find: str = "", offset: int = 0, raw: bool = False
    ) -> str:
        """Read a tool result that was shortened or left out, by its id. `find` searches in it."""
        return await self.outputs.read(self.agents.caller(context).frame, id, offset, find, raw)

    async def cancel_task(self, id: str, context: ToolContext) -> str:
        """Cancel an unfinished task of this conversation, or work that it handed over, by its id."""
        task = self.agents.caller(context)
        item, other = task.frame.input, self.agents.task(id)
        is_job = (
            other and other.frame.input.parent and (other.sender, other.frame.input.topic) == (item.sender, item.topic)
        )
        if other is task or not (is_job or (other and other.frame in self.agents.lane_of(task).unfinished_work(task))):
            raise NotFoundError(f"this conversation has no unfinished task {id!r}")
        stopped = await self.agents.stop(StopRequest(context.sender, id))
        return "Cancelled." if stopped else "It was not cancelled: it is someone else's, or has just ended."

    async def resident_create(
        self, name: str, instructions: str, context: ToolContext, tools: list[str] | None = None
    ) -> str:
        """Start a long-lived sub-agent that works beside you. `tools` limits what it may use."""
        await self.residents.create(NewResident(name, instructions, narrowest(tools, self._rights(context))))
        return "Created."

    async def resident_list(self) -> object:
        """List your residents."""
        residents = await self.residents.listing(Empty())
        return [{"name": each.name, "channels": each.channels, "open": each.open_messages} for each in residents]

    async def resident_inspect(self, name: str, context: ToolContext) -> object:
        """See a resident's progress and latest replies."""
        frame = self.agents.caller(context).frame
        report = await self.residents.inspect(query := ResidentQuery(name, context.sender, frame.input.topic))
        for source in await self.residents.sources_of(query):
            frame.expose(source)
        return {"open": report.open, "recent": report.recent}

    async def resident_send(self, name: str, text: str, context: ToolContext) -> str:
        """Give a resident work. It reports back when that has ended."""
        return await self._start_job(Submission(id=self.new_id(), text=text, resident=name), context)

    async def resident_job(self, text: str, context: ToolContext) -> str:
        """Hand a long job to a temporary sub-agent, in the background. It sees only `text`. Several can run at once."""
        return await self._start_job(Submission(id=self.new_id(), text=text, throwaway=Throwaway(prompt.JOB)), context)

    async def resident_compress(self, name: str) -> str:
        """Shrink a resident's context to a summary."""
        await self.residents.compress(name)
        return "Compressed."

    async def resident_reclaim(self, name: str, facts: list[str], context: ToolContext) -> str:
        """Keep these facts in memory, then end the resident."""
        await self.residents.reclaim(ReclaimRequest(name, facts, context.sender))
        return "Reclaimed."

    async def resident_destroy(self, name: str) -> str:
        """End a resident, keeping nothing."""
        await self.residents.destroy(name)
        return "Destroyed."

    async def resident_assign(self, channel: str, name: str | None) -> str:
        """Route a channel's messages to a resident, or with a null name back to you."""
        await self.residents.assign(Assignment(channel, name))
        return "Assigned."

    async def _start_job(self, work: Submission, context: ToolContext) -> str:
        frame = self.agents.caller(context).frame
        if frame.input.reports_so_far >= REPORTS_IN_A_ROW_LIMIT:
            raise ConflictError(f"{REPORTS_IN_A_ROW_LIMIT} jobs have run in a row. Ask the person how to go on.")
        jobs = [task for task in self.agents.tasks.values() if task.frame.input.parent]
        if sum(task.sender.user == context.sender.user for task in jobs) >= JOB_LIMIT:
            raise ConflictError(f"{JOB_LIMIT} jobs are open, which is the limit. Wait for their reports.")
        admission = Admission(frame.allowed_tools, sources=frame.sources, typed=frame.typed, parent=as_parent(frame))
        state = await self.intake.delegate(replace(work, sender=context.sender, topic=frame.input.topic), admission)
        return f"Sent as {state.id}. Its report will come to you as a new message, so do not wait for it."

    def _rights(self, context: ToolContext) -> list[str] | None:
        return self.agents.caller(context).frame.allowed_tools


def _declared(core: CoreTools, memory: MemoryTools, teller: Teller) -> Iterator[Tool]:
    unstored = MemoryPolicy(no_memory=True)
    yield as_tool(core.cancel_task, guests=True, effect="sends", title="Cancel an unfinished task")
    for name in _AIDS:
        yield as_tool(getattr(core, name), read_only=True, parallel=True, memory=unstored)
    yield as_tool(memory.memory_search, guests=True, read_only=True, parallel=True, memory=unstored)
    as_memory_tool = partial(as_tool, guests=True, memory=unstored)
    shared = {"shared=true": "shapes"}
    yield as_memory_tool(memory.memory_remember, effect="undoable", effect_when=shared, quick=True, title="Save a note")
    yield as_memory_tool(memory.memory_correct, effect="shapes", title="Change a memory")
    yield as_memory_tool(memory.memory_forget, effect="shapes", title="Forget a memory for good")
    title = "Pass a message to someone in the household"
    yield as_tool(
        teller.tell_person, guests=True, quick=True, effect="sends", destinations=["to"], memory=unstored, title=title
    )
    for method in (core.resident_list, core.resident_inspect):
        yield as_tool(method, read_only=True)
    yield as_tool(core.resident_create, effect="shapes", title="Start a resident")
    # The work is as exposed as the task that hands it over, and each of its calls is decided in turn.
    yield as_tool(core.resident_send, effect="undoable", title="Give a resident work")
    yield as_tool(core.resident_job, guests=True, effect="undoable", title="Hand a job over")
    yield as_tool(core.resident_compress, effect="shapes", title="Shrink what a resident remembers")
    yield as_tool(core.resident_reclaim, effect="destroys", title="End a resident, and keep these facts")
    yield as_tool(core.resident_destroy, effect="destroys", title="End a resident")
    yield as_tool(core.resident_assign, effect="shapes", title="Route a channel to a resident")


def as_tool(function: Callable[..., Any], **options: Any) -> Tool:
    signature = Signature(function)
    offer = signature.offer(**options)

    async def invoke(arguments: dict[str, Any], context: ToolContext) -> str:
        try:
            bound = signature.bind(arguments, context)
        except msgspec.ValidationError as error:
            raise InvalidError(str(error)) from None
        result = await function(**bound)
        return result if isinstance(result, str) else msgspec.json.encode(result).decode()

    return Tool(
        KERNEL, offer, invoke, is_for_residents=not offer.name.startswith("resident_"), is_aid=offer.name in _AIDS
    )
