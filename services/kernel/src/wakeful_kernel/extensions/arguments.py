"""Takes a model's arguments as it meant them, where a schema refuses them only for how they are written."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from jsonschema_rs import ValidationError, Validator

from wakeful_protocol.framing import check_depth

_DEPTH_LIMIT = 32  # the gateway's, which does not look inside strings
_PASS_LIMIT = 4  # a list that was sent as a string may hold numbers that were too
_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object", type(None): "null"}
_LEFT_OUT = object()

_Change = tuple[Sequence[str | int], object]


def as_meant(arguments: dict[str, Any], validator: Validator) -> dict[str, Any]:
    for _ in range(_PASS_LIMIT):
        changes = {tuple(path): new for error in validator.iter_errors(arguments) for path, new in _changes_for(error)}
        if not changes:
            break
        arguments = _changed(arguments, (), changes)
    return arguments


def _changed(value: Any, path: tuple[str | int, ...], changes: dict[tuple[str | int, ...], object]) -> Any:
    if path in changes:
        return changes[path]
    if isinstance(value, list):
        return [_changed(each, (*path, index), changes) for index, each in enumerate(value)]
    if isinstance(value, dict):
        pairs = ((key, _changed(each, (*path, key), changes)) for key, each in value.items())
        return {key: each for key, each in pairs if each is not _LEFT_OUT}
    return value


def _changes_for(error: ValidationError) -> list[_Change]:
    path, kind = error.instance_path, error.kind.name
    wanted: Any = error.kind.value
    if kind in ("anyOf", "oneOf"):  # the first alternative that can be met, and by leaving nothing out if possible
        branches = [[_changes_for(each) for each in branch] for branch in wanted or ()]
        met = [[change for changes in branch for change in changes] for branch in branches if all(branch)]
        return min(met, key=lambda changes: sum(new is _LEFT_OUT for _, new in changes), default=[])
    if not path or kind not in ("type", "enum", "const"):
        return []
    readings = _readings_of(error.instance, _DEPTH_LIMIT - len(path))
    for reading in readings:
        if kind == "type":
            own = _TYPES.get(type(reading), "string")
            fits = own in wanted or (own == "integer" and "number" in wanted)
        else:
            fits = any(
                type(each) is type(reading) and each == reading for each in (wanted if kind == "enum" else [wanted])
            )
        if fits:
            return [(path, reading)]
    is_nothing = error.instance in (None, "") or readings == [None]
    return [(path, _LEFT_OUT)] if is_nothing and isinstance(path[-1], str) else []  # a required one is then missed


def _readings_of(value: object, depth_limit: int) -> list[object]:
    if type(value) in (int, float):
        return [str(value)]
    if not isinstance(value, str):
        return []
    text = value.strip()
    if re.fullmatch(r"[+-]?[0-9]{1,18}", text):
        return [int(text)]
    text = {"true": "true", "false": "false", "none": "null"}.get(text.lower(), text)  # as Python spells them, too
    try:
        check_depth(text.encode(), depth_limit)
        read = msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return []
    return [read, int(read)] if isinstance(read, float) and read.is_integer() else [read]
