"""The channel."""

from wakeful_sdk import Plugin, require_libraries
from wakeful_sdk.chat import Chat, ChatSettings, Platform

from .settings import Settings

plugin = Plugin("mail-bridge")

settings = plugin.settings(Settings)
require_libraries("imapclient", "aiosmtplib", "dkim", "lxml", "markdownify", install="wakeful[plugins]")


def _bridge() -> Platform:
    from .bridge import Mail

    return Mail(settings, plugin.data_dir)


chat = Chat(plugin, _bridge, ChatSettings())  # mail has no groups or voice notes


@plugin.on_person_removed
async def erase_correspondence(_user: str) -> None:
    """Their addresses are unpaired by now, so what is kept of every unpaired address goes."""
    from .threads import FOLDER, digest

    paired = set(map(digest, await chat.accounts()))
    for path in (plugin.data_dir / FOLDER).glob("*.json"):
        if path.stem not in paired:
            path.unlink()
