"""From a task's prompt to the model's answer: declared tools, pictures, the window, outages and the round limit."""

import logging
from dataclasses import dataclass, field

from msgspec.structs import replace

from wakeful_common.errors import OutageError, RefusedError, UnavailableError, WindowError
from wakeful_common.messages import CutOff, ModelReply, ModelRequest
from wakeful_common.settings import Settings
from wakeful_kernel.conversation import prompt
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.scheduling.floor import Floor
from wakeful_kernel.state.frame import Frame
from wakeful_kernel.state.repair import repair
from wakeful_kernel.tools import selection
from wakeful_kernel.tools.lean_schema import lean
from wakeful_kernel.turn import limits
from wakeful_kernel.turn.gateway import Gateway
from wakeful_kernel.turn.history import History
from wakeful_kernel.turn.outage import Outage
from wakeful_kernel.turn.overflow import WindowFitter
from wakeful_kernel.turn.pictures import PictureLoader
from wakeful_kernel.turn.policy import Policy
from wakeful_sdk import ChatMessage, PreAction, ToolSpec

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class ModelCaller:
    """Makes one task's model requests."""

    gateway: Gateway
    outage: Outage
    outbox: Outbox
    settings: Settings
    frame: Frame
    floor: Floor
    policy: Policy
    history: History
    pictures: PictureLoader
    most_used_tools: frozenset[str]  # fixed for the task, like all of its requests' prefix
    cut_off: CutOff | None = None  # of the newest answer
    _fitter: WindowFitter = field(default_factory=WindowFitter)

    @property
    def is_out_of_rounds(self) -> bool:
        return limits.is_out_of_rounds(self.frame.messages, self.settings)

    async def ask(self, plan: PreAction, opening: ChatMessage) -> ChatMessage:
        tools, role, context = self._declared(plan.tools), self.policy.role, self.history.context
        messages = selection.rewrapped(repair(plan.messages), tools)
        request = ModelRequest(plan.system, messages, tools, role, prompt.place_of_opening(messages, opening))
        request, budget = await self.pictures.attach(request), await self.gateway.budget.request_budget(role)
        reply = await self._fitter.ask(request, budget, self._send, self._leave_out_history)
        said, self.cut_off = reply.message, reply.cut_off
        if self.is_out_of_rounds:
            said, self.cut_off = limits.summed_up(said, self.frame.started_tools, self.settings), "length"
        if context and reply.notice not in ("", context.model_notice) and not said.tool_calls:
            context.model_notice = reply.notice
            said = replace(said, text=f"{said.text}\n\n[{reply.notice}]")
        return replace(said, tool_calls=list(map(selection.unwrapped, said.tool_calls)))

    def _declared(self, tools: list[ToolSpec]) -> list[ToolSpec]:
        if self.settings.diet:
            return selection.to_send(self.gateway.registry, tools, self.most_used_tools)
        pager = self.gateway.registry.tool(selection.PAGER)  # a long task's results become stubs even so
        return list(map(lean, [*tools, pager.spec] if tools and pager else tools))

    async def _send(self, request: ModelRequest) -> ModelReply:
        request = limits.asking_to_sum_up(request) if self.is_out_of_rounds else request
        while True:
            try:
                reply = await self.gateway.ask(self.frame, request)
            except (OutageError, UnavailableError) as error:
                await self.gateway.take_back_preview(self.frame)
                self.policy.allow_delay(str(error))
                self.floor.stepped()  # waiting is not starvation, so it must not come to outrank interrupts
                await self.outage.pause(self.frame, error, self.policy.held_up_work)
                request = replace(request, is_retry=True)
            else:
                if request.role == "main":
                    self.outage.end()
                return reply

    async def _leave_out_history(self, accepted: slice, error: WindowError | RefusedError) -> bool:
        """Or else the next turn would be refused too."""
        if (is_left_out := self.history.keep_only(accepted)) and isinstance(error, RefusedError):
            text = f"The model no longer sees part of the earlier conversation, which its provider refuses. {error}"
            _log.warning("Message %s: %s", self.frame.input.id, text)
            await self.outbox.tell(self.frame, text)
        return is_left_out
