"""A tool as it is declared to a model. Its calls are still checked against the whole schema."""

from typing import Any

import msgspec
from msgspec.structs import replace

from wakeful_sdk import ToolSpec

_IDLE: tuple[tuple[str, object], ...] = (
    ("additionalProperties", False),
    ("required", []),
    ("default", None),
    ("default", ""),
    ("minLength", 1),
)
_EXPECTED = "x-required"  # of a model, though a program may give a deprecated argument in its place
_LONG_CHARS = 1000


def lean(tool: ToolSpec) -> ToolSpec:
    schema = tool.parameters
    if not (properties := schema.get("properties")) or b'"#/properties/' in msgspec.json.encode(schema):
        return tool
    expected = [name for name, each in properties.items() if isinstance(each, dict) and each.get(_EXPECTED)]
    required = list(dict.fromkeys([*expected, *schema.get("required", ())]))
    arguments = {name: _argument(each, name in required) for name, each in properties.items()}
    shown = {name: each for name, each in arguments.items() if each is not None}
    return replace(tool, parameters=_without_idle(schema | {"properties": shown, "required": required}))


def _argument(schema: Any, is_required: bool) -> Any:
    """None if the model need not know of it."""
    match schema:
        case {"deprecated": True} if not is_required:
            return None
        case {"anyOf": [dict(kind), {"type": "null"}], **rest} if rest.get("default", 0) is None and not is_required:
            return _argument(kind | rest, is_required)  # null is the same as leaving it out
        case {"maxLength": int(length), **rest} if length >= _LONG_CHARS:
            return _argument(rest, is_required)  # llama.cpp can fail to build its grammar for such a length
        case dict():
            return _without_idle(schema)
    return schema


def _without_idle(schema: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in schema.items() if key != _EXPECTED and (key, value) not in _IDLE}
