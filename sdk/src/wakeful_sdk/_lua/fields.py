"""The short way to declare a tool's parameters or a plugin's settings: `{ city = "string", days = "integer?" }`."""

import copy
import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType

from wakeful_protocol.signature import MEDIA_SCHEMA
from wakeful_sdk._lua.checks import check

_TYPES: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list[Any],
    "object": dict[str, Any],
    "media": str,
}
_TYPE_NAME = re.compile(rf"(?P<base>{'|'.join(_TYPES)})(?P<list>\[\])?(?P<optional>\?)?")
_KEYWORDS_OF_LISTS = ("required", "enum", "examples", "allOf", "anyOf", "oneOf", "prefixItems")
_KEYWORDS_OF_NAMES = ("properties", "patternProperties", "$defs", "definitions")


@dataclass(frozen=True)
class Field:
    name: str
    kind: Any  # the Python type
    schema: dict[str, Any]
    is_required: bool
    is_media: bool


def read_fields(declarations: dict[str, str | dict[str, Any]]) -> list[Field]:
    return [
        _field(name, {"type": each} if isinstance(each, str) else dict(each)) for name, each in declarations.items()
    ]


def object_schema(fields: list[Field]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {field.name: field.schema for field in fields},
        "required": [field.name for field in fields if field.is_required],
        "additionalProperties": False,
    }


def settings_type(fields: list[Field]) -> type[msgspec.Struct]:
    def member(number: int, field: Field) -> tuple[str, Any, Any]:
        if field.is_media:
            raise ValueError(f"{field.name}: a setting cannot be media")
        kind: Any = Annotated[field.kind, Meta(extra_json_schema=field.schema)]
        if field.is_required:
            return f"field_{number}", kind, msgspec.field(name=field.name)
        default = partial(copy.deepcopy, field.schema.get("default", UNSET))
        return f"field_{number}", kind | UnsetType, msgspec.field(name=field.name, default_factory=default)

    # Numbered, because a setting's name need not be one that Python allows.
    return msgspec.defstruct("Settings", [member(*each) for each in enumerate(fields)], kw_only=True)


def mend_schema(schema: Any) -> Any:
    """Lua's `{}` arrives as an object, also where JSON Schema wants a list."""
    if isinstance(schema, list):
        return [mend_schema(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    mended = dict(schema)
    for keyword, value in schema.items():
        if value == {} and (keyword in _KEYWORDS_OF_LISTS or (keyword, schema.get("type")) == ("default", "array")):
            mended[keyword] = []
        elif keyword in _KEYWORDS_OF_NAMES and isinstance(value, dict):
            mended[keyword] = {name: mend_schema(each) for name, each in value.items()}
        elif keyword not in ("default", "const", "enum", "examples"):
            mended[keyword] = mend_schema(value)
    return mended


def _field(name: str, keywords: dict[str, Any]) -> Field:
    type_name = keywords.pop("type", None)
    if not (parts := _TYPE_NAME.fullmatch(str(type_name))):
        raise ValueError(f"{name} needs a type: one of {', '.join(_TYPES)}, then [] for a list, then ? if optional")
    kind, is_media = _TYPES[parts["base"]], parts["base"] == "media"
    schema: dict[str, Any] = dict(MEDIA_SCHEMA) if is_media else {"type": parts["base"]}
    if parts["list"]:
        kind, schema = list[kind], {"type": "array", "items": schema}  # type: ignore[valid-type]
    elif is_media and "description" in keywords:  # the model must still be told how to name media
        keywords["description"] = f"{keywords['description']} ({schema['description']})"
    if check(keywords.pop("secret", False), bool, f"{name}.secret"):
        if kind is not str:
            raise ValueError(f"{name}: only a string can be a secret")
        schema |= {"writeOnly": True, "minLength": 1}
    if "default" in keywords:
        keywords["default"] = check(keywords["default"], kind, f"{name}.default")
    is_required = not parts["optional"] and "default" not in keywords
    if isinstance(keywords.get("required"), bool):  # as a list, it is JSON Schema's own
        is_required = keywords.pop("required")
    return Field(name, kind, schema | mend_schema(keywords), is_required, is_media)
