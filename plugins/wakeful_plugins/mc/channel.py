"""The game's chat as a channel. A player's name is the account, and public chat is one group."""

import re
import uuid
from collections.abc import Sequence
from typing import Any

from wakeful_sdk import Media, UndeliverableError
from wakeful_sdk.chat import Attachment, Chat, Incoming, Place, Platform

from .lines import RateLimiter, chat_line
from .session import GameSession
from .settings import Settings

_PUBLIC = "chat"
_PLAYER = re.compile(r"\.?\w{1,16}", re.ASCII)  # Floodgate puts a dot before a Bedrock player's name
_WHISPER_HEAD = len("/tell . ") + 16
_UNPROVEN = (
    "{} is paired as the owner, but anyone could take that name: "
    "pair it as a guest, or set server_authenticates if the server proves names"
)


class Minecraft(Platform):
    """Minecraft's chat as a chat platform."""

    text_limit = 256 - _WHISPER_HEAD

    def __init__(self, chat: Chat, session: GameSession, settings: Settings) -> None:
        self._chat, self._session, self._settings, self._rate_limiter = chat, session, settings, RateLimiter()

    async def listen(self, chat: Chat) -> None:
        await self._session.keep(self._hear)

    def measure(self, text: str) -> int:
        """Servers before 1.11 take 100 characters, so there each counts for more."""
        units = max(super().measure(chat_line(text)), len(text))
        return -(-units * self.text_limit // (self._session.line_limit - _WHISPER_HEAD))

    async def send_text(self, to: Place, text: str, choices: Sequence[str], key: str) -> None:
        if not self._session.is_wanted:
            raise UndeliverableError("the bot is logged out of Minecraft")
        if to.group not in (None, _PUBLIC):
            raise UndeliverableError(f"the only group in Minecraft is {_PUBLIC!r}")
        if not to.group and not _PLAYER.fullmatch(to.account):
            raise UndeliverableError("that is not a Minecraft player's name")
        if not to.group and await self._is_unproven_owner(to.account):
            raise UndeliverableError(_UNPROVEN.format(to.account))
        if line := chat_line(text):
            await self._rate_limiter.wait()
            await self._session.request("say", line=line, player=None if to.group else to.account)

    async def send_file(self, to: Place, media: Media, key: str) -> None:
        raise UndeliverableError("Minecraft's chat carries no files")

    async def download(self, attachment: Attachment) -> bytes:
        raise UndeliverableError("Minecraft's chat carries no files")

    async def _hear(self, said: dict[str, Any]) -> None:
        player, text, name = said["player"], said["text"], re.escape(said["bot"])
        if not _PLAYER.fullmatch(player):
            return
        is_named = bool(re.search(rf"(?<!\w){name}(?!\w)", text, re.IGNORECASE | re.ASCII))
        if await self._is_unproven_owner(player):
            self._chat.report("owner", _UNPROVEN.format(player))
            return
        text = re.sub(rf"^\s*@?{name}[\s,:]+(?=\S)", "", text, flags=re.IGNORECASE)
        place = Place(player, None if said["is_whisper"] else _PUBLIC)
        await self._chat.receive(Incoming(id=uuid.uuid4().hex, place=place, text=text, is_addressed=is_named))

    async def _is_unproven_owner(self, player: str) -> bool:
        """A server finds a whisper's recipient whatever the case of the name."""
        if self._settings.server_authenticates:
            return False
        accounts = await self._chat.accounts()
        return any(sender.is_owner for name, sender in accounts.items() if name.lower() == player.lower())
