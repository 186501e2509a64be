"""The whole of each long tool output, for the conversation that was shown its preview."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from wakeful_common.errors import NotFoundError
from wakeful_common.limits import MIB
from wakeful_common.messages import Source
from wakeful_common.scopes import residents_scope, with_topic
from wakeful_common.store import Change, Store
from wakeful_kernel.state.frame import Frame, Provenance
from wakeful_kernel.state.journal_writer import JournalWriter
from wakeful_kernel.state.records import Records

LIFETIME_S = 7 * 24 * 3600
CONVERSATION_LIMIT, CONVERSATION_LIMIT_BYTES = 500, 64 * MIB
LIMIT, LIMIT_BYTES = 5000, 256 * MIB


class OutputLabel(Struct, frozen=True):
    scope: str
    size: int
    at: float
    provenance: Provenance = "derived"
    sources: list[Source] = []


def scope_of(frame: Frame) -> str:
    """The name of its conversation."""
    item = frame.input
    if item.throwaway:
        return f"message:{item.id}"
    return with_topic(residents_scope(item.resident, frame.audience) if item.resident else frame.audience, item.topic)


def _key(frame: Frame, output_id: str) -> str:
    """In a group, each speaker has their own."""
    sender = frame.input.sender
    return f"{repr(sender.user) if sender.group else ''}{output_id}/{scope_of(frame)}"


class OutputStore:
    """Keeps long outputs in the store, within limits on their number, size and age."""

    def __init__(
        self, labels: Records[OutputLabel], store: Store, writer: JournalWriter, clock: Callable[[], float]
    ) -> None:
        self._labels, self._store, self._writer, self._clock = labels, store, writer, clock

    def put(self, frame: Frame, output_id: str, data: bytes, provenance: Provenance) -> None:
        """It lands no later than the preview that names it."""
        if (key := _key(frame, output_id)) not in self._labels:
            self._writer.write([Change("outputs", key, data)])
        self._labels.put(key, OutputLabel(scope_of(frame), len(data), self._clock(), provenance, frame.sources))
        self.sweep()

    async def get(self, frame: Frame, output_id: str) -> tuple[bytes, OutputLabel]:
        label = self._labels.get(key := _key(frame, output_id))
        if label and label.scope == scope_of(frame) and (data := await self._store.get("outputs", key)) is not None:
            return data, label
        raise NotFoundError(f"this conversation has no output {output_id[:40]!r}. It may have expired.")

    def forget(self, scope: str) -> None:
        self.forget_those(lambda each: each == scope)

    def forget_those(self, is_to_go: Callable[[str], bool]) -> None:
        for key in [key for key, label in self._labels.items() if is_to_go(label.scope)]:
            self._delete(key)

    def sweep(self) -> None:
        cutoff = self._clock() - LIFETIME_S
        counts, sizes = Counter[str](), Counter[str]()
        count = size = 0
        for key, label in sorted(self._labels.items(), key=lambda pair: -pair[1].at):
            counts[label.scope] += 1
            sizes[label.scope] += label.size
            is_over_share = counts[label.scope] > CONVERSATION_LIMIT or sizes[label.scope] > CONVERSATION_LIMIT_BYTES
            if label.at < cutoff or is_over_share or count >= LIMIT or size + label.size > LIMIT_BYTES:
                self._delete(key)
            else:
                count, size = count + 1, size + label.size

    def _delete(self, key: str) -> None:
        self._labels.delete(key)
        self._writer.write([Change("outputs", key, None)])
