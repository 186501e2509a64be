"""The media of recent inputs and tool results, by content hash."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

from msgspec import Struct

from wakeful_common.errors import NotFoundError, UnavailableError
from wakeful_common.limits import MIB
from wakeful_common.messages import Address, Attachment, Upload, audience_of
from wakeful_common.store import Change, Store
from wakeful_kernel.conversation.long_term import LongTerm
from wakeful_kernel.conversation.request_media import RequestMedia
from wakeful_kernel.state.journal import OUTCOME_LIFETIME_S
from wakeful_kernel.state.journal_writer import JournalWriter
from wakeful_kernel.state.records import Records
from wakeful_protocol.references import Hashed, digest_in, with_references
from wakeful_sdk import Media, Sender

CACHE_LIMIT_BYTES = 512 * MIB
CACHE_LIMIT = 10_000


class MediaLabel(Struct, frozen=True):
    mime: str
    name: str | None
    size: int
    at: float


async def hashed(media: list[Media]) -> tuple[Hashed, ...]:
    return tuple([await asyncio.to_thread(Hashed.of, each) for each in media])


class MediaCache:
    """Keeps media until it is archived. Each conversation sees only its own. The rest is fetched from memory."""

    def __init__(
        self,
        labels: Records[MediaLabel],
        store: Store,
        writer: JournalWriter,
        clock: Callable[[], float],
        long_term: LongTerm,
    ) -> None:
        self._labels, self._store, self._writer, self._clock, self._long_term = labels, store, writer, clock, long_term
        self.of_requests = RequestMedia()

    def put(self, sender: Sender, items: tuple[Hashed, ...]) -> None:
        """They land before any later write, such as that of the text which refers to them."""
        for media, digest in items:
            if (key := f"{audience_of(sender)}/{digest}") not in self._labels:
                self._writer.write([Change("media", key, media.data)])
            self._labels.put(key, MediaLabel(media.mime, media.name, len(media.data), self._clock()))
        if items:
            self._trim()

    async def attach(self, upload: Upload) -> str:
        """Gives the reference for a message's text."""
        media = await hashed([Media(upload.data, upload.mime, upload.name)])
        if upload.for_message:
            attachment = Attachment(media[0].digest, upload.mime, upload.name, upload.data)
            self.of_requests.put(audience_of(upload.sender), upload.for_message, attachment)
        else:
            await self._keep(upload.sender, media[0])
        return with_references("", media)

    async def _keep(self, sender: Sender, item: Hashed) -> None:
        """If the store has no room for it, it is given up. Waiting would hold up every later write."""
        key = f"{audience_of(sender)}/{item.digest}"
        is_new = key not in self._labels
        written = self._writer.write([Change("media", key, item.media.data)] if is_new else [], undo=[])
        self._labels.put(key, MediaLabel(item.media.mime, item.media.name, len(item.media.data), self._clock()))
        try:
            await written
        except UnavailableError:
            if is_new:
                self._delete(key)
            raise
        self._trim()

    async def get(self, sender: Sender, reference: str, limit_bytes: int = CACHE_LIMIT_BYTES) -> Media:
        digest, audience = digest_in(reference), audience_of(sender)
        label = self._labels.get(f"{audience}/{digest}")
        if digest and (label is None or label.size <= limit_bytes):
            with suppress(NotFoundError):
                if len((found := await self.find(audience, digest)).data) <= limit_bytes:
                    return Media(found.data, found.mime, found.name)
        raise NotFoundError(f"this conversation has no media {reference[:100]!r}")

    async def find(self, audience: str, digest: str) -> Attachment:
        if found := self.of_requests.find(audience, digest) or await self.at_hand(audience, digest):
            return found
        for scope in self._long_term.readable_from(audience):
            with suppress(NotFoundError):
                return await self._long_term.in_use.media(Address(scope, digest))
        raise NotFoundError(f"There is no media {digest[:70]!r}.")

    async def at_hand(self, audience: str, digest: str) -> Attachment | None:
        if label := self._labels.get(key := f"{audience}/{digest}"):
            await self._writer.write([])  # it may have been put just now
            if (data := await self._store.get("media", key)) is not None:
                return Attachment(digest, label.mime, label.name, data)
        return None

    def name_of(self, sender: Sender, digest: str) -> str | None:
        return label.name if (label := self._labels.get(f"{audience_of(sender)}/{digest}")) else None

    def aged(self) -> dict[str, set[str]]:
        """The digests that have been here as long as a message is kept, by audience."""
        aged: dict[str, set[str]] = {}
        for key, label in self._labels.items():
            if label.at < self._clock() - OUTCOME_LIFETIME_S:
                audience, _, digest = key.rpartition("/")
                aged.setdefault(audience, set()).add(digest)
        return aged

    def digests_of(self, audience: str) -> list[str]:
        return [key.rpartition("/")[2] for key in self._labels if key.rpartition("/")[0] == audience]

    def erase(self, audience: str) -> None:
        self.delete(audience, self.digests_of(audience))

    def delete(self, audience: str, digests: Iterable[str]) -> None:
        for digest in digests:
            if (key := f"{audience}/{digest}") in self._labels:
                self._delete(key)

    def _trim(self) -> None:
        """The owner's go last, so that a guest's uploads cannot push them out."""
        total_bytes = 0
        for count, (key, label) in enumerate(
            sorted(self._labels.items(), key=lambda pair: (not pair[0].startswith("owner/"), -pair[1].at))
        ):
            total_bytes += label.size
            if total_bytes > CACHE_LIMIT_BYTES or count >= CACHE_LIMIT:
                self._delete(key)

    def _delete(self, key: str) -> None:
        self._labels.delete(key)
        self._writer.write([Change("media", key, None)])
