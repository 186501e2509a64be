"""The operations with which a script asks for something: of Wakeful, of the web, or of Python's library."""

import asyncio
from typing import Annotated, Any, TypedDict

import msgspec
from msgspec import Meta

from wakeful_protocol.charges import Charge
from wakeful_protocol.memories import Recollection
from wakeful_protocol.types import ChatMessage, Sender
from wakeful_sdk._api.options import InjectionOptions, MemoryOptions
from wakeful_sdk._api.plugin import Plugin
from wakeful_sdk._api.requests import InputChannel
from wakeful_sdk._lua import http
from wakeful_sdk._lua.checks import Operations


class _ChannelOptions(InjectionOptions, total=False):
    account: str
    group: str
    thread: str


class _CompletionOptions(TypedDict, total=False):
    system: str


class _Whose(TypedDict, total=False):
    sender: Sender


class _NoteOptions(_Whose, total=False):
    id: str


class _SearchOptions(_Whose, total=False):
    limit: int


class RequestOperations:
    """Answers a script's requests, and keeps the input channels that it has opened."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin = plugin
        self._channels: dict[str, InputChannel] = {}
        self.operations: Operations = {
            "plugin.data_dir": self._data_dir,
            "plugin.workspace.path": self._workspace_path,
            "plugin.inject": self._inject,
            "plugin.ask": self._ask,
            "plugin.input_channel": self._input_channel,
            "channel:inject": self._inject_by,
            "channel:ask": self._ask_by,
            "plugin.complete": self._complete,
            "plugin.check_spending": self._check_spending,
            "plugin.record_spending": self._record_spending,
            "plugin.emit": self._emit,
            "plugin.report_health": self._report_health,
            "plugin.memory.remember": self._remember,
            "plugin.memory.search": self._search,
            "plugin.memory.forget": self._forget,
            "plugin.http.request": http.request,
            "plugin.json.encode": _encode,
            "plugin.json.decode": _decode,
            "plugin.sleep": _sleep,
        }

    def _data_dir(self) -> str:
        return str(self._plugin.data_dir)

    def _workspace_path(self, name: str = "") -> str:
        return str(self._plugin.workspace.path(name))

    async def _inject(self, text: str = "", options: InjectionOptions | None = None) -> str:
        return await self._plugin.inject(text, **options or {})

    async def _ask(self, text: str = "", options: InjectionOptions | None = None) -> str:
        return await self._plugin.ask(text, **options or {})

    def _input_channel(self, name: str, options: MemoryOptions | None = None) -> str:
        channel = self._plugin.input_channel(name, **options or {})
        self._channels[channel.name] = channel
        return channel.name

    async def _inject_by(self, text: str = "", options: _ChannelOptions | None = None, *, channel: str) -> str:
        return await self._channels[channel].inject(text, **options or {})

    async def _ask_by(self, text: str = "", options: _ChannelOptions | None = None, *, channel: str) -> str:
        return await self._channels[channel].ask(text, **options or {})

    async def _complete(self, prompt: str | list[ChatMessage], options: _CompletionOptions | None = None) -> str:
        return await self._plugin.complete(prompt, **options or {})

    async def _check_spending(self, charge: Charge, options: _Whose | None = None) -> None:
        await self._plugin.check_spending(charge, **options or {})

    async def _record_spending(self, charge: Charge, options: _Whose | None = None) -> None:
        await self._plugin.record_spending(charge, **options or {})

    async def _emit(self, type: str, text: str = "", data: dict[str, Any] | None = None) -> None:
        await self._plugin.emit(type, text, data)

    async def _report_health(self, problem: str | None = None) -> None:
        await self._plugin.report_health(problem)

    async def _remember(self, text: str, options: _NoteOptions | None = None) -> str:
        return await self._plugin.memory.remember(text, **options or {})

    async def _search(self, query: str, options: _SearchOptions | None = None) -> list[Recollection]:
        return await self._plugin.memory.search(query, **options or {})

    async def _forget(self, id: str, options: _Whose | None = None) -> None:
        await self._plugin.memory.forget(id, **options or {})


def _encode(value: Any = None) -> bytes:
    return msgspec.json.encode(value)


def _decode(text: str) -> object:
    return msgspec.json.decode(text.removeprefix("\ufeff"))


async def _sleep(seconds: Annotated[float, Meta(ge=0)]) -> None:
    await asyncio.sleep(seconds)
