"""Sends one message as the pieces and files that it takes, each of them once."""

import asyncio
import hashlib
import mimetypes
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from wakeful_protocol.media import Media
from wakeful_protocol.types import Outgoing
from wakeful_sdk._errors import ToolError, UndeliverableError
from wakeful_sdk.chat._health import Incidents, words_of
from wakeful_sdk.chat._marks import Marks
from wakeful_sdk.chat._platform import ChatService, Place, RateLimitedError
from wakeful_sdk.chat._questions import Passage, how_to_reply, passages_of, split_question
from wakeful_sdk.chat._replies import Replies
from wakeful_sdk.chat._splitting import split_text

_WAITS_IN_PLACE_S = 30  # after a longer pause, the outbox tries again
_UPLOAD_TIMEOUT_S = 100  # a whole send has 120
_REMEMBERED = 100

_Step = Callable[[str], Awaitable[None]]


class MessageSender:
    """Sends messages within the service's limits, and records its progress so that a retry repeats nothing."""

    def __init__(self, platform: ChatService, progress: Marks, replies: Replies, incidents: Incidents) -> None:
        self._platform, self._progress, self._replies, self._incidents = platform, progress, replies, incidents
        self._paused_until: dict[str, float] = {}

    async def deliver(self, to: Place, message: Outgoing) -> None:
        key = hashlib.sha256(message.key.encode()).hexdigest()[:16]
        if message.is_reply:
            self._replies.note_reply(to, message.text)
        for number, step in enumerate(self._steps(to, message)):
            if number >= self._progress.get("sent", {}).get(key, 0):
                await self._paced(to.group or to.account, partial(step, f"{key}{number}"))
                sent = self._progress.get("sent", {}) | {key: number + 1}
                self._progress.set("sent", dict(list(sent.items())[-_REMEMBERED:]))

    def _steps(self, to: Place, message: Outgoing) -> list[_Step]:
        platform = self._platform
        steps: list[_Step]
        if message.choices:
            *earlier, last = self._parts_of(message)
            steps = [partial(self._ask, to, part, []) for part in earlier]
            steps.append(partial(self._ask, to, last, message.choices))
        else:
            pieces = split_text(message.text, platform.text_limit, platform.measure)
            steps = [partial(platform.send_text, to, piece, []) for piece in pieces]
        return steps + [partial(self._send_file, to, _named(media), message.is_reply) for media in message.media]

    def _parts_of(self, question: Outgoing) -> list[list[Passage]]:
        platform, passages = self._platform, list(passages_of(question.text))
        if platform.answered_by == "reply":
            passages.append(how_to_reply(question.choices))
        parts = split_question(passages, platform.text_limit, platform.measure_passage)
        return [*parts, []] if platform.answered_by == "buttons apart" else parts

    async def _ask(self, to: Place, part: Sequence[Passage], choices: Sequence[str], key: str) -> None:
        if (message_id := await self._platform.send_question(to, part, choices, key)) and choices:
            self._replies.note_question(to, message_id, choices)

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
