"""The channel and its tools."""

from typing import Annotated

from msgspec import Meta

from wakeful_sdk import Plugin, Secret
from wakeful_sdk.chat import Chat, ChatSettings, Platform

plugin = Plugin("qq")


class Settings(ChatSettings, kw_only=True):
    token: Annotated[Secret, Meta(description="The access token of NapCat's WebSocket server")]
    url: Annotated[str, Meta(pattern="^wss?://", description="That server")] = "ws://127.0.0.1:3001"


settings = plugin.settings(Settings)


def _offer() -> None:
    from . import file_tools, friend_tools, group_tools, message_tools
    from .access import Access
    from .actions import Actions
    from .friend_requests import FriendRequests

    actions, requests = Actions(), FriendRequests(plugin)

    def make_platform() -> Platform:
        from .channel import QQ

        return QQ(settings.url, settings.token, settings.groups, actions, requests)

    Chat(plugin, make_platform, settings)
    access = Access(actions, plugin.name)
    message_tools.offer(plugin, access)
    group_tools.offer_looking(plugin, access)
    group_tools.offer_managing(plugin, access)
    friend_tools.offer(plugin, access, requests)
    file_tools.offer(plugin, access)


_offer()
