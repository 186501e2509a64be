"""Who a session acts as, and its ways to the editor and to Wakeful."""

from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlencode

import acp
from acp import schema

from wakeful_cli.client import Client

Update = (
    schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AvailableCommandsUpdate
)


@dataclass(frozen=True)
class Session:
    """One editor session: the person that it acts as, and its connections to the editor and to Wakeful."""

    id: str
    user: str | None  # None is the owner
    editor: acp.Client
    client: Client

    async def show(self, update: Update) -> None:
        with suppress(ConnectionError):  # the editor has left, and the end of its input ends the rest
            await self.editor.session_update(session_id=self.id, update=update)

    def route(self, path: str, **query: str | None) -> str:
        """A path of the API, as the person who is asking."""
        named = {name: value for name, value in {**query, "user": self.user}.items() if value is not None}
        return f"{path}?{urlencode(named)}"
