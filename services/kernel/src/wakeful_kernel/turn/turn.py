"""One input's way to its reply, through the stages that `wakeful_protocol.stages` lists.

The next step is always read off the frame, so a frame recovered from the journal carries on from where it was.
Each of a task's requests begins with the one before, since caches and a model's earlier thinking depend on that.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

from msgspec.structs import replace

from wakeful_kernel.conversation import prompt
from wakeful_kernel.conversation.persona import Persona
from wakeful_kernel.extensions.registry import Handler
from wakeful_kernel.extensions.stages import StageHandlers
from wakeful_kernel.recall.recaller import Recaller
from wakeful_kernel.scheduling.floor import Floor
from wakeful_kernel.state.frame import Began, Frame, Said
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.turn import limits
from wakeful_kernel.turn.dispatch import Dispatcher
from wakeful_kernel.turn.history import History
from wakeful_kernel.turn.model_call import ModelCaller
from wakeful_kernel.turn.policy import Policy
from wakeful_protocol.stages import Stages, with_unique_call_ids
from wakeful_sdk import ChatMessage, PreAction


async def begin(frame: Frame, handlers: StageHandlers, journal: Journal) -> Began:
    """Pass the input through `on_input`, unless it has been."""
    if began := frame.began:
        return began
    item = frame.input
    has_handlers = handlers.want_input(item)
    seen = await handlers.stages_of(item).on_input(item.text, item.injected.answer if item.injected else None)
    frame.steps.append(began := Began(seen.text, seen.allowed_tools))
    if seen.reply is not None:
        frame.steps.append(Said(ChatMessage(role="assistant", text=seen.reply)))
    if has_handlers:  # they must not run again; without them there is nothing to lose
        await journal.sync(frame)
    return began


@dataclass(frozen=True)
class Turn:
    """Asks the model and runs its tool calls, round by round, until there is a reply."""

    frame: Frame
    floor: Floor
    policy: Policy
    stages: Stages[Handler]
    history: History
    recaller: Recaller
    model: ModelCaller
    dispatcher: Dispatcher
    persona: Persona
    now: datetime
    new_id: Callable[[], str]

    async def reply(self, began: Began) -> str:
        """Everything up to the send. Raises WakefulError or DenialError if the task fails."""
        while True:
            await self.dispatcher.run(self.frame.unanswered_calls)
            await self._is_steered()
            messages = self.frame.messages
            if messages and messages[-1].role == "assistant":
                return await self.stages.before_output(messages[-1].text)
            limits.check_for_cycle(messages, self.model.settings)
            if self.model.is_out_of_rounds:
                self.policy.allow_delay("it is out of rounds")
            answer = await self.floor.repeatable(lambda: self._think(began))
            self.policy.accept(answer, self.dispatcher.may_call)
            self.floor.stepped()
            if not await self._is_steered():  # or else the answer is out of date, and its calls must not run
                self.frame.steps.append(Said(with_unique_call_ids(answer, self.frame.calls, self.new_id)))

    async def _is_steered(self) -> bool:
        await self.floor.safe_point()
        return await self.policy.take_steers()

    def _undone_replies(self) -> list[str]:
        """Or the model would take the files to be as its calls left them."""
        workspace, context = self.dispatcher.workspace, self.history.context
        rows = context.staying if context and workspace.edits.by_task else []
        undone = [row for row in rows if workspace.was_undone(row.exchange.message_id)]
        return [row.exchange.reply for row in undone if context and context.is_open_to(self.frame.input.sender, row)]

    def _overtaken_by(self) -> int:
        """Or "tell her yes" would be taken as the answer to a question that came later."""
        newest_first = reversed(self.history.context.rows.values()) if self.history.context else ()
        ended_since = takewhile(lambda row: row.key > self.frame.key, newest_first)
        return sum(row.is_shown and row.exchange.at > self.frame.input.accepted_at for row in ended_since)

    async def _think(self, began: Began) -> ChatMessage:
        item, past = self.frame.input, await self.history.messages(began)
        notes = await self.recaller.notes(began, self.history.context)
        others = list(self.history.unfinished_work)
        opening = prompt.opening_message(
            item, began.text, self.now, others, notes, self._undone_replies(), self._overtaken_by()
        )
        system = prompt.system_prompt(self.persona.text, item, self.policy.instructions, self.policy.role)
        tools = [
            *(tool.spec for tool in self.dispatcher.permitted_tools() if not tool.is_aid),
            *self.policy.extra_tools,
        ]

        async def ask(plan: PreAction) -> ChatMessage:
            said = await self.model.ask(plan, opening)
            return replace(said, tool_calls=list(map(self.dispatcher.as_meant, said.tool_calls)))

        self.model.cut_off = None
        answer = await self.stages.around_model(system, [*past, opening, *self.frame.messages], tools, ask)
        return replace(answer, tool_calls=[]) if self.model.is_out_of_rounds else answer  # whatever a handler added
