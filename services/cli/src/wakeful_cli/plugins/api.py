"""The HTTP API's plugin routes."""

import asyncio
from datetime import datetime
from typing import Any
from urllib.parse import quote

import msgspec

from wakeful_cli.client import Client
from wakeful_cli.screen import show
from wakeful_common.errors import NotFoundError
from wakeful_common.messages import PluginSettings, PluginState

_CHANGE_TIMEOUT_S = 200  # longer than the server's own, so that its answer is the one shown
_POLL_S = 0.5


class LogLine(msgspec.Struct, frozen=True):
    number: int
    at: datetime
    text: str


class PluginApi:
    """Calls the plugin routes. A change returns once the plugin has loaded, or has failed to."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def listing(self) -> list[dict[str, Any]]:
        return list((await self._client.request("GET", "plugins"))["plugins"])

    async def states(self) -> list[PluginState]:
        return list(map(_state_of, await self.listing()))

    async def find(self, name: str) -> PluginState | None:
        return next((state for state in await self.states() if state.name == name), None)

    async def state(self, name: str) -> PluginState:
        if (state := await self.find(name)) is None:
            raise _unknown(name)
        return state

    async def upload(self, package: bytes, sha256: str | None) -> PluginState:
        return await self._change("POST", f"packages?sha256={sha256}" if sha256 else "packages", package)

    async def download(self, url: str, sha256: str | None) -> PluginState:
        return await self._change("POST", "plugins", {"url": url, "sha256": sha256})

    async def remove(self, name: str, purge: bool) -> None:
        await self._client.request("DELETE", f"{_path_of(name)}?purge={purge}", timeout_s=_CHANGE_TIMEOUT_S)

    async def restart(self, name: str) -> PluginState:
        return await self._change("POST", f"{_path_of(name)}/restart")

    async def set_grants(self, name: str, capabilities: list[str] | None, may_override: bool | None) -> PluginState:
        """None leaves that part as it is."""
        grants = {"capabilities": capabilities, "allow_tool_override": may_override}
        return await self._change("PATCH", f"{_path_of(name)}/grants", grants)

    async def settings(self, name: str) -> PluginSettings:
        return msgspec.convert(await self._client.request("GET", f"{_path_of(name)}/settings"), PluginSettings)

    async def configure(self, name: str, values: dict[str, Any]) -> PluginState:
        """A value of None unsets."""
        return await self._change("PATCH", f"{_path_of(name)}/settings", {"values": values})

    async def log(self, name: str, after: int) -> list[LogLine]:
        reply = await self._client.request("GET", f"{_path_of(name)}/logs?after={after}")
        return msgspec.convert(reply["lines"], list[LogLine])

    async def _change(self, method: str, path: str, body: object = None) -> PluginState:
        state = _state_of(await self._client.request(method, path, body, _CHANGE_TIMEOUT_S))
        if state.state == "starting":
            show(f"{state.name} is still loading, or installing its dependencies. Ctrl-C leaves it to carry on.")
        while state.state == "starting":
            await asyncio.sleep(_POLL_S)
            state = await self.state(state.name)
        return state


def _state_of(fields: dict[str, Any]) -> PluginState:
    """The route gives its time in ISO 8601, and the kernel's type holds seconds."""
    at = fields["last_success_at"]
    return msgspec.convert(fields | {"last_success_at": at and datetime.fromisoformat(at).timestamp()}, PluginState)


def _unknown(name: str) -> NotFoundError:
    return NotFoundError(f"There is no plugin named {name!r}. `wakeful plugin list` shows them.")


def _path_of(name: str) -> str:
    if "/" in name or not name.strip("."):  # it would lead to another route
        raise _unknown(name)
    return f"plugins/{quote(name, safe='', errors='replace')}"
