"""Managing plugins."""

from http import HTTPStatus
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request
from pydantic import AfterValidator, BaseModel, Field

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.messages import Empty, PluginState
from wakeful_webui.body import UPLOAD_PATH
from wakeful_webui.routes import Body, Name, Text
from wakeful_webui.routes.replies import Shown

_CHANGE_TIMEOUT_S = 180  # a download, and then a load

_Sha256 = Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")]


class Plugins(BaseModel):
    plugins: list[Shown[PluginState]]


class Download(Body):
    url: Annotated[str, Field(pattern="^https?://[!-~]+$", max_length=2000)]
    sha256: _Sha256 | None = None


class Log(BaseModel):
    lines: list[Shown[messages.LogLine]]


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
        return Plugins(plugins=await bus.call(messages.LIST_PLUGINS, Empty()))

    @router.post("/api/v1/plugins")
    async def install_from_url(body: Download) -> Shown[PluginState]:
        installation = messages.Installation(url=body.url, sha256=body.sha256)
        return await bus.call(messages.INSTALL_PLUGIN, installation, _CHANGE_TIMEOUT_S)

    @router.post(UPLOAD_PATH)
    async def install_upload(request: Request, sha256: Annotated[_Sha256 | None, Query()] = None) -> Shown[PluginState]:
        """The body is the bytes of a `.hmap` file."""
        installation = messages.Installation(await request.body(), sha256=sha256)
        return await bus.call(messages.INSTALL_PLUGIN, installation, _CHANGE_TIMEOUT_S)

    @router.delete("/api/v1/plugins/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def remove_plugin(name: Name, purge: bool = False) -> None:
        await bus.call(messages.REMOVE_PLUGIN, messages.Removal(name, purge), _CHANGE_TIMEOUT_S)

    @router.post("/api/v1/plugins/{name}/restart")
    async def restart_plugin(name: Name) -> Shown[PluginState]:
        return await bus.call(messages.RESTART_PLUGIN, name, _CHANGE_TIMEOUT_S)

    @router.get("/api/v1/plugins/{name}/logs")
    async def read_log(name: Name, after: Annotated[int, Query(ge=0, lt=2**63)] = 0) -> Log:
        return Log(lines=await bus.call(messages.PLUGIN_LOG, messages.LogQuery(name, after)))

    @router.get("/api/v1/plugins/{name}/settings")
    async def read_settings(name: Name) -> PluginSettings:
        return PluginSettings.model_validate(msgspec.to_builtins(await bus.call(messages.PLUGIN_SETTINGS, name)))

    @router.patch("/api/v1/plugins/{name}/settings")
    async def change_settings(name: Name, body: SettingsChange) -> Shown[PluginState]:
        change = messages.SettingsChange(name, body.values)
        return await bus.call(messages.CONFIGURE_PLUGIN, change, _CHANGE_TIMEOUT_S)

    @router.patch("/api/v1/plugins/{name}/grants")
    async def change_grants(name: Name, body: Grants) -> Shown[PluginState]:
        grant = messages.Grant(name, body.capabilities, body.allow_tool_override)
        return await bus.call(messages.GRANT_PLUGIN, grant, _CHANGE_TIMEOUT_S)

    return router
