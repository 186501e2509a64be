"""Sends one message as the pieces and files that it takes, each of them once."""

import asyncio
import hashlib
import mimetypes
import time
from collections.abc import Awaitable, Callable
from functools import partial

from wakeful_protocol.media import Media
from wakeful_protocol.types import Outgoing
from wakeful_sdk._errors import ToolError, UndeliverableError
from wakeful_sdk.chat._health import Incidents, words_of
from wakeful_sdk.chat._marks import Marks
from wakeful_sdk.chat._platform import ChatService, Place, RateLimitedError
from wakeful_sdk.chat._splitting import split_text

_WAITS_IN_PLACE_S = 30  # after a longer pause, the outbox tries again
_UPLOAD_TIMEOUT_S = 100  # a whole send has 120
_REMEMBERED = 100

_Step = Callable[[str], Awaitable[None]]


class MessageSender:
    """Sends messages within the service's limits, and records its progress so that a retry repeats nothing."""

    def __init__(self, platform: ChatService, progress: Marks, incidents: Incidents) -> None:
        self._platform, self._progress, self._incidents = platform, progress, incidents
        self._paused_until: dict[str, float] = {}

    async def deliver(self, to: Place, message: Outgoing) -> None:
        key = hashlib.sha256(message.key.encode()).hexdigest()[:16]
        for number, step in enumerate(self._steps(to, message)):
            if number >= self._progress.get("sent", {}).get(key, 0):
                await self._paced(to.group or to.account, partial(step, f"{key}{number}"))
                sent = self._progress.get("sent", {}) | {key: number + 1}
                self._progress.set("sent", dict(list(sent.items())[-_REMEMBERED:]))

    def _steps(self, to: Place, message: Outgoing) -> list[_Step]:
        platform = self._platform
        pieces = split_text(message.text, platform.text_limit, platform.measure)
        steps: list[_Step] = [
            partial(platform.send_text, to, piece, message.choices if number == len(pieces) else [])
            for number, piece in enumerate(pieces, 1)
        ]
        return steps + [partial(self._send_file, to, _named(media), message.is_reply) for media in message.media]

    async def _send_file(self, to: Place, media: Media, is_reply: bool, key: str) -> None:
        try:
            if len(media.data) > (limit_bytes := self._platform.upload_limit_bytes):
                raise UndeliverableError(f"it is over this channel's limit of {limit_bytes / 2**20:.0f} MiB")
            try:
                await asyncio.wait_for(self._platform.send_file(to, media, key), _UPLOAD_TIMEOUT_S)
            except TimeoutError:  # it would again, and hold back all that follows
                raise UndeliverableError(f"uploading it took over {_UPLOAD_TIMEOUT_S} s") from None
        except UndeliverableError as error:
            self._incidents.report("attachment", f"a file was not sent: {error}")
            if not is_reply:  # the model is told, and can say so itself
                raise
            await self._platform.send_text(to, f"I could not send {media.name}: {error}.", [], key)

    async def _paced(self, recipient: str, send: Callable[[], Awaitable[None]]) -> None:
        give_up_at = time.monotonic() + _WAITS_IN_PLACE_S
        while (resume_at := self._paused_until.get(recipient, 0)) < give_up_at:
            await asyncio.sleep(resume_at - time.monotonic())
            self._paused_until.pop(recipient, None)
            try:
                return await send()
            except RateLimitedError as error:
                self._paused_until[recipient] = time.monotonic() + max(0.1, error.retry_after_s)
                self._incidents.report("rate", str(error))
            except ToolError:
                raise
            except Exception as error:
                raise ToolError(words_of(error)) from None
        raise RateLimitedError(round(resume_at - time.monotonic()))


def _named(media: Media) -> Media:
    return Media(media.data, media.mime, media.name or f"file{mimetypes.guess_extension(media.mime) or ''}")
