"""A task's requests to the gateway, and the previews that they stream."""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from wakeful_common.errors import OutageError, UnavailableError, WakefulError
from wakeful_common.messages import COMPLETE, Event, ModelDelta, ModelReply, ModelRequest, Role, Spending
from wakeful_kernel.parts import Parts
from wakeful_kernel.state.frame import Frame, Spent
from wakeful_sdk import ChatMessage

RETRY_EVERY_S = 0.25


async def ask_aside(parts: Parts, system: str, messages: list[ChatMessage], role: Role = "main") -> str:
    """A request that belongs to no turn, so it has no tools and no preview."""
    request = ModelRequest(system, messages, [], role)
    parts.gauge.learn(request, reply := await parts.bus.stream(COMPLETE, request))
    return reply.message.text


class ModelCaller:
    def __init__(self, parts: Parts, frame: Frame) -> None:
        self._parts, self._frame, self._item = parts, frame, frame.input

    async def ask(self, request: ModelRequest, pause: Callable[[WakefulError], Awaitable[None]]) -> ModelReply:
        """`pause` returns when a model that could not be reached is to be tried again, or else raises."""
        while True:
            try:
                reply = await self._from_gateway(request)
            except (OutageError, UnavailableError) as error:
                await self.take_back_preview()
                await pause(error)
                request = replace(request, is_retry=True)
            else:
                self._frame.steps.append(Spent(Spending.of(reply)))
                self._parts.gauge.learn(request, reply)
                if request.role == "main":
                    self._parts.outage.end()
                return reply

    async def _from_gateway(self, request: ModelRequest) -> ModelReply:
        """One that is starting or restarting is waited for briefly, with no word to anyone."""
        deadline = None
        while True:
            await self.take_back_preview()
            try:
                return await self._parts.bus.stream(COMPLETE, request, self._preview)
            except UnavailableError:
                now = asyncio.get_running_loop().time()
                deadline = deadline or now + self._parts.settings.retry_s
                if now >= deadline:
                    raise
                await asyncio.sleep(RETRY_EVERY_S)

    async def take_back_preview(self) -> None:
        if self._frame.preview:
            self._frame.preview.clear()
            await self._parts.events.publish(Event("reset", self._item.id, self._item.sender))

    async def _preview(self, delta: ModelDelta) -> None:
        if delta.restart:
            await self.take_back_preview()
        # A preview would show what a guard has yet to check.
        if delta.text and not self._parts.registry.is_guarded("post_action", "before_output"):
            self._frame.preview.append(delta.text)
            await self._parts.events.publish(Event("delta", self._item.id, self._item.sender, delta.text))
