"""The channel."""

from wakeful_sdk import Plugin, require_libraries
from wakeful_sdk.chat import Chat, ChatSettings, Platform

from .settings import Settings

plugin = Plugin("mail-bridge")

settings = plugin.settings(Settings)
require_libraries("imapclient", "aiosmtplib", "lxml", "markdownify", install="wakeful[plugins]")


def _bridge() -> Platform:
    from .bridge import Mail

    return Mail(settings, plugin.data_dir)


Chat(plugin, _bridge, ChatSettings())  # mail has no groups or voice notes
