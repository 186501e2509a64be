"""How much each role's model can take, and how much a request takes of it."""

import asyncio
from collections import defaultdict
from contextlib import suppress

import msgspec

from wakeful_common.bus import Bus
from wakeful_common.errors import WakefulError
from wakeful_common.messages import WINDOW, Empty, ModelReply, ModelRequest, Role
from wakeful_common.tokens import Correction, estimate_tokens
from wakeful_sdk import ChatMessage

_HISTORY_SHARE = 0.6  # the rest is for tools, recall, the turn itself and the reply
_REQUEST_SHARE = 0.9
_MESSAGE_TOKENS = 4
_CALL_TOKENS = 35  # its id, twice, and the markup around it and its result
_PICTURE_TOKENS = 1500
_ASK_TIMEOUT_S = 2
_ANSWER_LASTS_S = 2  # in case word of a change is lost


def size_of(messages: list[ChatMessage]) -> int:
    """In estimated tokens, like every size and budget here."""
    texts = [message.text for message in messages]
    texts += [message.reasoning.text for message in messages if message.reasoning]
    calls = [(call.name, call.arguments) for message in messages if message.tool_calls for call in message.tool_calls]
    framing = _MESSAGE_TOKENS * len(messages) + _CALL_TOKENS * len(calls)
    return estimate_tokens("".join(texts) + msgspec.json.encode(calls).decode()) + framing


def size_of_request(request: ModelRequest) -> int:
    fixed = estimate_tokens(request.system + msgspec.json.encode(request.tools).decode())
    return fixed + size_of(request.messages) + _PICTURE_TOKENS * sum(map(len, request.pictures.values()))


class TokenBudget:
    """Knows each role's window, and how far the estimate of tokens is off.

    Each reply tells the window. The gateway is asked only after a pause, or a change of models.
    """

    def __init__(self, bus: Bus, default_tokens: int) -> None:
        self._bus, self._default_tokens = bus, default_tokens
        self._windows: dict[Role, int] = {}
        self._ask_again_at: dict[Role, float] = {}
        self._corrections: defaultdict[Role, Correction] = defaultdict(Correction)

    def recheck_windows(self, _: Empty) -> None:
        self._ask_again_at.clear()

    async def window_tokens(self, role: Role) -> int:
        clock = asyncio.get_running_loop().time
        if clock() >= self._ask_again_at.get(role, 0):
            with suppress(WakefulError):
                self._windows[role] = await self._bus.call(WINDOW, role, _ASK_TIMEOUT_S)
            self._ask_again_at[role] = clock() + _ANSWER_LASTS_S
        return self._windows.get(role) or self._default_tokens

    async def history_budget(self, role: Role) -> int:
        return int(await self.window_tokens(role) * _HISTORY_SHARE / self._corrections[role].factor)

    async def request_budget(self, role: Role) -> int:
        return int(await self.window_tokens(role) * _REQUEST_SHARE / self._corrections[role].factor)

    def learn(self, request: ModelRequest, reply: ModelReply) -> None:
        self._windows[request.role] = reply.window_tokens
        self._ask_again_at[request.role] = asyncio.get_running_loop().time() + _ANSWER_LASTS_S
        if reply.usage.input_tokens and not request.pictures:
            self._corrections[request.role].learn(size_of_request(request), reply.usage.input_tokens)
