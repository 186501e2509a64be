"""What a model is told of a call that gave no result. Small models follow a short list better than a schema."""

import re
from difflib import SequenceMatcher
from typing import Any

import msgspec

from wakeful_protocol.types import ToolSpec

NOTHING_RAN = "Error: nothing ran, because"

_NEAREST_LIMIT, _PROBLEM_LIMIT = 3, 10
_PLAIN_KEYWORDS = {"type", "enum", "description", "title", "default"}
_PLAIN_OBJECT_KEYWORDS = {"type", "properties", "required", "additionalProperties", "title", "description", "$schema"}


def no_such_tool(name: str, others: list[ToolSpec] | None = None) -> str:
    """Without `others` it gives no hint at a way round, as for a tool that is withheld."""
    missing = f"Error: no tool named {name!r} is available."
    return missing if others is None else f"{missing} {_instead_of(name, others)}"


def timed_out(name: str, timeout_s: float) -> str:
    return f"Error: {name} took over {timeout_s:g} s and was ended. It may have had an effect."


def _instead_of(name: str, tools: list[ToolSpec]) -> str:
    """An invented name may be a misspelling, or may only say what is wanted, such as set_reminder."""
    name = name[:64]
    stems = _stems(name)

    def nearness(tool: ToolSpec) -> float:
        spelling = SequenceMatcher(None, name.lower(), tool.name.lower()).ratio()
        shared = len(stems & _stems(f"{tool.name} {tool.description[:200]}"))
        return shared + spelling * (3 if spelling > 0.8 else 1) if shared or spelling > 0.6 else 0

    ranked = sorted(((nearness(tool), tool.name) for tool in tools), key=lambda pair: -pair[0])
    if nearest := [each for score, each in ranked[:_NEAREST_LIMIT] if score]:
        return f"Did you mean {' or '.join(nearest)}?"
    return "Use a tool that you were given, or answer without one."


def wrong_arguments(tool: ToolSpec, problems: list[str]) -> str:
    """It lists the arguments, since the model may never have seen this tool's schema."""
    said, schema = "; ".join(problems[:_PROBLEM_LIMIT]), tool.parameters
    is_plain = all(name in schema["properties"] for name in schema.get("required", ()))
    if not is_plain or schema.keys() - _PLAIN_OBJECT_KEYWORDS:
        listing = f"arguments of this schema: {_json(schema)}"
    else:
        at_fault, required = set(re.findall(r"[\w-]+", said)), schema.get("required", ())
        lines = [_line(key, each, key in required, key in at_fault) for key, each in schema["properties"].items()]
        listing = "\n".join(["these arguments:", *lines]) if lines else "no arguments."
    return f"{NOTHING_RAN} the arguments are wrong. {said}\nCall {tool.name} again with {listing}"


def _line(name: str, schema: Any, is_required: bool, is_at_fault: bool) -> str:
    need = "required" if is_required else "optional"
    if not isinstance(schema, dict):
        return f"- {name} ({need})"
    description = f": {schema['description']}" if is_at_fault and schema.get("description") else ""
    return f"- {name} ({_kind(schema)}, {need}){description}"


def _kind(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any value"
    more = schema.keys() - _PLAIN_KEYWORDS
    if more == {"anyOf"}:
        return " or ".join(_kind(each) for each in schema["anyOf"] if each != {"type": "null"})
    if more == {"items"}:
        return f"list of {_kind(schema['items'])}"
    if more:
        return _json({key: each for key, each in schema.items() if key not in ("description", "title", "default")})
    if "enum" in schema:
        return " or ".join(map(_json, schema["enum"]))
    kind = schema.get("type", "any value")
    return " or ".join(kind) if isinstance(kind, list) else str(kind)


def _stems(text: str) -> set[str]:
    return {word[:5].lower() for word in re.findall(r"[A-Za-z][a-z]{2,}", text)} - {"get", "set", "the", "tool"}


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
