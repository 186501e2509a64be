"""Rewrites a schema of an older draft of JSON Schema in the words of today's, which Wakeful and the providers read."""

import re
from typing import Any

_HOLD_SCHEMAS = {
    *("items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
}
_HOLD_NAMED_SCHEMAS = {"properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas"}
_DROPPED = {"$schema", "id", "$id"}
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}


def modern(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(modern, schema))
    if not isinstance(schema, dict):
        return schema
    new: dict[str, Any] = {}
    for key, value in schema.items():
        if key in _HOLD_NAMED_SCHEMAS and (isinstance(value, dict) or value == []):  # PHP writes {} as []
            new[key] = {name: modern(each) for name, each in dict(value).items()}
        elif key not in _DROPPED and (value is not None or key in ("const", "default")):
            new[key] = modern(value) if key in _HOLD_SCHEMAS else value
    for exclusive, bound in _BOUNDS.items():
        if isinstance(new.get(exclusive), bool) and new.pop(exclusive) and bound in new:
            new[exclusive] = new.pop(bound)
    _rename_tuple_items(new)
    if isinstance(new.get("required"), bool):
        del new["required"]
    if (flagged := _flagged_as_required(schema)) and isinstance(required := new.get("required", []), list):
        new["required"] = required + [name for name in flagged if name not in required]
    return new


def _rename_tuple_items(schema: dict[str, Any]) -> None:
    rest = schema.pop("additionalItems", None)
    if isinstance(schema.get("items"), list):
        first = schema.pop("items")
        schema |= ({"prefixItems": first} if first else {}) | ({} if rest is None else {"items": rest})
    if isinstance(schema.get("$ref"), str):
        schema["$ref"] = re.sub(r"/items(?=/\d)", "/prefixItems", schema["$ref"])


def _flagged_as_required(schema: dict[str, Any]) -> list[str]:
    if not isinstance(properties := schema.get("properties"), dict):
        return []
    return [name for name, each in properties.items() if isinstance(each, dict) and each.get("required") is True]
