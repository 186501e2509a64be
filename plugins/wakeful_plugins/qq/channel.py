"""QQ as a chat platform."""

from collections import Counter
from collections.abc import Awaitable, Sequence
from typing import TypeVar

from wakeful_sdk import Media, ToolError, UndeliverableError
from wakeful_sdk.chat import Attachment, Chat, Incoming, Markup, Passage, Place, Platform, render

from . import transfers
from .actions import Actions, FailedError, Json
from .connection import connect
from .friend_requests import FriendRequests
from .listener import SIGNED_OUT, Listener
from .segments import segment

_PLAIN = Markup(escape=str, bold="{text}", code="{text}", block="{text}", link="{text} ( {url} )")
_ATTEMPTS = 3
_COUNTED = 100  # sends; one of the model's own fails once, and is never tried again

_T = TypeVar("_T")


class QQ(Platform):
    """Listens and sends through a OneBot server."""

    text_limit = 3000
    answered_by = "reply"
    download_limit_bytes = transfers.DOWNLOAD_LIMIT_BYTES
    upload_limit_bytes = transfers.UPLOAD_LIMIT_BYTES

    def __init__(self, url: str, token: str, groups: str, actions: Actions, requests: FriendRequests) -> None:
        self._url, self._token, self._groups, self._actions, self._requests = url, token, groups, actions, requests
        self._failures = Counter[str]()

    async def listen(self, chat: Chat) -> None:
        async with connect(self._url, self._token, self._actions, chat) as events:
            await self._check_signed_in()
            me = int((await self._actions.call("get_login_info"))["user_id"])
            await Listener(chat, self._actions, self._requests, self._groups, me).run(events)

    async def send_text(self, to: Place, text: str, choices: Sequence[str], key: str) -> None:
        await self._say(to, render(text, _PLAIN).strip("\n") or text, key)

    async def send_question(self, to: Place, part: Sequence[Passage], choices: Sequence[str], key: str) -> str:
        return str(await self._say(to, "".join(each.plain for each in part), key))

    async def send_file(self, to: Place, media: Media, key: str) -> None:
        await self._attempt(key, transfers.send_media(self._actions, _chat_of(to), media))

    async def download(self, attachment: Attachment) -> bytes:
        message_id, _, file_id = attachment.source.partition(" ")
        await self._actions.await_connection(30)  # after a restart, waiting files are taken up at once
        # A picture's id is its name. Reading the message makes NapCat take that to mean this one, and no namesake.
        await self._actions.call("get_msg", message_id=int(message_id))
        return (await transfers.download(self._actions, file_id, attachment.is_voice))[0]

    async def show_typing(self, message: Incoming, is_on: bool) -> None:
        if is_on and not message.place.group:
            await self._actions.call("set_input_status", **_chat_of(message.place), event_type=1, timeout_s=5)

    async def _check_signed_in(self) -> None:
        if (await self._actions.call("get_status")).get("online") is False:
            raise ToolError(SIGNED_OUT)

    async def _say(self, to: Place, text: str, key: str) -> int:
        segments = [segment("text", text=text)]
        return await self._attempt(key, transfers.send_segments(self._actions, _chat_of(to), segments))

    async def _attempt(self, key: str, sending: Awaitable[_T]) -> _T:
        """A mute looks like a hiccup, so a send is tried a few times. Those in an outage are not counted."""
        try:
            result = await sending
        except FailedError as error:
            await self._check_signed_in()
            self._failures[key] += 1
            if len(self._failures) > _COUNTED:
                del self._failures[next(iter(self._failures))]
            if self._failures[key] < _ATTEMPTS:
                raise
            del self._failures[key]
            raise UndeliverableError(str(error)) from None
        self._failures.pop(key, None)
        return result


def _chat_of(place: Place) -> Json:
    if not (number := place.group or place.account).isdecimal():
        raise UndeliverableError(f"{number[:50]!r} is not a QQ number")
    return {"group_id" if place.group else "user_id": int(number)}
