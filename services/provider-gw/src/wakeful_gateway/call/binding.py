"""Which reasoning blocks may be sent back.

Claude binds a thinking block to the system prompt, tools and messages before it, and to the block before it, and
refuses a request in which any of that has changed. So each reply's blocks are stored with a digest of what came before
them, which is compared before they are sent again. Blocks of earlier turns, and of other models, never go back.
"""

import hashlib

import msgspec
from msgspec.structs import replace

from wakeful_common.messages import ModelRequest
from wakeful_sdk import ChatMessage, Reasoning


class _Prefix:
    """A digest of a request, from its start up to a message."""

    def __init__(self, request: ModelRequest, secret_count: int) -> None:
        self._pictures, self._position = request.pictures, 0
        # A new secret is masked in old messages too, which changes them.
        self._hash = hashlib.sha256(msgspec.json.encode((secret_count, request.system, request.tools)))

    def add(self, message: ChatMessage) -> None:
        self._hash.update(msgspec.json.encode((message.role, message.text, message.tool_calls, message.tool_call_id)))
        for picture in self._pictures.get(self._position, ()):
            self._hash.update(picture.data)
        self._position += 1

    def digest(self, previous: str) -> str:
        """`previous` is the digest of the last blocks that were sent before this place, if any were."""
        return hashlib.sha256(self._hash.digest() + previous.encode()).hexdigest()[:24]


def checked(request: ModelRequest, model: str, secret_count: int) -> ModelRequest:
    """Takes out the blocks of other turns and models. Those whose prefix has changed stay, and lose their digest."""
    if not any(message.reasoning and message.reasoning.blocks for message in request.messages):
        return request
    messages, prefix, previous = list(request.messages), _Prefix(request, secret_count), ""
    intact: dict[int, Reasoning] = {}
    for position, message in enumerate(request.messages):
        if (reasoning := message.reasoning) and reasoning.blocks:
            is_own = position >= request.stable_messages and reasoning.model == model
            if is_own and reasoning.prefix in (prefix.digest(previous), prefix.digest("")):
                if reasoning.prefix != prefix.digest(previous):  # it was made once the earlier ones had been refused
                    intact.clear()
                intact[position], previous = reasoning, reasoning.prefix
            kept = reasoning.blocks if is_own else []
            messages[position] = replace(message, reasoning=replace(reasoning, blocks=kept, prefix=""))
        prefix.add(message)
    for position in intact:
        messages[position] = request.messages[position]
    return replace(request, messages=messages)


def bound(reasoning: Reasoning, sent: ModelRequest, model: str, secret_count: int) -> Reasoning:
    """The reasoning of the reply to `sent`, with what `checked` needs to know of it."""
    prefix, previous = _Prefix(sent, secret_count), ""
    for message in sent.messages:
        prefix.add(message)
        if (earlier := message.reasoning) and earlier.blocks and earlier.prefix:
            previous = earlier.prefix
    return replace(reasoning, model=model, prefix=prefix.digest(previous))
