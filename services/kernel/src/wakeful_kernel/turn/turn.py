"""One input's way to its reply.

    on_input -> ( pre_action -> model -> post_action -> [ before_toolcall -> tool -> after_toolcall ]* )*
             -> before_output -> send -> after_output

The next step is always read off the frame, so a frame recovered from the journal carries on from where it was.
Each of a task's requests begins with the one before, since caches and a model's earlier thinking depend on that.
"""

import asyncio
import logging
from typing import Any, Protocol, TypeVar

import msgspec

from wakeful_common.errors import RefusedError, UnavailableError, WakefulError, WindowError
from wakeful_common.messages import CutOff, ModelReply, ModelRequest, Role
from wakeful_kernel.conversation import prompt
from wakeful_kernel.conversation.context import Context
from wakeful_kernel.extensions.registry import Reach
from wakeful_kernel.parts import Parts
from wakeful_kernel.recall.cleaners import cleaned
from wakeful_kernel.recall.pruning import Occasion, prune
from wakeful_kernel.recall.recaller import Recaller
from wakeful_kernel.scheduling.floor import Floor
from wakeful_kernel.state.frame import Began, Frame, Input, Said
from wakeful_kernel.state.repair import repair
from wakeful_kernel.tools import selection
from wakeful_kernel.turn import limits
from wakeful_kernel.turn.dispatch import DeferralError, Dispatcher
from wakeful_kernel.turn.model_call import RETRY_EVERY_S, ModelCaller
from wakeful_kernel.turn.overflow import Fitter
from wakeful_kernel.turn.pictures import Gallery
from wakeful_protocol.rules import is_wanted
from wakeful_sdk import BeforeOutput, ChatMessage, OnInput, PostAction, PreAction, StageContext, ToolCall, ToolSpec

_log = logging.getLogger(__name__)

_Context = TypeVar("_Context", bound=StageContext)


class DenialError(WakefulError):
    """A stage handler has refused the task."""


class Surroundings(Protocol):
    """What a turn needs to know of the agent that it runs in."""

    @property
    def conversation(self) -> str: ...

    @property
    def instructions(self) -> str: ...

    def unfinished_work(self) -> list[Frame]:
        """The other tasks of this conversation that have started."""

    def held_up_work(self) -> list[Frame]:
        """The inputs that wait behind this task, whoever's they are."""

    async def take_steers(self) -> bool:
        """Add the inputs that wait to join this task to its frame, and say whether there were any."""


async def begin(parts: Parts, frame: Frame) -> Began:
    """Pass the input through `on_input`, unless it has been."""
    if began := frame.began:
        return began
    item = frame.input
    unseen = OnInput(message_id=item.id, sender=item.sender, text=item.text)
    has_handlers = any(is_wanted(each.offer, unseen) for each in parts.registry.handlers("on_input"))
    seen = await _pass(parts, OnInput, item, text=item.text, reply=item.injected and item.injected.answer)
    frame.steps.append(began := Began(seen.text, seen.allowed_tools))
    if seen.reply is not None:
        frame.steps.append(Said(ChatMessage(role="assistant", text=seen.reply)))
    if has_handlers:  # they must not run again; without them there is nothing to lose
        await parts.journal.sync(frame)
    return began


class Turn:
    def __init__(self, parts: Parts, frame: Frame, floor: Floor, surroundings: Surroundings, reach: Reach) -> None:
        self._parts, self._frame, self._floor, self._surroundings = parts, frame, floor, surroundings
        self._is_triage = reach == "triage"
        self._dispatcher = Dispatcher(parts, frame, floor, reach)
        self._role: Role = "triage" if self._is_triage else "main"
        self.model = ModelCaller(parts, frame)
        self.cut_off: CutOff | None = None
        self._fitter = Fitter()
        self._gallery = Gallery(parts.media, frame.input)
        self._recaller = Recaller(parts, frame, surroundings.conversation)
        self._context: Context | None = None
        self._others: list[Frame] | None = None
        self._times_asked_to_prune = 0
        self._now = parts.local_time.now()
        self._most_used = parts.tool_usage.most_used  # fixed for the task, like all of its requests' prefix

    async def reply(self) -> str:
        """Everything up to the send. Raises WakefulError if the task fails."""
        began = await begin(self._parts, self._frame)
        while True:
            await self._dispatcher.run(_unanswered_calls(self._frame.messages))
            await self._is_steered()
            messages = self._frame.messages
            if messages and messages[-1].role == "assistant":
                return (await _pass(self._parts, BeforeOutput, self._frame.input, text=messages[-1].text)).text
            limits.check_for_cycle(messages, self._parts.settings)
            if self._is_triage and self._is_out_of_rounds:
                raise DeferralError("it is out of rounds")
            answer = await self._floor.repeatable(lambda: self._think(began))
            if self._is_triage and any(call.name == prompt.DEFER.name for call in answer.tool_calls):
                raise DeferralError("the model chose to")
            self._floor.stepped()
            if not await self._is_steered():  # or else the answer is out of date, and its calls must not run
                self._frame.steps.append(Said(self._with_unique_call_ids(answer)))

    async def _is_steered(self) -> bool:
        await self._floor.safe_point()
        return not self._is_triage and await self._surroundings.take_steers()

    async def _think(self, began: Began) -> ChatMessage:
        item = self._frame.input
        context = self._context = None if item.throwaway else await self._pruned_context(began)
        notes = await self._recaller.notes(began, context)
        history = context.history() if context else item.throwaway.history if item.throwaway else []
        if self._others is None or not self._frame.messages:
            self._others = [] if item.throwaway else self._surroundings.unfinished_work()
        tools = [tool.spec for tool in self._dispatcher.permitted_tools() if not tool.is_aid]
        opening = prompt.opening_message(item, began.text, self._now, self._others, notes)
        plan = await _pass(
            self._parts,
            PreAction,
            item,
            system=prompt.system_prompt(
                self._parts.persona.text, item, self._surroundings.instructions, self._is_triage
            ),
            messages=[*history, opening, *self._frame.messages],
            tools=[*tools, prompt.DEFER] if self._is_triage else tools,
        )
        self.cut_off = None
        if plan.reply is not None:
            return ChatMessage(role="assistant", text=plan.reply)
        said = await self._ask(plan, opening)
        signatures = {call.id: call.signature for call in said.tool_calls}
        asked = [self._dispatcher.as_meant(selection.unwrapped(call)) for call in said.tool_calls]
        action = await _pass(self._parts, PostAction, item, text=said.text, tool_calls=asked)
        if self._is_out_of_rounds:  # no handler may keep the task going
            return ChatMessage(role="assistant", text=action.text)
        # Providers want these back as they gave them, whatever a handler has rebuilt.
        calls = [msgspec.structs.replace(call, signature=signatures.get(call.id)) for call in action.tool_calls]
        return ChatMessage(role="assistant", text=action.text, tool_calls=calls, reasoning=said.reasoning)

    async def _ask(self, plan: PreAction, opening: ChatMessage) -> ChatMessage:
        parts = self._parts
        tools = (
            selection.to_send(parts.registry, plan.tools, self._most_used)
            if parts.settings.diet
            else self._with_pager(plan.tools)
        )
        messages = selection.rewrapped(repair(plan.messages), tools)
        request = ModelRequest(plan.system, messages, tools, self._role, prompt.place_of_opening(messages, opening))
        request, budget = await self._gallery.attach(request), await parts.gauge.request_budget(self._role)
        reply = await self._fitter.ask(request, budget, self._send, self._leave_out_history)
        said, self.cut_off = reply.message, reply.cut_off
        if self._is_out_of_rounds:
            said, self.cut_off = limits.summed_up(said, self._frame.started_tools, parts.settings), "length"
        if self._context and reply.notice not in ("", self._context.model_notice) and not said.tool_calls:
            self._context.model_notice = reply.notice
            said = msgspec.structs.replace(said, text=f"{said.text}\n\n[{reply.notice}]")
        return said

    def _with_pager(self, tools: list[ToolSpec]) -> list[ToolSpec]:
        """Even without the diet, a long task's results become stubs."""
        pager = self._parts.registry.tool(selection.PAGER)
        return [*tools, pager.spec] if tools and pager else tools

    @property
    def _is_out_of_rounds(self) -> bool:
        return limits.is_out_of_rounds(self._frame.messages, self._parts.settings)

    async def _send(self, request: ModelRequest) -> ModelReply:
        request = limits.asking_to_sum_up(request) if self._is_out_of_rounds else request
        return await self.model.ask(request, self._wait_for_model)

    async def _wait_for_model(self, error: WakefulError) -> None:
        if self._is_triage:
            raise error
        self._floor.stepped()  # a task that waits is not being starved, so it must not come to outrank interrupts
        await self._parts.outage.pause(self._frame, error, self._surroundings.held_up_work)

    async def _leave_out_history(self, accepted: slice, error: WindowError | RefusedError) -> bool:
        """Or else the next turn would be refused too."""
        if self._context is None or self._is_triage:
            return False
        self._context.show_only(accepted)
        if isinstance(error, RefusedError):
            item = self._frame.input
            text = f"{error} It answered once part of the earlier conversation was left out, so that stays out."
            _log.warning("Message %s: %s", item.id, text)
            await self._parts.outbox.tell(item, text)
        return True

    async def _pruned_context(self, began: Began) -> Context:
        parts, item, context = self._parts, self._frame.input, await self._loaded_context()
        texts = [(began.text, item.memory), *((said.message.text, said.memory) for said in self._frame.all(Said))]
        asking = [each for each in texts if each[1].context_policy == "prune"]
        is_asked = len(asking) > self._times_asked_to_prune
        if context is self._context and self._frame.messages and not is_asked:
            return context
        context.resize(await parts.gauge.history_budget("main"))
        if not self._is_triage and (is_asked or context.is_full):
            cues = [await cleaned(parts, *each, item.context) for each in dict.fromkeys([texts[0], *asking[-1:]])]
            await prune(parts, context, Occasion(" ".join(cues), item.context, is_asked))
            self._times_asked_to_prune = len(asking)
        context.hide_overflow()
        return context

    async def _loaded_context(self) -> Context:
        while True:
            try:
                return await self._parts.conversations.get(self._surroundings.conversation)
            except UnavailableError:  # like a write, this waits for the store: no status could be recorded without it
                await asyncio.sleep(RETRY_EVERY_S)

    def _with_unique_call_ids(self, answer: ChatMessage) -> ChatMessage:
        """Some servers number calls from 0 in every reply, and the frame tells calls apart by id."""
        used, calls = {"", *(call.id for call in self._frame.calls)}, []
        for call in answer.tool_calls:
            calls.append(
                msgspec.structs.replace(call, id=f"call_{self._parts.new_id()[:24]}") if call.id in used else call
            )
            used.add(call.id)
        return msgspec.structs.replace(answer, tool_calls=calls)


async def _pass(parts: Parts, kind: type[_Context], item: Input, **fields: Any) -> _Context:
    context = await parts.stages.run(kind, item, **fields)
    if context.denial is not None:
        raise DenialError(context.denial)
    return context


def _unanswered_calls(messages: list[ChatMessage]) -> list[ToolCall]:
    answered = {message.tool_call_id for message in messages}
    return [call for message in messages for call in message.tool_calls if call.id not in answered]
