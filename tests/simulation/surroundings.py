"""The model and the plugins, as one life of the kernel meets them."""

import asyncio
import re
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from functools import partial

from tests.simulation.plan import PLANTED, TOOLS
from tests.simulation.witness import MARK
from wakeful_common.errors import OutageError, WakefulError
from wakeful_common.messages import COMPLETE, RECALL, ModelReply, Usage
from wakeful_kernel.extensions.registry import Handler, PluginError, Tool
from wakeful_kernel.scheduling.slots import ModelSlots
from wakeful_protocol.offers import HandlerOffer, ToolOffer
from wakeful_sdk import ChatMessage, ToolCall

RESIDENT_INSTRUCTIONS = "You mind the desk."


class WatchedSlots(ModelSlots):
    """Shows the witness who waits for the model, which cannot be seen from outside."""

    def __init__(self, witness, count):
        super().__init__(count)
        self._witness = witness

    @asynccontextmanager
    async def held_for(self, user, level):
        async with AsyncExitStack() as held:
            with self._witness.waiting_for_slot(user):
                await held.enter_async_context(super().held_for(user, level))
            with self._witness.in_slot(user):
                yield


class Surroundings:
    def __init__(self, world, connection, life):
        self._chance, self._witness, self._sayings = world.chance, world.witness, world.sayings
        self._connection, self._life = connection, life
        self._is_out = world.is_model_out

    @asynccontextmanager
    async def serve(self, core):
        bus = core.bus
        tools = [Tool("kit", ToolOffer(name=name, **TOOLS[name]), partial(self._run_tool, name)) for name in TOOLS]
        on_input = Handler("kit", HandlerOffer(stage="on_input", name="narrow"), self._on_input, print)
        core.registry.replace("kit", tools + [on_input] * any(each.is_narrowed for each in self._sayings.values()))
        async with AsyncExitStack() as serving:
            await serving.enter_async_context(bus.serve_stream(COMPLETE, self._complete))
            await serving.enter_async_context(bus.serve(RECALL, lambda _: asyncio.sleep(0, [])))
            yield

    async def _take(self, *durations_s):
        await asyncio.sleep(self._chance.choice(durations_s))
        if self._connection.is_dead:
            await asyncio.Future()

    async def _on_input(self, context):
        await self._take(0, 0.3)
        self._witness.once(f"on_input of {context.message_id} in life {self._life}")
        saying = self._sayings.get(context.message_id)  # a job has none
        context.allowed_tools = ["look"] if saying and saying.is_narrowed else None
        return context

    async def _complete(self, request, _):
        await self._take(1e-6)  # a request that is being cancelled is gone by then
        start = next(place for place, message in enumerate(request.messages) if message.text.startswith("<context>"))
        opening = request.messages[start].text
        seen = PLANTED * (PLANTED in repr(request.messages))
        if job := re.search(r"\n\njob (\S+)", opening):  # which another task has handed over
            is_new = not any(message.tool_calls for message in request.messages[start:])
            calls = [ToolCall(id="call_0", name="plan", arguments={"call": f"job {job[1]}", "seen": seen})] * is_new
            self._witness.job_asked(job[1].partition("/")[0])
            await self._take(0, 0, 2)
            return ModelReply(ChatMessage(role="assistant", text=f"done {seen}", tool_calls=calls), Usage())
        if "\n\nThe work that you handed over" in opening:
            is_new = not any(message.tool_calls for message in request.messages[start:])
            calls = [
                ToolCall(
                    id="call_0",
                    name="plan",
                    arguments={"call": f"job report {opening.split('over as ')[1][:32]}", "seen": seen},
                )
            ]
            return ModelReply(ChatMessage(role="assistant", text="passed on", tool_calls=calls * is_new), Usage())
        message_id, _ = MARK.findall(opening)[-1]
        agent = "resident" if RESIDENT_INSTRUCTIONS in request.system else "main"
        agent = "triage" if any(tool.name == "defer" for tool in request.tools) else agent
        self._witness.model_asked(message_id, request, request.messages[:start], agent)
        self._witness.met.update(
            [agent, *(["steer"] * (request.messages[-1].role == "user" and len(request.messages) > start + 1))]
        )
        with self._witness.floor(agent, message_id):
            await self._take(0.01, 0.5, 4)
        if self._chance.random() < 0.03:
            raise WakefulError("the model is down")
        if self._is_out(asyncio.get_running_loop().time()):
            self._witness.met["outage"] += 1
            raise OutageError("the model cannot be reached")
        done = sum(bool(message.tool_calls) for message in request.messages[start:])
        calls = self._calls(message_id, done, agent, re.findall(r"Unfinished task (m\d+)", opening), seen)
        text = "" if calls else f"re: {self._sayings[message_id].submission.text}"
        return ModelReply(ChatMessage(role="assistant", text=text, tool_calls=calls), Usage())

    def _calls(self, message_id, done, agent, unfinished, seen):
        rounds = self._sayings[message_id].rounds
        if agent == "triage" and self._chance.random() < 0.4:
            self._witness.met["defer"] += 1
            return [ToolCall(id="", name="defer")]
        if unfinished and self._chance.random() < 0.1:
            self._witness.met["cancel"] += 1
            return [ToolCall(id="", name="cancel_task", arguments={"id": unfinished[0]})]
        # A call is named by its place in the task, so that one which is run again shows even if it is asked for anew.
        return [
            ToolCall(
                id=f"call_{place}",
                name=name,
                arguments=self._arguments(name, f"{message_id}/{agent}/{done}/{place}", seen),
            )
            for place, name in enumerate(rounds[done] if done < len(rounds) else [])
        ]

    def _arguments(self, tool, call, seen):
        if tool == "resident_send":
            return {"name": "clerk", "text": f"job {call} {seen}"}
        if tool == "resident_job":
            return {"text": f"job {call} {seen}"}
        if tool == "resident_inspect":
            return {"name": "clerk"}
        return {"call": call, "seen": seen, "to": self._chance.choice(["friend", "stranger"])}

    async def _run_tool(self, name, arguments, context):
        await self._take(1e-6)
        self._witness.gate_passed(name, arguments, context)
        if arguments["call"].startswith("job"):
            return arguments["seen"]
        self._witness.tool_started(name, arguments["call"], context)
        self._witness.met[name] += 1
        is_holding_main = name == "alone" and "/main/" in arguments["call"]
        with (
            self._witness.floor("main", context.message_id) if is_holding_main else nullcontext(),
            self._witness.in_tool(name, context.message_id),
        ):
            await self._take(0, 0.5, 3, 1000)
        if self._chance.random() < 0.15:
            raise PluginError("the plugin crashed")
        outside = PLANTED if name == "page" else arguments["seen"]
        return f"done for {self._sayings[context.message_id].submission.text} {outside}"
