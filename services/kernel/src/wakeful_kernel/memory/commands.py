"""/compact and /new."""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any

from wakeful_common.errors import WakefulError
from wakeful_common.tasks import Background
from wakeful_kernel.conversation.context import PROTECTED_EXCHANGES, Context, Conversations
from wakeful_kernel.memory.archiving import Archiver
from wakeful_kernel.recall.pruning import Cue, Pruner
from wakeful_sdk import ToolContext

_WAITS_S = 6  # the sender's request is open meanwhile, and is given 10


@dataclass(frozen=True)
class MemoryCommands:
    """Moves a conversation to memory when a person asks, in part or whole."""

    conversations: Conversations
    pruner: Pruner
    archiver: Archiver
    background: Background

    async def compact(self, conversation: str, topic: str, on: ToolContext) -> str:
        async def work(context: Context) -> str:
            await self.pruner.resize(context)
            if count := await self.pruner.prune(context, Cue(topic, on, is_asked=True)):
                return f"Moved {count} exchange{'s' * (count != 1)} to memory."
            return f"Nothing to compact: the newest {PROTECTED_EXCHANGES} exchanges always stay."

        return await self._briefly(work(await self.conversations.get(conversation)), "Compacting, in the background.")

    async def start_afresh(self, conversation: str) -> str:
        async def work(context: Context) -> str:
            await self.archiver.archive(context)
            return "This is a new conversation. The last one is in memory."

        context = await self.conversations.get(conversation)
        self.conversations.drop_bookmarks(conversation)
        context.purges += 1  # a summary that is being written is of the last one
        await context.let_go([row.key for row in context.staying], summary=None)
        return await self._briefly(
            work(context), "This is a new conversation. The last one is kept until memory takes it."
        )

    async def _briefly(self, work: Coroutine[Any, Any, str], otherwise: str) -> str:
        async def attempt() -> str:
            try:
                return await work
            except WakefulError:
                return otherwise

        done, _ = await asyncio.wait([self.background.spawn(attempt())], timeout=_WAITS_S)
        return done.pop().result() if done else otherwise
