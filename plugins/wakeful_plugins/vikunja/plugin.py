"""The settings. Nothing else is imported until they are there."""

from typing import Annotated

from msgspec import Meta, Struct

from wakeful_sdk import Plugin, Secret, require_libraries

plugin = Plugin("vikunja")


class Settings(Struct):
    url: Annotated[str, Meta(pattern=r"^https?://[^\s@?#]+$", description="Your Vikunja. The token is sent here")]
    token: Annotated[Secret, Meta(description="An API token, from Vikunja's settings")]


settings = plugin.settings(Settings)
require_libraries("lxml", "markdown_it", "markdownify", install="wakeful[plugins]")


def _offer_tools() -> None:
    from .client import Client
    from .tools import Tools

    Tools(plugin, Client(plugin, settings.url, settings.token)).offer()


_offer_tools()
