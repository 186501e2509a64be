"""Slash commands and buttons. A button holds its whole command, so nothing need be remembered of it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from wakeful_sdk import ToolError
from wakeful_sdk.chat import Chat, label_of

from .messages import User
from .rest import Rest

COMMAND, PRESS = 2, 3
_SHOW_MESSAGE, _UPDATE_MESSAGE = 4, 7
_EPHEMERAL = 1 << 6
_IN_SERVERS, _IN_DMS = 0, 1
_ACKNOWLEDGE_WITHIN_S = 1  # Discord allows three
_TEXT = {"type": 3, "name": "text", "description": "What to tell the agent", "required": True}
_ALL = {"type": 3, "name": "which", "description": "Also what waits", "choices": [{"name": "all", "value": "all"}]}
_OPTIONS = {"steer": [_TEXT], "interrupt": [_TEXT], "stop": [_ALL]}
_BUTTON_STYLES = {"/approve": 3, "/deny": 4}


class Option(Struct):
    value: str


class Choice(Struct):
    name: str = ""
    options: list[Option] = []
    custom_id: str = ""


class Member(Struct):
    user: User


class Interaction(Struct):
    id: int
    token: str
    type: int
    channel_id: int
    data: Choice
    guild_id: int | None = None
    member: Member | None = None
    user: User | None = None

    def __post_init__(self) -> None:
        self.user = self.member.user if self.member else self.user

    @property
    def line(self) -> str:
        if self.type == PRESS:
            return self.data.custom_id
        return " ".join([f"/{self.data.name}", *(each.value for each in self.data.options)])


def buttons_of(choices: Sequence[str]) -> list[dict[str, Any]]:
    buttons = [
        {"type": 2, "style": _BUTTON_STYLES.get(each.split()[0], 2), "label": label_of(each), "custom_id": each}
        for each in choices
    ]
    return [{"type": 1, "components": buttons[start : start + 5]} for start in range(0, len(buttons), 5)]


async def register_commands(rest: Rest, chat: Chat, *, in_servers: bool) -> bool:
    """Whether it worked. If not, commands can still be typed."""
    client, contexts = await rest.client(), [_IN_SERVERS, _IN_DMS] if in_servers else [_IN_DMS]
    if client.application and client.application.interactions_endpoint_url:
        chat.report("commands", "commands and buttons go to the application's Interactions Endpoint URL; clear it")
    commands = [
        {"name": name, "description": what, "options": _OPTIONS.get(name, []), "contexts": contexts}
        for name, what in Chat.commands.items()
    ]
    try:
        await rest.call("PUT", "/applications/{id}/commands", {"json": commands}, id=client.application_id)
    except ToolError as error:
        chat.report("commands", f"the slash commands were not registered: {error}")
        return False
    return True


async def acknowledge(rest: Rest, chat: Chat, interaction: Interaction, is_taken: asyncio.Event) -> None:
    """Once it is safe, or sooner if that takes too long. The answer is an ordinary message, as a token expires."""
    with suppress(TimeoutError):
        await asyncio.wait_for(is_taken.wait(), _ACKNOWLEDGE_WITHIN_S)
    echo = {"content": f"/{interaction.data.name}", "flags": _EPHEMERAL, "allowed_mentions": {"parse": []}}
    body = {"type": _SHOW_MESSAGE, "data": echo}
    if interaction.type == PRESS:
        body = {"type": _UPDATE_MESSAGE, "data": {"components": []}}  # the text and its flags stay
    path = "/interactions/{webhook_id}/{webhook_token}/callback"  # by these names, each has its own rate limit
    try:
        await rest.call("POST", path, {"json": body}, webhook_id=interaction.id, webhook_token=interaction.token)
    except ToolError as error:
        chat.report("interaction", f"a command or a button was not acknowledged: {error}")
