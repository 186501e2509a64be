"""The pictures of conversations that are not kept. They never reach the disk, and last as long as their task."""

import asyncio

from wakeful_common.errors import QueueFullError
from wakeful_common.limits import MIB
from wakeful_common.messages import Attachment, audience_of
from wakeful_sdk import Sender

LIMIT_BYTES = 256 * MIB  # for the owner, and as much for everyone else together
_OWNER = audience_of(Sender())
_ARRIVAL_LIMIT_S = 60  # their message may be refused, or never come


class RequestMedia:
    """Holds media by audience and message id, from just before that message arrives."""

    def __init__(self) -> None:
        self._held: dict[tuple[str, str], dict[str, Attachment]] = {}
        self._expiries: dict[tuple[str, str], asyncio.TimerHandle] = {}

    def put(self, audience: str, message_id: str, media: Attachment) -> None:
        alike = (held for (whose, _), held in self._held.items() if (whose == _OWNER) == (audience == _OWNER))
        if sum(len(each.data) for held in alike for each in held.values()) >= LIMIT_BYTES:
            raise QueueFullError(f"Waiting requests hold {LIMIT_BYTES // MIB} MiB of pictures. Try again later.")
        if (key := (audience, message_id)) not in self._held:
            self._held[key] = {}
            self._expiries[key] = asyncio.get_running_loop().call_later(_ARRIVAL_LIMIT_S, self._drop, key)
        self._held[key][media.digest] = media

    def find(self, audience: str, digest: str) -> Attachment | None:
        found = (held[digest] for (whose, _), held in self._held.items() if whose == audience and digest in held)
        return next(found, None)

    async def hold_until(self, audience: str, message_id: str, has_ended: asyncio.Event | None) -> None:
        """With None, the task has ended already."""
        if expiry := self._expiries.pop(key := (audience, message_id), None):
            expiry.cancel()
            if has_ended:
                await has_ended.wait()
            self._drop(key)

    def _drop(self, key: tuple[str, str]) -> None:
        del self._held[key]
        self._expiries.pop(key, None)
