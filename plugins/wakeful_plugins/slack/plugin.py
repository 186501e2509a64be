"""The channel."""

from typing import Annotated

from msgspec import Meta

from wakeful_sdk import Plugin, Secret, require_libraries
from wakeful_sdk.chat import Chat, ChatSettings, Platform

plugin = Plugin("slack")


class Settings(ChatSettings, kw_only=True):
    bot_token: Annotated[Secret, Meta(description="The Bot User OAuth Token, xoxb-...")]
    app_token: Annotated[Secret, Meta(description="An app-level token with connections:write, xapp-...")]
    url: Annotated[str, Meta(pattern="^https?://", description="The Web API")] = "https://slack.com/api"


settings = plugin.settings(Settings)
require_libraries("slack_sdk", install="wakeful[plugins]")


def _slack() -> Platform:
    from .bot import Slack

    return Slack(settings.bot_token.strip(), settings.app_token.strip(), settings.url)


Chat(plugin, _slack, settings)
