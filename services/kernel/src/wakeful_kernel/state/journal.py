"""What the kernel keeps in its store, as JSON.

    inputs          number -> Input                accepted, and not yet final
    steps           number.position -> Step        of those inputs
    outcomes        id -> FinalState                  final, kept for 30 days
    expiry          time.id -> nothing             when each outcome was written
    context:NAME    number -> Exchange             a conversation
    audit           number -> AuditEntry           until the plugins that want them have them
    meta            "number" -> the last one used

An input leaves `inputs` and `steps` in the write that gives it an outcome. So the journal holds only open work, and
start-up does not slow with age. The other tables are named in `transcript` and in `assembly`.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection

import msgspec
from msgspec import Struct

from wakeful_common.errors import UnavailableError
from wakeful_common.messages import MessageState
from wakeful_common.store import Change, Store
from wakeful_kernel.state.audit import AuditTrail
from wakeful_kernel.state.exchange import Exchange
from wakeful_kernel.state.format_1 import with_outside_text_marked
from wakeful_kernel.state.frame import Frame, Input, Step
from wakeful_kernel.state.journal_writer import JournalWriter
from wakeful_kernel.state.records import every_row
from wakeful_sdk import Sender

OUTCOME_LIFETIME_S = 30 * 24 * 3600
_BATCH = 500

_encode = msgspec.json.encode
_decode_step: Callable[[bytes], Step] = msgspec.json.Decoder(Step).decode


class FinalState(Struct):
    state: MessageState
    sender: Sender
    fingerprint: str


class Journal:
    """Reads and writes the tables above.

    Methods that return a future have queued their write: those called with no await between them land together.
    """

    def __init__(self, store: Store, writer: JournalWriter) -> None:
        self._store, self._writer = store, writer
        self._number = 0
        self.audit = AuditTrail(store, writer, self.new_key)

    async def recover(self) -> list[Frame]:
        """The open frames, in the order of acceptance. Call this first."""
        self._number = int(await self._store.get("meta", "number") or 0)
        frames = {
            key: Frame(msgspec.json.decode(value, type=Input), key, is_recovered=True)
            for key, value in await self._store.scan("inputs")
        }
        for key, value in await self._store.scan("steps"):
            if frame := frames.get(key.partition(".")[0]):
                frame.steps.append(_decode_step(value))
                frame.steps_written += 1
            else:  # a stray row must not keep the kernel down
                self._writer.write([Change("steps", key, None)])
        return list(map(with_outside_text_marked, frames.values()))

    def accept(self, item: Input, on_accepted: Callable[[Frame], None], *steps: Step) -> asyncio.Future[None]:
        """`on_accepted` is called once the input and its first steps are on disk, in the order of these calls."""
        key, counter = self._next_key()
        frame = Frame(item, key, list(steps))
        changes = [Change("inputs", key, _encode(item)), *_take_unwritten(frame)]
        return self._writer.write(
            [counter, *changes],
            undo=[change._replace(value=None) for change in changes],
            on_written=lambda: on_accepted(frame),
        )

    def follow_up(self, item: Input, on_accepted: Callable[[Frame], None]) -> None:
        """An input of the kernel's own. Nobody could send it again, so it waits out an outage with its write."""
        frame = Frame(item, self.new_key())
        self._writer.write([Change("inputs", frame.key, _encode(item))], on_written=lambda: on_accepted(frame))

    def sync(self, frame: Frame, *steps: Step) -> asyncio.Future[None]:
        """Add the steps, and write all that are only in memory so far."""
        if frame.is_closed:
            return self._writer.write([])
        frame.steps += steps
        return self._writer.write(_take_unwritten(frame))

    def close(self, frame: Frame) -> None:
        steps = [Change("steps", _step_key(frame, n), None) for n in range(frame.steps_written)]
        frame.is_closed = True
        self._writer.write([Change("inputs", frame.key, None), *steps])

    def put_outcome(self, outcome: FinalState, now: float | None) -> asyncio.Future[None]:
        """`now` starts its 30 days, and is None for a change to one that is there."""
        expiry = [] if now is None else [Change("expiry", f"{int(now):012}.{outcome.state.id}", b"")]
        return self._writer.write([Change("outcomes", outcome.state.id, _encode(outcome)), *expiry])

    async def outcome(self, message_id: str) -> FinalState | None:
        value = await self._store.get("outcomes", message_id)
        return msgspec.json.decode(value, type=FinalState) if value else None

    async def outcomes(self) -> AsyncIterator[FinalState]:
        async for _, value in every_row(self._store, "outcomes"):
            yield msgspec.json.decode(value, type=FinalState)

    async def drop_outcomes(self, ids: Collection[str]) -> None:
        keys = [key async for key, _ in every_row(self._store, "expiry") if key.partition(".")[2] in ids]
        await self._writer.write(
            [Change("expiry", key, None) for key in keys] + [Change("outcomes", each, None) for each in ids]
        )

    def new_key(self) -> str:
        """Later than every key before it."""
        key, counter = self._next_key()
        self._writer.write([counter])
        return key

    def put_exchanges(self, conversation: str, exchanges: dict[str, Exchange | None]) -> asyncio.Future[None]:
        """None deletes the exchange under that key."""
        table = f"context:{conversation}"
        return self._writer.write(
            [Change(table, key, _encode(each) if each else None) for key, each in exchanges.items()]
        )

    async def exchanges(self, conversation: str) -> dict[str, Exchange]:
        """With every change asked for so far. Only such a change makes it depend on a store that can be written."""
        if self._writer.has_queued(table := f"context:{conversation}"):
            await self.fence()
        rows = await self._store.scan(table)
        return {key: msgspec.json.decode(value, type=Exchange) for key, value in rows}

    async def fence(self) -> None:
        """Returns once all writes so far are on disk, and this kernel is known to hold the lease still."""
        await self._writer.write([], undo=[])

    async def check(self) -> None:
        """Raises UnavailableError if an input could not be accepted now."""
        if self._writer.outage:
            raise UnavailableError(self._writer.outage)
        await self._store.get("meta", "number")

    async def latest_time(self) -> float:
        """No earlier than the last final status."""
        newest = await self._store.scan("expiry", limit=1, reverse=True)
        return int(newest[0][0].partition(".")[0]) + 1 if newest else 0

    async def sweep(self, now: float) -> None:
        cutoff = f"{int(now - OUTCOME_LIFETIME_S):012}"
        while rows := await self._store.scan("expiry", below=cutoff, limit=_BATCH):
            await self._writer.write(
                [Change("expiry", key, None) for key, _ in rows]
                + [Change("outcomes", key.partition(".")[2], None) for key, _ in rows]
            )

    def _next_key(self) -> tuple[str, Change]:
        self._number += 1
        return f"{self._number:016}", Change("meta", "number", b"%d" % self._number)


def _take_unwritten(frame: Frame) -> list[Change]:
    unwritten, frame.steps_written = range(frame.steps_written, len(frame.steps)), len(frame.steps)
    return [Change("steps", _step_key(frame, n), _encode(frame.steps[n])) for n in unwritten]


def _step_key(frame: Frame, position: int) -> str:
    return f"{frame.key}.{position:08}"
