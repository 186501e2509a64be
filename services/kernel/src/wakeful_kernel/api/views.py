"""What the pages show of the kernel: a conversation's history, and the schedulers."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from msgspec.structs import replace

from wakeful_common.messages import (
    AgentView,
    EarlierQuery,
    Empty,
    HistoryEntry,
    HistoryPage,
    Listing,
    PastCall,
    SchedulerView,
    audience_of,
)
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.agents.lane import Lane, view_of
from wakeful_kernel.agents.task import Task
from wakeful_kernel.conversation.context import Conversations
from wakeful_kernel.extensions.events import Events
from wakeful_kernel.memory.memories import Memories
from wakeful_kernel.state.exchange import Exchange
from wakeful_kernel.workspace.undo import Undo
from wakeful_sdk import ChatMessage, Recollection, Sender

_HISTORY_LIMIT = 100
_WAITING_LIMIT = 50
_TEXT_LIMIT_CHARS = 50_000
_RESULT_LIMIT_CHARS = 2000
# Memory lists a scope only whole and oldest first, so the newest exchanges cost a walk through all of it.
_PAGE_DOCUMENTS = 200
_WALK_LIMIT_PAGES = 50
_GLANCE_LIMIT_PAGES = 2  # every load of the chat page pays for this
_SPOKEN_ID = re.compile(r"(turn-[0-9a-f]{16})/(input|reply)")  # not tools' results, which passed no guard on the output


@dataclass(frozen=True)
class Views:
    """Answers the pages' questions, and changes nothing."""

    agents: Agents
    memories: Memories
    conversations: Conversations
    events: Events
    undo: Undo

    async def history(self, sender: Sender) -> list[HistoryEntry]:
        context = await self.conversations.get(audience := audience_of(sender))
        past = [_of_exchange(row.exchange) for row in context.staying[-_HISTORY_LIMIT:]]
        tasks = lane.tasks.values() if (lane := self.agents.lanes.get(audience)) else ()
        # One that is closed is in the context already.
        open_tasks = (task for task in tasks if not (task.frame.input.throwaway or task.frame.is_closed))
        notice_for = self.events.notice_for
        entries = past + [_of_task(task, notice_for(task.id, sender)) for task in islice(open_tasks, _HISTORY_LIMIT)]
        entries = await self.undo.with_changes(entries)
        if sender.is_owner:
            return entries
        # Arguments and results have passed no guard on the output.
        return [replace(each, tools=[PastCall(call.name, {}, None) for call in each.tools]) for each in entries]

    async def earlier(self, query: EarlierQuery) -> HistoryPage:
        """The newest exchanges that `history` leaves out. They are read from memory, so what it forgot stays gone."""
        conversations, scope = self.conversations, audience_of(query.sender)
        if scope not in conversations.index:
            return HistoryPage([], has_more=False)
        shown = {row.exchange.id for row in (await conversations.get(scope)).staying[-_HISTORY_LIMIT:]}
        turns: dict[str, dict[str, Recollection]] = {}
        after = None
        for _ in range(_WALK_LIMIT_PAGES if query.limit else _GLANCE_LIMIT_PAGES):
            page = await self.memories.page(Listing(scope, after, _PAGE_DOCUMENTS))
            for document in page.documents:
                spoken = _SPOKEN_ID.fullmatch(document.id)
                if spoken and spoken[1] not in shown and (query.before is None or _time_of(document) < query.before):
                    turns.setdefault(spoken[1], {})[spoken[2]] = replace(document, text=_cut(document.text))
            if turns and not query.limit:
                return HistoryPage([], has_more=True)
            if (after := page.next) is None:
                entries = sorted((_of_documents(*each) for each in turns.items()), key=lambda each: each.at)
                return HistoryPage(
                    await self.undo.with_changes(entries[-query.limit :]), has_more=len(entries) > query.limit
                )
        return HistoryPage([], has_more=None)

    async def scheduler(self, _: Empty) -> SchedulerView:
        views: list[AgentView] = []
        for resident in [None, *self.agents.residents.values()]:
            busy = [_of_lane(lane) for lane in self.agents.lanes.values() if lane.resident == resident]
            views += busy or [AgentView(resident.name if resident else None, None, [], [], 0)]
        return SchedulerView(views, list(self.agents.preemptions))


def _of_lane(lane: Lane) -> AgentView:
    running, waiting = lane.running, [task for task in lane.waiting() if not task.is_in_triage]
    return AgentView(
        resident=lane.resident.name if lane.resident else None,
        running=view_of(running) if running else None,
        suspended=[view_of(task) for task in lane.started() if task is not running],
        waiting=list(map(view_of, waiting[:_WAITING_LIMIT])),
        waiting_count=len(waiting),
    )


def _of_exchange(exchange: Exchange) -> HistoryEntry:
    said = "\n\n".join(message.text for message in exchange.messages if message.role == "user")
    reply, at = exchange.reply, datetime.fromtimestamp(exchange.at, UTC)
    return HistoryEntry(exchange.message_id, _cut(said), at, "done", _cut(reply), "", _calls_in(exchange.messages))


def _time_of(document: Recollection) -> datetime:
    """An imported one may have no time, or no zone."""
    at = document.at or datetime.fromtimestamp(0, UTC)
    return at.replace(tzinfo=at.tzinfo or UTC)


def _of_documents(turn_id: str, parts: dict[str, Recollection]) -> HistoryEntry:
    """A corrected one no longer has its message's id."""
    first = parts.get("input") or parts["reply"]
    texts = {name: part.text for name, part in parts.items()}
    return HistoryEntry(
        first.message_id or turn_id, texts.get("input", ""), _time_of(first), "done", texts.get("reply"), "", []
    )


def _of_task(task: Task, notice: str | None) -> HistoryEntry:
    frame = task.frame
    at, preview = datetime.fromtimestamp(frame.input.accepted_at, UTC), "".join(frame.preview)
    return HistoryEntry(
        task.id, _cut(frame.input.text), at, task.state.status, None, preview, _calls_in(frame.messages), notice
    )


def _calls_in(messages: list[ChatMessage]) -> list[PastCall]:
    results = {each.tool_call_id: _cut(each.text, _RESULT_LIMIT_CHARS) for each in messages if each.role == "tool"}
    return [PastCall(call.name, call.arguments, results.get(call.id)) for each in messages for call in each.tool_calls]


def _cut(text: str, limit_chars: int = _TEXT_LIMIT_CHARS) -> str:
    return text if len(text) <= limit_chars else f"{text[:limit_chars]}…"
