"""Listing and deleting a person's topics."""

import asyncio
from collections import Counter
from dataclasses import dataclass

from wakeful_common.errors import NotFoundError, UnavailableError, WakefulError
from wakeful_common.messages import Empty, TopicList, TopicName, TopicsQuery, TopicSummary, audience_of
from wakeful_common.scopes import with_topic
from wakeful_common.tasks import Background
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.agents.task import scope_at
from wakeful_kernel.conversation.topics import Topic, Topics
from wakeful_kernel.memory.memories import Memories
from wakeful_kernel.state.frame import Input
from wakeful_kernel.transcript.transcript import Transcript


@dataclass(frozen=True)
class TopicActions:
    """Answers the routes for topics. A topic spans a person's conversations with the main agent and with residents."""

    topics: Topics
    agents: Agents
    memories: Memories
    transcript: Transcript
    background: Background

    async def listing(self, query: TopicsQuery) -> TopicList:
        audience, end = audience_of(query.sender), query.offset + query.limit
        frames = [task.frame for task in self.agents.tasks.values()]
        open_in = Counter(each.input.topic for each in frames if each.audience == audience and not each.input.parent)
        found = self.topics.of(audience)
        page = [TopicSummary(each.name, each.used_at, open_in[each.name]) for each in found[query.offset : end]]
        return TopicList(page, has_more=len(found) > end)

    async def delete(self, request: TopicName) -> Empty:
        if (topic := self.topics.find(audience_of(request.sender), request.name)) is None:
            raise NotFoundError(f"There is no topic named {request.name!r}.")

        async def erase() -> WakefulError | None:
            try:
                await self._erase(topic)
            except WakefulError as error:
                return error
            return None

        # In a task of its own, so that a caller who hangs up leaves nothing half done.
        if failure := await asyncio.shield(self.background.spawn(erase())):
            raise UnavailableError(f"The topic is not wholly deleted. Try again. {failure}")
        return Empty()

    async def _erase(self, topic: Topic) -> None:
        def is_in_it(item: Input) -> bool:
            return (audience_of(item.sender), item.topic) == (topic.audience, topic.name)

        await self.agents.stop_until_none(is_in_it)
        last_use = self.topics.find(topic.audience, topic.name)
        for resident in [None, *self.agents.residents.values()]:
            await self.memories.erase_conversation(with_topic(scope_at(resident, topic.audience), topic.name))
        await self.transcript.erase(with_topic(topic.audience, topic.name))
        # Last, so that a deletion that was cut short can be repeated. A message that came meanwhile begins it anew.
        if self.topics.find(topic.audience, topic.name) is last_use:
            await self.topics.delete(topic)
