"""The channel."""

from typing import Annotated

from msgspec import Meta

from wakeful_sdk import Plugin, Secret, require_libraries
from wakeful_sdk.chat import Chat, ChatSettings, Platform

plugin = Plugin("telegram")


class Settings(ChatSettings, kw_only=True):
    token: Annotated[Secret, Meta(description="From @BotFather")]
    url: Annotated[str, Meta(pattern="^https?://", description="The Bot API")] = "https://api.telegram.org"


settings = plugin.settings(Settings)
require_libraries("aiogram", install="wakeful[plugins]")


def _telegram() -> Platform:
    from .bot import Telegram

    return Telegram(settings.token, settings.url)


Chat(plugin, _telegram, settings)
