"""Managing plugins and choosing back ends, which the kernel serves."""

from typing import Any, Literal

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint
from wakeful_protocol.offers import ProviderProfile
from wakeful_protocol.wire import RouteResult
from wakeful_sdk import Request

Phase = Literal["starting", "running", "idle", "unconfigured", "restarting", "failed"]
FallBack = Literal["version", "settings", "backend"]  # what failed, so that the last good one is in use
PluginOrigin = Literal["bundled", "installed", "dropped"]


class Meaning(Struct, frozen=True):
    en: str
    zh: str


class PluginState(Struct, kw_only=True):
    name: str
    state: Phase
    error: str | None
    load_failed: bool
    fell_back: FallBack | None
    unreadable_secrets: list[str]  # the settings that were encrypted with another key
    tools: list[str]
    needs: str | None
    version: str
    description: str
    origin: PluginOrigin
    shadows: PluginOrigin | None
    offers: dict[str, list[str]]
    capabilities: list[str]
    meanings: dict[str, Meaning]  # by capability
    granted: list[str]
    allow_tool_override: bool
    restarts: int
    last_success_at: float | None


class LogQuery(Struct):
    name: str
    after: int


class LogLine(Struct, frozen=True):
    number: int
    at: float
    text: str


class PluginSettings(Struct):
    schema: dict[str, Any] | None
    values: dict[str, Any]
    secrets_set: list[str]


class SettingsChange(Struct):
    name: str
    values: dict[str, Any]  # None unsets one


class Grant(Struct):
    name: str
    capabilities: list[str] | None  # None leaves each as it is
    allow_tool_override: bool | None


class Installation(Struct):
    package: bytes = b""
    url: str | None = None
    sha256: str | None = None


class Removal(Struct):
    name: str
    purge: bool


class RouteCall(Struct):
    plugin: str
    request: Request
    guest: str | None = None


class Backend(Struct):
    job: str
    name: str
    plugin: str
    in_use: bool


class BackendChoice(Struct):
    job: str
    name: str | None


LIST_PLUGINS = Endpoint("kernel", "plugins.list", Empty, list[PluginState])
PLUGIN_LOG = Endpoint("kernel", "plugins.log", LogQuery, list[LogLine])
PLUGIN_SETTINGS = Endpoint("kernel", "plugins.settings", str, PluginSettings)
CONFIGURE_PLUGIN = Endpoint("kernel", "plugins.configure", SettingsChange, PluginState)
GRANT_PLUGIN = Endpoint("kernel", "plugins.grant", Grant, PluginState)
RESTART_PLUGIN = Endpoint("kernel", "plugins.restart", str, PluginState)
INSTALL_PLUGIN = Endpoint("kernel", "plugins.install", Installation, PluginState)
REMOVE_PLUGIN = Endpoint("kernel", "plugins.remove", Removal, Empty)
CALL_ROUTE = Endpoint("kernel", "plugins.route", RouteCall, RouteResult)
LIST_BACKENDS = Endpoint("kernel", "backends.list", Empty, list[Backend])
PROVIDER_PROFILES = Endpoint("kernel", "backends.profiles", Empty, dict[str, ProviderProfile])
CHOOSE_BACKEND = Endpoint("kernel", "backends.choose", BackendChoice, Empty)
