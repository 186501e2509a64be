"""Managing plugins."""

from datetime import datetime
from http import HTTPStatus
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request
from pydantic import AfterValidator, BaseModel, Field

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.messages import Empty, Phase, PluginOrigin
from wakeful_webui.body import UPLOAD_PATH
from wakeful_webui.routes import Body, Name, Text

_CHANGE_TIMEOUT_S = 180  # a download, and then a load

_Sha256 = Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")]


class Plugin(BaseModel):
    name: str
    state: Phase
    error: str | None
    load_failed: bool
    tools: list[str]
    needs: str | None
    version: str
    description: str
    origin: PluginOrigin
    shadows: PluginOrigin | None
    offers: dict[str, list[str]]
    capabilities: list[str]
    granted: list[str]
    allow_tool_override: bool
    restarts: int
    last_success_at: datetime | None


class Plugins(BaseModel):
    plugins: list[Plugin]


class Download(Body):
    url: Annotated[str, Field(pattern="^https?://[!-~]+$", max_length=2000)]
    sha256: _Sha256 | None = None


class LogLine(BaseModel):
    number: int
    at: datetime
    text: str


class Log(BaseModel):
    lines: list[LogLine]


class PluginSettings(BaseModel):
    definition: dict[str, Any] | None = Field(alias="schema")
    values: dict[str, Any]
    secrets_set: list[str]


def _storable(values: dict[str, Any]) -> dict[str, Any]:
    """JSON can spell a lone surrogate, and UTF-8 cannot."""
    try:
        msgspec.json.encode(values)
    except RecursionError:
        raise ValueError("It is nested too deeply") from None
    return values


class SettingsChange(Body):
    values: Annotated[dict[str, Any], AfterValidator(_storable)]


class Grants(Body):
    capabilities: list[Text] | None = None
    allow_tool_override: bool | None = None


def plugin_routes(bus: Bus) -> APIRouter:
    router = APIRouter()

    @router.get("/api/v1/plugins")
    async def list_plugins() -> Plugins:
        return Plugins(plugins=msgspec.to_builtins(await bus.call(messages.LIST_PLUGINS, Empty())))

    @router.post("/api/v1/plugins")
    async def install_from_url(body: Download) -> Plugin:
        installation = messages.Installation(url=body.url, sha256=body.sha256)
        return _plugin(await bus.call(messages.INSTALL_PLUGIN, installation, _CHANGE_TIMEOUT_S))

    @router.post(UPLOAD_PATH)
    async def install_upload(request: Request, sha256: Annotated[_Sha256 | None, Query()] = None) -> Plugin:
        """The body is the bytes of a `.hmap` file."""
        installation = messages.Installation(await request.body(), sha256=sha256)
        return _plugin(await bus.call(messages.INSTALL_PLUGIN, installation, _CHANGE_TIMEOUT_S))

    @router.delete("/api/v1/plugins/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def remove_plugin(name: Name, purge: bool = False) -> None:
        await bus.call(messages.REMOVE_PLUGIN, messages.Removal(name, purge), _CHANGE_TIMEOUT_S)

    @router.post("/api/v1/plugins/{name}/restart")
    async def restart_plugin(name: Name) -> Plugin:
        return _plugin(await bus.call(messages.RESTART_PLUGIN, name, _CHANGE_TIMEOUT_S))

    @router.get("/api/v1/plugins/{name}/logs")
    async def read_log(name: Name, after: Annotated[int, Query(ge=0, lt=2**63)] = 0) -> Log:
        return Log(lines=msgspec.to_builtins(await bus.call(messages.PLUGIN_LOG, messages.LogQuery(name, after))))

    @router.get("/api/v1/plugins/{name}/settings")
    async def read_settings(name: Name) -> PluginSettings:
        return PluginSettings.model_validate(msgspec.to_builtins(await bus.call(messages.PLUGIN_SETTINGS, name)))

    @router.patch("/api/v1/plugins/{name}/settings")
    async def change_settings(name: Name, body: SettingsChange) -> Plugin:
        change = messages.SettingsChange(name, body.values)
        return _plugin(await bus.call(messages.CONFIGURE_PLUGIN, change, _CHANGE_TIMEOUT_S))

    @router.patch("/api/v1/plugins/{name}/grants")
    async def change_grants(name: Name, body: Grants) -> Plugin:
        grant = messages.Grant(name, body.capabilities, body.allow_tool_override)
        return _plugin(await bus.call(messages.GRANT_PLUGIN, grant, _CHANGE_TIMEOUT_S))

    return router


def _plugin(state: messages.PluginState) -> Plugin:
    return Plugin.model_validate(msgspec.to_builtins(state))
