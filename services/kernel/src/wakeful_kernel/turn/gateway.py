"""The kernel's requests to the provider gateway, and the previews that they stream."""

import asyncio
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from wakeful_common.bus import Bus
from wakeful_common.errors import UnavailableError
from wakeful_common.messages import COMPLETE, Event, ModelDelta, ModelReply, ModelRequest, Payer, Role, Spending
from wakeful_kernel.extensions.events import Events
from wakeful_kernel.extensions.registry import Registry
from wakeful_kernel.scheduling.slots import ModelSlots
from wakeful_kernel.state.frame import Frame, Spent
from wakeful_kernel.state.token_budget import TokenBudget
from wakeful_sdk import ChatMessage

_RETRY_EVERY_S = 0.25


@dataclass(frozen=True)
class Gateway:
    """Sends model requests, and learns from each reply how much the model can take."""

    bus: Bus
    budget: TokenBudget
    events: Events
    registry: Registry
    slots: ModelSlots
    retry_s: float

    async def ask_aside(
        self,
        system: str,
        messages: list[ChatMessage],
        role: Role = "main",
        payer: Payer | None = None,
        frame: Frame | None = None,
    ) -> str:
        """A request that is no round of a turn, so it has no tools and no preview. It counts in `frame`'s usage."""
        request = ModelRequest(system, messages, [], role, payer=payer)
        async with self.slots.held_for(payer.sender.user if payer else None, frame.input.level if frame else 0):
            self.budget.learn(request, reply := await self.bus.stream(COMPLETE, request))
        if frame:
            frame.steps.append(Spent(Spending.of(reply)))
        return reply.message.text

    async def ask(self, frame: Frame, request: ModelRequest) -> ModelReply:
        """A gateway that is starting or restarting is waited for briefly, with no word to anyone."""
        request, deadline = replace(request, payer=Payer(frame.input.sender, frame.input.id)), None
        while True:
            await self.take_back_preview(frame)
            try:
                async with self.slots.held_for(frame.input.sender.user, frame.input.level):
                    reply = await self.bus.stream(COMPLETE, request, partial(self._preview, frame))
            except UnavailableError:
                now = asyncio.get_running_loop().time()
                deadline = deadline or now + self.retry_s
                if now >= deadline:
                    raise
                await asyncio.sleep(_RETRY_EVERY_S)
            else:
                frame.steps.append(Spent(Spending.of(reply)))
                self.budget.learn(request, reply)
                return reply

    async def take_back_preview(self, frame: Frame) -> None:
        if frame.preview:
            frame.preview.clear()
            await self.events.publish(Event("reset", frame.input.id, frame.input.sender))

    async def _preview(self, frame: Frame, delta: ModelDelta) -> None:
        if delta.restart:
            await self.take_back_preview(frame)
        # A preview would show what a guard has yet to check.
        if delta.text and not self.registry.is_guarded("post_action", "before_output"):
            frame.preview.append(delta.text)
            await self.events.publish(Event("delta", frame.input.id, frame.input.sender, delta.text))
