"""The channel."""

from typing import Annotated

from msgspec import Meta

from wakeful_sdk import Plugin, Secret, require_libraries
from wakeful_sdk.chat import Chat, ChatSettings, Platform

plugin = Plugin("discord")


class Settings(ChatSettings, kw_only=True):
    token: Annotated[Secret, Meta(description="The bot's, from Discord's Developer Portal")]
    url: Annotated[str, Meta(pattern="^https?://", description="The REST API")] = "https://discord.com/api/v10"


settings = plugin.settings(Settings)
require_libraries("discord", install="wakeful[plugins]")


def _discord() -> Platform:
    from .bot import Discord

    return Discord(chat, settings.token, settings.url, settings.groups)


chat = Chat(plugin, _discord, settings)
