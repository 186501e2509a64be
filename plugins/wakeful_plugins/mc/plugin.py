"""The channel and the tools, which share one session."""

from wakeful_sdk import Plugin
from wakeful_sdk.chat import Chat, ChatSettings

from .channel import Minecraft
from .runtime import find_runtime
from .session import GameSession
from .settings import Settings
from .tools import offer_actions, offer_connection, offer_senses

plugin = Plugin("mc")
settings = plugin.settings(Settings)
session = GameSession(plugin, settings, find_runtime(settings, plugin.data_dir))

offer_connection(plugin, session)
offer_senses(plugin, session, settings.guests_play)
offer_actions(plugin, session, settings.guests_play)
chat: Chat = Chat(plugin, lambda: Minecraft(chat, session, settings), ChatSettings(groups=settings.groups))
