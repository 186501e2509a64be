"""Keeps the transcript, in the journal's store.

    transcript:NAME      key -> Entry        the inputs of a conversation that have their final status
    transcripts          NAME -> true        the conversations that have any
    transcript_backlog   scope -> Backlog    the memories that `migration` has yet to read

A conversation's name is that of a person's or a group's, with its topic. What a resident answers is in there too. An
entry's key is its input's in the journal, and it is written with that input's outcome. Until then, its frame has it.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Set

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wakeful_common.messages import Address, HistoryEntry, audience_of
from wakeful_common.scopes import audience_in, readable_from, with_topic
from wakeful_common.store import Change, Store
from wakeful_kernel.state.journal_writer import JournalWriter
from wakeful_kernel.state.records import Records
from wakeful_kernel.transcript.entry import Entry
from wakeful_sdk import Sender

_BATCH = 200
_BEGUN = Change("meta", "transcript", b"1")
_decode = msgspec.json.Decoder(Entry).decode


class Backlog(Struct, frozen=True):
    after: str | None = None
    removed: list[str] = []  # guests whose lines must not come back


class Transcript:
    """Reads and changes the tables above. Its methods raise UnavailableError while the store is away."""

    def __init__(self, store: Store, writer: JournalWriter, index: Records[bool], backlog: Records[Backlog]) -> None:
        self._store, self._writer, self._index, self.backlog = store, writer, index, backlog
        self.one_at_a_time = asyncio.Lock()  # for whatever writes on the strength of what it has read

    def add(self, entry: Entry) -> None:
        """It lands with whatever else the caller queues before its next await."""
        whole = entry.whole
        name = with_topic(audience_of(Sender(whole.user, whole.group)), whole.topic)
        if name not in self._index:
            self._index.put(name, True)
            self.mark_begun()
        self._writer.write([_change(name, whole.key, entry)])

    def mark_begun(self) -> asyncio.Future[None]:
        return self._writer.write([_BEGUN])

    async def has_begun(self) -> bool:
        """False for a store of format 1, and for one that nobody has written to."""
        return await self._store.get(_BEGUN.table, _BEGUN.key) is not None

    def names_of(self, audience: str) -> list[str]:
        return [name for name in self._index if audience_in(name) == audience]

    async def entry(self, name: str, key: str) -> Entry | None:
        value = await self._store.get(f"transcript:{name}", key)
        return _decode(value) if value else None

    async def newest_first(self, name: str, below: str | None = None, batch: int = _BATCH) -> AsyncIterator[Entry]:
        while rows := await self._store.scan(f"transcript:{name}", below=below, limit=batch, reverse=True):
            for _, value in rows:
                yield _decode(value)
            if len(rows) < batch:
                return
            below, batch = rows[-1][0], _BATCH

    async def erase(self, conversation: str) -> None:
        """`conversation` is `with_topic(audience, topic)`. Stop its tasks first, since each is written as it ends."""
        async with self.one_at_a_time:
            for scope in [scope for scope in self.backlog if audience_in(scope) == conversation]:
                self.backlog.delete(scope)
        await self._rewrite([conversation], lambda _: None)

    async def export_person(self, user: str) -> list[HistoryEntry]:
        """A guest's own conversations and their lines in groups, as they may see them, oldest first."""
        names = self._names_with(user)
        found = [each async for each in self._all_in(names) if each.whole.user == user]
        return sorted((each.shown(is_guarded=False) for each in found), key=lambda each: each.key)

    async def erase_person(self, user: str) -> None:
        """A guest's own conversations and their lines in groups. Stop their tasks first."""
        async with self.one_at_a_time:
            for scope, backlog in list(self.backlog.items()):
                self.backlog.put(scope, replace(backlog, removed=[*backlog.removed, user]))
        await self._rewrite(self._names_with(user), lambda entry: None if entry.whole.user == user else entry)

    async def forget(self, gone: Set[Address]) -> None:
        """Memory holds neither a steer nor a failed try on its own, so they go with the input that it does hold."""
        steers, texts = set[str](), set[tuple[str | None, str]]()

        def without_memories(entry: Entry) -> Entry | None:
            if (left := entry.without(gone)) is None:
                steers.update(entry.links.steers)
                texts.add((entry.whole.user, entry.whole.text))
            return left

        def without_echoes(entry: Entry) -> Entry | None:
            whole = entry.whole
            return None if not entry.links.turn and (whole.id in steers or (whole.user, whole.text) in texts) else entry

        for name in self._names_that_read({each.scope for each in gone}):
            steers.clear()
            texts.clear()
            await self._rewrite([name], without_memories, without_echoes)

    async def correct(self, address: Address, text: str) -> None:
        await self._rewrite(self._names_that_read({address.scope}), lambda entry: entry.corrected(address, text))

    def _names_with(self, user: str) -> list[str]:
        return [*self.names_of(audience_of(Sender(user))), *(name for name in self._index if name.startswith("group:"))]

    def _names_that_read(self, scopes: set[str]) -> list[str]:
        audiences = set(map(audience_in, scopes))
        return [name for name in self._index if not audiences.isdisjoint(readable_from(name, in_household=True))]

    async def _all_in(self, names: Iterable[str]) -> AsyncIterator[Entry]:
        for name in names:
            async for entry in self.newest_first(name):
                yield entry

    async def _rewrite(
        self,
        names: list[str],
        change: Callable[[Entry], Entry | None],
        follow_up: Callable[[Entry], Entry | None] | None = None,
    ) -> None:
        """`follow_up` goes over a conversation in which `change` has removed something, and lands first."""
        async with self.one_at_a_time:
            for scope, backlog in list(self.backlog.items()):  # a page that is being read from memory is read again
                self.backlog.put(scope, replace(backlog))
            for name in names:
                if self._writer.has_queued(f"transcript:{name}"):
                    await self._writer.write([], undo=[])
                changes = await self._changes(name, change)
                if follow_up and any(each.value is None for each in changes):
                    changes = await self._changes(name, follow_up) + changes
                for start in range(0, len(changes), 10 * _BATCH):
                    await self._writer.write(changes[start : start + 10 * _BATCH])
                if changes:
                    await self._drop_if_empty(name)

    async def _changes(self, name: str, change: Callable[[Entry], Entry | None]) -> list[Change]:
        entries = self.newest_first(name)
        return [_change(name, old.whole.key, new) async for old in entries if (new := change(old)) != old]

    async def _drop_if_empty(self, name: str) -> None:
        """Its name may be a person's, or tell of a topic."""
        if not (await self._store.scan(table := f"transcript:{name}", limit=1) or self._writer.has_queued(table)):
            await self._index.delete(name)


def _change(name: str, key: str, entry: Entry | None) -> Change:
    return Change(f"transcript:{name}", key, msgspec.json.encode(entry) if entry else None)
