"""Pages of a conversation: the transcript, and the tasks that are still open."""

import unicodedata
from dataclasses import dataclass
from itertools import islice

from msgspec.structs import replace

from wakeful_common.messages import HISTORY_LIMIT, HistoryEntry, HistoryPage, HistoryQuery, audience_of
from wakeful_common.scopes import with_topic
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.conversation.topics import Topics
from wakeful_kernel.extensions.events import Events
from wakeful_kernel.transcript.entry import cut
from wakeful_kernel.transcript.recorder import Recorder
from wakeful_kernel.workspace.undo import Undo

_TEXT_LIMIT_CHARS = 50_000
_ACCENTS = dict.fromkeys(range(0x300, 0x370))


@dataclass(frozen=True)
class History:
    """Answers a `HistoryQuery`, and changes nothing."""

    recorder: Recorder
    agents: Agents
    topics: Topics
    events: Events
    undo: Undo

    async def page(self, query: HistoryQuery) -> HistoryPage:
        audience = audience_of(query.sender)
        query = replace(query, topic=self.topics.spelled(audience, query.topic))
        is_plain = not (query.before_key or query.before or query.is_earlier or query.words)
        still_open = self._open(query) if is_plain else []  # first, since one may end while the store is read
        names = [with_topic(audience, query.topic)]
        names = self.recorder.transcript.names_of(audience) if query.in_all_topics else names
        found = sorted([each for name in names for each in await self._ended(name, query)], key=lambda each: each.key)
        ended = {each.key for each in found}
        entries = [*found[max(len(found) - query.limit, 0) :], *(each for each in still_open if each.key not in ended)]
        entries = entries if query.is_whole else list(map(_shortened, entries))
        return HistoryPage(await self.undo.with_changes(entries), has_more=len(found) > query.limit)

    def _open(self, query: HistoryQuery) -> list[HistoryEntry]:
        recorder, conversation = self.recorder, (audience_of(query.sender), query.topic)
        tasks = (
            task
            for task in self.agents.tasks.values()
            if (task.frame.audience, task.frame.input.topic) == conversation and not task.frame.input.is_aside
        )
        return [
            replace(
                recorder.entry_of(task.frame, task.state, task.resident_name).shown(False),
                notice=self.events.notice_for(task.id, task.sender),
            )
            for task in islice(tasks, HISTORY_LIMIT)
        ]

    async def _ended(self, name: str, query: HistoryQuery) -> list[HistoryEntry]:
        """One more than the limit, if there are so many."""
        skipped, words = HISTORY_LIMIT * query.is_earlier, _folded(query.words or "").split()
        found, is_guarded = list[HistoryEntry](), self.recorder.is_guarded
        async for entry in self.recorder.transcript.newest_first(name, query.before_key, skipped + query.limit + 1):
            if (skipped := skipped - 1) >= 0 or (query.before and entry.whole.at >= query.before):
                continue
            if _holds(shown := entry.shown(is_guarded), words):
                found.append(shown)
            if len(found) > query.limit:
                break
        return found


def _holds(entry: HistoryEntry, words: list[str]) -> bool:
    if not words:
        return True
    names = [each.name for each in (*entry.attachments, *entry.files)]
    texts = [entry.text, *(part.text for part in entry.parts), entry.preview, entry.reply, entry.error, *names]
    said = _folded("\n".join(filter(None, texts)))
    return all(word in said for word in words)


def _folded(text: str) -> str:
    """Without case or accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text.casefold()).translate(_ACCENTS))


def _shortened(entry: HistoryEntry) -> HistoryEntry:
    return replace(
        entry, text=cut(entry.text, _TEXT_LIMIT_CHARS), reply=entry.reply and cut(entry.reply, _TEXT_LIMIT_CHARS)
    )
