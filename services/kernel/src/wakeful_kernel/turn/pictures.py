"""Shows the model the pictures that this turn's input and tool results refer to, or a client's whole conversation."""

import itertools
import re

from msgspec.structs import replace

from wakeful_common.errors import NotFoundError, UnavailableError
from wakeful_common.messages import ModelRequest, Picture
from wakeful_common.pictures import COUNT_LIMIT, PICTURE_LIMIT_BYTES, TOTAL_LIMIT_BYTES, mime_of_picture
from wakeful_kernel.conversation import prompt
from wakeful_kernel.conversation.media import MediaCache
from wakeful_kernel.state.frame import Input
from wakeful_sdk import ChatMessage

_REFERENCE = re.compile(r"\[image/[\w.+-]{1,40} [0-9a-f]{16}\]")


class PictureLoader:
    """Loads one task's pictures, each only once."""

    def __init__(self, media: MediaCache, item: Input) -> None:
        self._media, self._sender = media, item.sender
        self._is_throwaway = item.throwaway is not None
        self._loaded: dict[str, Picture | None] = {}

    async def attach(self, request: ModelRequest) -> ModelRequest:
        """Many models ignore a picture in a tool message, so those go in a user message after the results."""
        start = 0 if self._is_throwaway else request.stable_messages
        messages, own = request.messages[:start], request.messages[start:]
        if not (unplaced := await self._newest([each for message in own for each in _references(message)])):
            return request
        pictures: dict[int, list[Picture]] = {}
        asked = ""
        for is_results, run in itertools.groupby(own, lambda message: message.role == "tool"):
            for group in [list(run)] if is_results else [[message] for message in run]:
                messages += group
                if group[0].role == "user":
                    asked = prompt.without_context(group[0].text)
                found = {each: unplaced.pop(each) for m in group for each in _references(m) if each in unplaced}
                if found and is_results:
                    messages.append(prompt.pictures_message(list(found), asked))
                if found:
                    pictures[len(messages) - 1] = list(found.values())
        return replace(request, messages=messages, pictures=pictures)

    async def _newest(self, references: list[str]) -> dict[str, Picture]:
        wanted = list(dict.fromkeys(reversed(references)))[:COUNT_LIMIT]
        self._loaded = {each: self._loaded.get(each) or await self._load(each) for each in wanted}
        chosen, room_bytes = {}, TOTAL_LIMIT_BYTES
        for reference, picture in self._loaded.items():
            if picture and (room_bytes := room_bytes - len(picture.data)) >= 0:
                chosen[reference] = picture
        return chosen

    async def _load(self, reference: str) -> Picture | None:
        try:
            data = (await self._media.get(self._sender, reference, PICTURE_LIMIT_BYTES)).data
        except (NotFoundError, UnavailableError):
            return None
        return Picture(mime, data) if (mime := mime_of_picture(data)) else None


def _references(message: ChatMessage) -> list[str]:
    return [] if message.role == "assistant" else _REFERENCE.findall(prompt.without_context(message.text))
