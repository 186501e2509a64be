"""The context tier: each conversation's exchanges, and which of them the model is shown."""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakValueDictionary

from msgspec import Struct
from msgspec.structs import replace

from wakeful_common.scopes import RESIDENT_PREFIX, is_groups, scope_in, topic_in
from wakeful_common.terms import telling_terms
from wakeful_kernel.conversation.stubs import with_format_1_stubs, with_stubs
from wakeful_kernel.state.exchange import Exchange
from wakeful_kernel.state.in_groups import NO_CHANNEL, has_heard_reply
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.state.records import Records
from wakeful_kernel.state.token_budget import size_of
from wakeful_protocol.offers import MemoryPolicy
from wakeful_protocol.references import digests_in
from wakeful_sdk import ChatMessage, Sender

PROTECTED_EXCHANGES = 10
LOADED_LIMIT = 100
SUMMARY_KEY = "0"  # before every other
# A full context is cut well below its budget, so the prompt's prefix then stays the same for many turns.
_SHARE_AFTER_CUT = 0.75
_DRIFT_LIMIT = 1.5  # a budget drifts as the estimate is corrected; one that moves further is another model's
_HIDDEN_LIMIT = 20


@dataclass(eq=False)
class Row:
    """One exchange of a context, in the form that the model is shown."""

    key: str
    exchange: Exchange
    shown: list[ChatMessage]
    tokens: int
    is_hidden: bool = False  # it is protected from leaving, but there was no room for it

    @property
    def is_shown(self) -> bool:
        return not (self.is_hidden or self.exchange.is_leaving)

    @cached_property
    def terms(self) -> set[str]:
        return telling_terms(" ".join(message.text for message in self.exchange.messages))


class Bookmark(Struct, frozen=True, array_like=True):
    """Names one of the last exchanges of a resting topic, which are in long-term memory."""

    key: str
    message_id: str
    at: float
    was_exposed: bool


class Context:
    """One conversation's recent exchanges, as they are in memory.

    It is ahead of the journal by the writes that are queued. Nothing that rests on those can land before them.
    """

    def __init__(
        self, name: str, exchanges: dict[str, Exchange], journal: Journal, index: Records[bool], has_work: asyncio.Event
    ) -> None:
        self.name, self._journal, self._index, self._has_work = name, journal, index, has_work
        self._budget_tokens = self._first_budget_tokens = 0
        summary = exchanges.get(SUMMARY_KEY)
        if summary and not summary.is_checked_summary and name.startswith(RESIDENT_PREFIX) and is_groups(name):
            exchanges[SUMMARY_KEY] = replace(summary, scene=NO_CHANNEL)  # format 1 made it of everyone's results too
        self.rows = {key: self._row(key, with_format_1_stubs(exchange)) for key, exchange in exchanges.items()}
        self.compacting = asyncio.Lock()
        self.purges = 0
        self.model_notice = ""  # the last that its people were given

    @property
    def staying(self) -> list[Row]:
        return [row for row in self.rows.values() if not row.exchange.is_leaving and row.key != SUMMARY_KEY]

    @property
    def leaving(self) -> list[Row]:
        return [row for row in self.rows.values() if row.exchange.is_leaving]

    @property
    def summary(self) -> str | None:
        row = self.rows.get(SUMMARY_KEY)
        return row.exchange.messages[-1].text if row and has_heard_reply(row.exchange.scene) else None

    @property
    def is_full(self) -> bool:
        rows = self.rows.values()
        hidden = sum(row.is_hidden and not row.exchange.is_leaving for row in rows)
        return _tokens(rows) > self._budget_tokens or hidden > _HIDDEN_LIMIT

    @property
    def room_tokens(self) -> int:
        """For the exchanges that are not protected, after a cut."""
        protected = [*self.staying[-PROTECTED_EXCHANGES:], *filter(None, [self.rows.get(SUMMARY_KEY)])]
        return max(int(self._budget_tokens * _SHARE_AFTER_CUT) - _tokens(protected), 0)

    @property
    def digests(self) -> set[str]:
        return digests_of(row.exchange for row in self.rows.values())

    def resize(self, budget_tokens: int) -> None:
        self._budget_tokens = budget_tokens
        if not self._first_budget_tokens / _DRIFT_LIMIT <= budget_tokens <= self._first_budget_tokens * _DRIFT_LIMIT:
            self._first_budget_tokens = budget_tokens
            self.rows = {key: self._row(key, row.exchange) for key, row in self.rows.items()}

    def hide_overflow(self) -> None:
        if (tokens := _tokens(self.rows.values())) > self._budget_tokens:
            for row in self.staying:
                if row.is_shown and tokens > self._budget_tokens * _SHARE_AFTER_CUT:
                    row.is_hidden, tokens = True, tokens - row.tokens

    def history(self, reader: Sender) -> list[ChatMessage]:
        rows = [row for row in self.rows.values() if row.is_shown]
        if is_groups(self.name):
            return [message for row in rows for message in self.shown_to(reader, row)]
        return [message for row in rows for message in row.shown]

    def is_open_to(self, reader: Sender | None, row: Row) -> bool:
        """In a group, all of an exchange is for its speaker alone. None stands for everyone at once."""
        return not is_groups(self.name) or (reader is not None and reader == row.exchange.sender)

    def shown_to(self, reader: Sender | None, row: Row) -> list[ChatMessage]:
        return row.shown if self.is_open_to(reader, row) else row.exchange.as_heard(row.shown)

    def show_only(self, turns: slice) -> None:
        """Of those that are shown."""
        shown = [row for row in self.rows.values() if row.is_shown]
        for row in set(shown).difference(shown[turns]):
            row.is_hidden = True

    def put(self, exchanges: dict[str, Exchange | None]) -> asyncio.Future[None]:
        """None deletes the exchange under that key."""
        last_key = next(reversed(self.rows), "")
        for key, exchange in exchanges.items():
            if exchange is None:
                self.rows.pop(key, None)
            else:
                was_hidden = key in self.rows and self.rows[key].is_hidden and key != SUMMARY_KEY
                self.rows[key] = self._row(key, exchange)
                self.rows[key].is_hidden = was_hidden
        if any(key < last_key for key, exchange in exchanges.items() if exchange):
            self.rows = dict(sorted(self.rows.items()))
        if not self.rows and topic_in(self.name) is not None:  # so that the index does not grow with the topics
            self._index.delete(self.name)
        elif self._index.get(self.name) != (has_leaving := bool(self.leaving)):
            self._index.put(self.name, has_leaving)
        return self._journal.put_exchanges(self.name, exchanges)

    def let_go(self, keys: Collection[str], summary: str | None) -> asyncio.Future[None]:
        """They leave the prompt now, and the journal once they are archived. The summary takes the place of any."""
        said = [
            ChatMessage(role="user", text="What has happened so far?"),
            ChatMessage(role="assistant", text=summary or ""),
        ]
        head = Exchange("", 0, said, MemoryPolicy(no_memory=True), is_checked_summary=True) if summary else None
        leaving = {key: replace(self.rows[key].exchange, is_leaving=True) for key in keys if key in self.rows}
        self._has_work.set()
        return self.put({**leaving, SUMMARY_KEY: head})

    def _row(self, key: str, exchange: Exchange) -> Row:
        """A huge exchange must not push out the others, so it is shown with stubs, or as just its input and reply."""
        shown = exchange.shown
        if (tokens := size_of(shown)) > self._budget_tokens // 2:
            tokens = size_of(shown := list(map(with_stubs, shown)))
        if tokens > self._budget_tokens // 2:
            room = self._budget_tokens // 5
            shown = [
                ChatMessage(role=m.role, text=m.text[:room] + "[…]" * (len(m.text) > room))
                for m in (shown[0], shown[-1])
            ]
            tokens = size_of(shown)
        return Row(key, exchange, shown, tokens)


class _Load:
    """Stands for a read of a conversation that no change has overtaken."""


class Conversations:
    """Loads each conversation's context on demand, and keeps the most recent ones loaded."""

    def __init__(self, journal: Journal, index: Records[bool], bookmarks: Records[list[Bookmark]]) -> None:
        # Every scope's name, and that of each topic with a context; and whether exchanges are leaving it
        self._journal, self.index = journal, index
        self.bookmarks = bookmarks  # of the resting topics
        self.has_work = asyncio.Event()  # for the other tiers
        # One stays loaded while it is among the most recent, or anything holds it. So there are never two of it.
        self._contexts: WeakValueDictionary[str, Context] = WeakValueDictionary()
        self._recent: dict[str, Context] = {}
        self._loads: WeakValueDictionary[str, _Load] = WeakValueDictionary()

    async def get(self, name: str) -> Context:
        while (context := self._contexts.get(name) or await self._load(name)) is None:
            pass
        self._recent.pop(name, None)
        self._recent[name] = context
        if len(self._recent) > LOADED_LIMIT:
            del self._recent[next(iter(self._recent))]
        return context

    def names_in(self, scope: str) -> list[str]:
        """Its main conversation, and those of its topics that are not resting."""
        return [name for name in self.index if scope_in(name) == scope]

    async def rows_in(self, scope: str) -> list[Row]:
        """Of all those conversations, oldest first."""
        rows = [row for name in self.names_in(scope) for row in list((await self.get(name)).rows.values())]
        return sorted(rows, key=lambda row: row.key)

    async def _load(self, name: str) -> Context | None:
        """None if it may have missed a change."""
        load, exchanges = self._loads.setdefault(name, _Load()), {}
        if name in self.index:
            exchanges = await self._journal.exchanges(name)
        if self._loads.get(name) is not load:
            return None
        del self._loads[name]
        context = self._contexts[name] = Context(name, exchanges, self._journal, self.index, self.has_work)
        return context

    def add(self, name: str, exchange: Exchange) -> None:
        key, exchange = self._journal.new_key(), replace(exchange, topic=topic_in(name))
        self.enrol(name)
        if context := self._contexts.get(name):
            context.put({key: exchange})
        else:
            self._loads.pop(name, None)
            self._journal.put_exchanges(name, {key: exchange})

    def enrol(self, name: str) -> None:
        if name not in self.index:
            self.index.put(name, False)
            if topic_in(name) is not None:
                self.enrol(scope_in(name))
                self.has_work.set()  # another topic may now be due to rest

    def drop_bookmarks(self, name: str) -> None:
        if name in self.bookmarks:
            self.bookmarks.delete(name)

    def erase(self, context: Context) -> None:
        """With a main conversation go the bookmarks of all its scope's topics."""
        context.purges += 1
        context.put(dict.fromkeys(context.rows))
        self.index.delete(context.name)
        for name in [each for each in self.bookmarks if context.name in (each, scope_in(each))]:
            self.bookmarks.delete(name)
        self._contexts.pop(context.name, None)
        self._recent.pop(context.name, None)


def digests_of(exchanges: Iterable[Exchange]) -> set[str]:
    return {digest for each in exchanges for message in each.messages for digest in digests_in(message.text)}


def _tokens(rows: Iterable[Row]) -> int:
    return sum(row.tokens for row in rows if row.is_shown)
