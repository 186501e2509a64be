"""The operations with which a script registers its functions."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn, TypedDict

import msgspec

from wakeful_protocol.contexts import StageContext, ToolContext
from wakeful_protocol.media import Media
from wakeful_protocol.types import Carried
from wakeful_sdk._api.host import Host
from wakeful_sdk._api.options import MemoryOptions, ToolOptions
from wakeful_sdk._api.plugin import Plugin
from wakeful_sdk._errors import NotConfiguredError, ToolError, UndeliverableError
from wakeful_sdk._lua.checks import Operations, check
from wakeful_sdk._lua.fields import Field, mend_schema, object_schema, read_fields, settings_type
from wakeful_sdk._lua.wire import Function

_Declarations = dict[str, str | dict[str, Any]]
_Callback = Callable[..., Awaitable[object]]


class _ToolOptions(ToolOptions, total=False):
    params: _Declarations


class _StageOptions(TypedDict, total=False):
    name: str
    priority: int
    guard: bool


class _CommandOptions(TypedDict, total=False):
    description: str
    guests: bool


class _OutputOptions(MemoryOptions, total=False):
    description: str
    carries: list[Carried]


class _TaskOptions(TypedDict, total=False):
    name: str
    every_s: float


class OfferOperations:
    """Registers a script's functions with its `Plugin`."""

    def __init__(self, plugin: Plugin, host: Host, call: Callable[..., Awaitable[list[Any]]]) -> None:
        self._plugin, self._host, self._call = plugin, host, call
        self.operations: Operations = {
            "plugin.tool": self._tool,
            "plugin.stage": self._stage,
            "plugin.settings": self._settings,
            "plugin.on_event": self._on_event,
            "plugin.command": self._command,
            "plugin.output_channel": self._output_channel,
            "plugin.skill": self._skill,
            "plugin.cleaner": self._cleaner,
            "plugin.route": self._route,
            "plugin.task": self._task,
            "plugin.on_start": self._hook(plugin.on_start),
            "plugin.on_stop": self._hook(plugin.on_stop),
            "plugin.on_uninstall": self._hook(plugin.on_uninstall),
            "plugin.on_person_removed": self._hook(plugin.on_person_removed),
            "plugin.on_person_revoked": self._hook(plugin.on_person_revoked),
            "plugin.on_person_export": self._hook(plugin.on_person_export),
            "plugin.unregister": plugin.unregister,
            "plugin.needs": _needs,
            "plugin.undeliverable": _undeliverable,
        }

    def _tool(self, name: str, options: _ToolOptions | None = None, *, function: Function) -> None:
        rest: dict[str, Any] = {**(options or {}), "name": name}
        if "params" in rest and "parameters" in rest:
            raise ValueError("give params or parameters, and not both")
        fields = read_fields(rest.pop("params", {}))
        rest["parameters"] = mend_schema(rest["parameters"]) if "parameters" in rest else object_schema(fields)

        async def tool(_tool_context: ToolContext, **arguments: object) -> object:
            values = await self._call(function, await self._completed(arguments, fields), _tool_context)
            return values if len(values) > 1 and any(isinstance(each, Media) for each in values) else _result(values)

        self._plugin.tool(tool, **rest)

    async def _completed(self, arguments: dict[str, Any], fields: list[Field]) -> dict[str, object]:
        """With defaults and media filled in, and nil for null."""
        given = {name: value for name, value in arguments.items() if value is not None}
        for field in fields:
            if field.name not in given:
                if "default" in field.schema:
                    given[field.name] = field.schema["default"]
            elif field.is_media:
                given[field.name] = await self._fetch(given[field.name])
            elif field.kind in (int, list[int]):  # JSON Schema counts 2.0 as an integer
                given[field.name] = msgspec.convert(given[field.name], field.kind, strict=False)
        return given

    async def _fetch(self, reference: str | list[str]) -> object:
        if isinstance(reference, list):
            return await asyncio.gather(*map(self._fetch, reference))
        return await self._host.get_media(reference)

    def _stage(self, stage: str, options: _StageOptions | None = None, *, function: Function) -> None:
        async def handle(context: StageContext) -> None:
            [table] = await self._call(function, context)
            try:
                changed = check(table, type(context), "ctx")
            except TypeError as error:
                raise ToolError(str(error)) from None
            for name in context.__struct_fields__:
                setattr(context, name, getattr(changed, name))

        rest: dict[str, Any] = dict(options or {})
        handle.__name__ = rest.pop("name", stage)
        self._plugin.stage(stage, **rest)(handle)  # type: ignore[arg-type]  # it checks the stage

    def _settings(self, definitions: _Declarations) -> object:
        return msgspec.to_builtins(self._plugin.settings(settings_type(read_fields(definitions))))

    def _on_event(self, types: str | list[str], function: Function) -> None:
        names = [types] if isinstance(types, str) else types
        if not names:
            raise ValueError("name at least one type")
        self._plugin.on_event(*names)(self._callback(function, names[0]))

    def _command(self, name: str, options: _CommandOptions | None = None, *, function: Function) -> None:
        options = options or {}
        callback = self._callback(function, name, options.get("description"))
        self._plugin.command(name, guests=options.get("guests", False))(callback)

    def _output_channel(self, name: str, options: _OutputOptions | None = None, *, function: Function) -> None:
        rest: dict[str, Any] = dict(options or {})
        callback = self._callback(function, name, rest.pop("description", None))
        self._plugin.output_channel(name, **rest)(callback)

    def _skill(self, name: str, description: str, function: Function) -> None:
        self._plugin.skill(name, description)(self._callback(function, name))

    def _cleaner(self, name: str, function: Function) -> None:
        self._plugin.cleaner(name)(self._callback(function, name))

    def _route(self, method: str, path: str, function: Function) -> None:
        self._plugin.route(method, path)(self._callback(function, path))

    def _task(self, options: _TaskOptions | None = None, *, function: Function) -> None:
        rest: dict[str, Any] = dict(options or {})
        callback = self._callback(function, rest.pop("name", f"#{len(self._host.tasks) + 1}"))
        self._plugin.task(callback, **rest)

    def _hook(self, register: Callable[[_Callback], object]) -> Callable[[Function], None]:
        def operation(function: Function) -> None:
            register(self._callback(function, "hook"))

        return operation

    def _callback(self, function: Function, name: str, description: str | None = None) -> _Callback:
        async def callback(*arguments: object) -> object:
            return _result(await self._call(function, *arguments))

        callback.__name__, callback.__doc__ = name, description
        return callback


def _result(values: list[Any]) -> object:
    """The first value counts, so that `return text:gsub(...)` works. `return nil, "why"` is Lua's way to fail."""
    match values:
        case [None | False, str(problem), *_]:
            raise ToolError(problem)
    return values[0] if values else None


def _needs(what: str) -> NoReturn:
    raise NotConfiguredError(what)


def _undeliverable(reason: str) -> NoReturn:
    raise UndeliverableError(reason)
