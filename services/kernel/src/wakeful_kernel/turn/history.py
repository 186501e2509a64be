"""The past turns that a task's requests begin with: those that a client brought along, or the stored ones."""

import asyncio
from dataclasses import dataclass, field

from wakeful_common.errors import UnavailableError
from wakeful_common.messages import Throwaway
from wakeful_kernel.conversation.context import Context, Conversations
from wakeful_kernel.conversation.resting import RestingTopics
from wakeful_kernel.recall.pruning import Cue, Pruner
from wakeful_kernel.state.frame import Began, Frame, Said
from wakeful_kernel.turn.policy import Policy
from wakeful_sdk import ChatMessage

_RETRY_EVERY_S = 0.25


@dataclass(frozen=True)
class ClientHistory:
    """A conversation that is not kept, and so has no context and no other tasks."""

    brought: Throwaway
    context = None
    unfinished_work = ()

    async def messages(self, began: Began) -> list[ChatMessage]:
        return self.brought.history

    def keep_only(self, turns: slice) -> bool:
        return False


@dataclass(eq=False)
class StoredHistory:
    """A conversation's context. It is pruned before the first request, and later only if a tool asks for that."""

    conversations: Conversations
    resting: RestingTopics
    pruner: Pruner
    name: str
    frame: Frame
    policy: Policy
    context: Context | None = None
    unfinished_work: list[Frame] = field(default_factory=list)
    _times_asked_to_prune: int = 0

    async def messages(self, began: Began) -> list[ChatMessage]:
        item, context = self.frame.input, await self._load()
        if self.context is None:
            await self.resting.wake(context)
        texts = [(began.text, item.memory), *((said.message.text, said.memory) for said in self.frame.all(Said))]
        asking = [each for each in texts if each[1].context_policy == "prune"]
        is_asked = len(asking) > self._times_asked_to_prune
        is_first = context is not self.context or not self.frame.messages
        if is_first or is_asked:
            await self.pruner.resize(context)
            if self.policy.may_prune and (is_asked or context.is_full):
                cues = dict.fromkeys([texts[0], *asking[-1:]])
                cue = " ".join([await self.pruner.cleaners.clean(*each, item.context) for each in cues])
                await self.pruner.prune(context, Cue(cue, item.context, is_asked))
                self._times_asked_to_prune = len(asking)
            context.hide_overflow()
        if is_first:
            self.context, self.unfinished_work = context, self.policy.unfinished_work()
        return context.history(item.sender)

    def keep_only(self, turns: slice) -> bool:
        """Whether later requests will show only those turns."""
        if self.context and self.policy.may_prune:
            self.context.show_only(turns)
        return self.policy.may_prune

    async def _load(self) -> Context:
        while True:
            try:
                return await self.conversations.get(self.name)
            except UnavailableError:  # like a write, this waits for the store: no status could be recorded without it
                await asyncio.sleep(_RETRY_EVERY_S)


History = ClientHistory | StoredHistory
