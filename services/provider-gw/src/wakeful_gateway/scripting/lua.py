"""Runs one Lua script in a sandbox. Only plain data goes in or comes out."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any, NoReturn

import msgspec
from lupa import lua54

from wakeful_common.errors import WakefulError
from wakeful_common.limits import MIB

MEMORY_LIMIT_BYTES = 64 * MIB
TIME_LIMIT_S = 1
_DEPTH_LIMIT = 64
_VALUE_LIMIT = 200_000
_FAULTS = (lua54.LuaError, MemoryError, ValueError, RecursionError)

_SANDBOX = files(__package__).joinpath("sandbox.lua").read_text()


class ScriptError(WakefulError):
    pass


def slot(name: str) -> dict[str, str]:
    """Stands in, inside Lua, for JSON that is spliced in on the way out and so never has to be converted."""
    return {"$slot": name}


class Script:
    """The table that a script returns: its functions can be called, and its other fields read.

    `modules` holds the source of all that the script may `require`, by name.
    """

    def __init__(self, name: str, source: str, modules: Mapping[str, str] | None = None) -> None:
        self._name = name
        self._lua = lua54.LuaRuntime(
            register_eval=False,
            register_builtins=False,
            attribute_filter=_deny_attribute,
            max_memory=MEMORY_LIMIT_BYTES,
            overflow_handler=float,
        )
        try:
            is_loaded, self._exports, self._limited = self._lua.execute(
                _SANDBOX, source, name, TIME_LIMIT_S, self._lua.table_from(modules or {})
            )
        except _FAULTS as error:
            raise self._error(str(error) or "not enough memory") from None
        if not is_loaded:
            raise self._error(self._exports)
        if lua54.lua_type(self._exports) != "table":
            raise self._error("it must return a table")

    def has_function(self, name: str) -> bool:
        return bool(lua54.lua_type(self._exports[name]) == "function")

    def field(self, name: str) -> Any:
        try:
            return _Unpacker({}).plain(self._exports[name])
        except _FAULTS as error:
            raise self._error(f"{name}: {error}") from None

    def new_state(self) -> object:
        """A table that the script may keep things in between calls."""
        try:
            return self._lua.table()
        except _FAULTS:
            raise self._error("not enough memory") from None

    def call(self, function: str, *arguments: object, slots: Mapping[str, bytes] | None = None) -> Any:
        try:
            values = [
                self._lua.table_from(each, recursive=True) if isinstance(each, dict | list) else each
                for each in arguments
            ]
            succeeded, result = self._limited(self._exports[function], *values)
            if not succeeded:
                raise self._error(result)
            return _Unpacker(slots or {}).plain(result)
        except _FAULTS as error:
            raise self._error(f"{function}: {str(error) or 'not enough memory'}") from None

    def _error(self, cause: object) -> ScriptError:
        return ScriptError(f"the adapter {self._name} failed: {cause}")


class _Unpacker:
    """Copies one Lua value into plain Python data, within limits of depth and size."""

    def __init__(self, slots: Mapping[str, bytes]) -> None:
        self._slots = slots
        self._values_left = _VALUE_LIMIT  # tables that share children are small in Lua, and huge as a tree

    def plain(self, value: Any, depth: int = 0) -> Any:
        self._values_left -= 1
        if depth > _DEPTH_LIMIT or self._values_left < 0:
            raise ValueError(f"its result is over {_DEPTH_LIMIT} tables deep, or has over {_VALUE_LIMIT:,} values")
        if (kind := lua54.lua_type(value)) is None:
            return value
        if kind != "table":
            raise ValueError(f"its result holds a {kind}")
        if length := len(value):
            return [self.plain(value[position], depth + 1) for position in range(1, length + 1)]
        table = {str(key): self.plain(item, depth + 1) for key, item in value.items()}
        if isinstance(text := table.get("$json"), str):
            return msgspec.Raw(text)
        if isinstance(name := table.get("$slot"), str) and name in self._slots:
            return msgspec.Raw(self._slots[name])
        return dict(sorted(table.items()))  # Lua's order differs from run to run, which would defeat provider caches


def _deny_attribute(*_: object) -> NoReturn:
    raise AttributeError("Python objects are out of reach")
